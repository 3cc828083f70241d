"""Networks and their one training loop. Arrays in, weights out: no GDAL, DVC or MLflow."""
