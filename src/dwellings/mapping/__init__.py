"""The one mapper: a raster and a model to polygons, window by window."""
