"""From scenes to a model folder: prepare arrays, then fit a network."""
