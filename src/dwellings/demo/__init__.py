"""Synthetic camps, for trying the pipeline. Nothing here shows a real place.

The files must come out byte for byte the same on any machine, since `data.dvc` names their
hashes. So this package computes in float64 or integers, and avoids OpenCV, whose results
follow the processor.
"""
