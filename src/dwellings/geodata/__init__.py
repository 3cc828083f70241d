"""Imagery, labels, scenes and ground: where every input enters and every map leaves."""
