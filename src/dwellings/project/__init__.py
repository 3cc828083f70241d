"""Starting a project, adding scenes to it, and retraining it in CI."""
