"""The one scorer: two polygon layers and an area in, every metric out."""
