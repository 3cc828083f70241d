"""Pictures of what a model found in one block, and of where it erred."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from dwellings.geodata.grid import Window
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer
from dwellings.reports.pictures import Picture

FOUND = "#ffd400"
COLOURS = {"correct": "#ffffff", "false": "#1e90ff", "missed": "#ff3030"}
MAP_PX = 560
LARGEST_MAP_M = 140


class ErrorMaps(NamedTuple):
    predictions: Picture
    pixels: Picture
    objects: Picture

    def write(self, folder: Path) -> None:
        """As files that explain themselves."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "predictions.jpg").write_bytes(self.predictions.keyed({"found": FOUND}).encode())
        (folder / "errors.jpg").write_bytes(self.objects.keyed(COLOURS).encode())


def draw_errors(
    image: Image, blocks: Layer, block_m: float, predicted: Layer, reference: Layer
) -> ErrorMaps:
    """Of the block that holds the most dwellings. Both layers have the field `matched`."""
    predicted, reference = predicted.to(image.crs), reference.to(image.crs)
    held = shapely.STRtree(blocks.shapes).query(reference.shapes)[1]
    fullest = blocks.shapes[np.bincount(held, minlength=len(blocks)).argmax()]
    grid = image.grid(min(block_m, LARGEST_MAP_M) / MAP_PX)
    x, y = np.rint(grid.to_pixels(fullest).centroid.coords[0]).astype(int).tolist()
    plain = Picture.of(image, grid, Window(x, y, x, y).grown(MAP_PX // 2))
    maps = ErrorMaps(*(Picture(plain.grid, plain.pixels) for _ in ErrorMaps._fields))
    maps.predictions.outline(predicted, FOUND, 2)

    found, true = plain.mask(predicted), plain.mask(reference)
    maps.pixels.tint(found & ~true, COLOURS["false"], 0.85)
    maps.pixels.tint(true & ~found, COLOURS["missed"], 0.85)

    def matched(layer: Layer, wanted: bool) -> Layer:
        return layer[layer.fields["matched"] == wanted] if len(layer) else layer

    maps.objects.outline(matched(predicted, True), COLOURS["correct"])
    maps.objects.outline(matched(predicted, False), COLOURS["false"], 2)
    maps.objects.outline(matched(reference, False), COLOURS["missed"], 2)
    return maps
