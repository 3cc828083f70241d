"""MLflow: a view of the DVC outputs that any machine can rebuild, and the model registry."""
