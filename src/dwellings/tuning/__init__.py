"""Settling a trained model's thresholds and precision."""
