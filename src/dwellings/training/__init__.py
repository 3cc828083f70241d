"""From scenes to a model folder: prepare arrays, fit a network, tune its thresholds."""
