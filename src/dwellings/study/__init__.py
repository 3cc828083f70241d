"""The two papers' experiments: their parameters, their plan, and the DVC stages."""
