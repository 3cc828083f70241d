"""Which cells a model is least sure of, and so would learn most from."""

import numpy as np
import shapely

from dwellings.geodata.grid import Window, rasterise
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer
from dwellings.mapping.mapper import MARGIN_PX, Mapper, Model

_LIKELY = (np.arange(256) + 0.5) / 256
DOUBT = 4 * _LIKELY * (1 - _LIKELY)  # for each byte of probability: 1 at even odds


def by_doubt(model: Model, image: Image, cells: Layer) -> Layer:
    """The cells, the most doubtful first, with `doubt_m2`."""
    mapper = Mapper(model, image, cells.union())
    shapes, thresholds = mapper.grid.to_pixels(cells.shapes), model.card.thresholds
    index = shapely.STRtree(shapes)

    def doubt(window: Window) -> np.ndarray:
        view, rows = mapper.view(window, thresholds), index.query(window.box)
        inner = np.s_[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
        likely = view.output.probability(view.observed, thresholds)[inner]
        cell = np.concatenate([[0], rows + 1])[rasterise(shapes[rows], window)]
        return np.bincount(cell.ravel(), DOUBT[likely].ravel(), len(cells) + 1)[1:]

    total = np.sum(list(mapper.each(doubt)), axis=0) * mapper.grid.pixel_size_m**2
    return cells.with_fields(doubt_m2=total.round(1))[np.argsort(-total, kind="stable")]
