"""What two layers agree and disagree on, tile by tile. Every metric derives from these sums."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely

from dwellings.geodata.layer import Layer, cut, is_point, polygonal, reproject
from dwellings.geodata.vectors import CLASS
from dwellings.scoring.matching import Overlaps, match, match_middles, overlaps, without_overlaps

SMALLEST_PIECE_M2 = 2.0
COLUMNS = (
    "ground_m2",
    "predicted_m2",
    "reference_m2",
    "shared_m2",
    "predicted",
    "reference",
    "matched",
    "predicted_touching",  # predicted objects that overlap any reference object
    "reference_touched",
    "middles_matched",
    "reference_points",
)


class Comparison(NamedTuple):
    tallies: np.ndarray  # (tile, COLUMNS)
    predicted: Layer  # as scored, with the field `matched`
    reference: Layer


class Scorer:
    """Scores any number of predictions against one reference, on the ground of `tiles`.

    Objects are matched whole, and belong to the tile that holds their middle. Only the edge of
    the `observed` ground, in the tiles' CRS, cuts them. Areas are those within the tiles.
    A point matches an outline that it is near, and neither then counts towards any area.
    """

    def __init__(
        self, reference: Layer, tiles: Layer, observed: shapely.Geometry, min_iou: float = 0.5
    ):
        self.crs, self._tiles_crs = tiles.metric_crs(), tiles.crs
        self.min_iou = min_iou
        self._observed = reproject(observed, tiles.crs, self.crs)
        self._area = tiles.to(self.crs).union()
        self._tiles = tiles.to(self.crs).shapes
        shapely.prepare([self._area, *self._tiles])
        self._tile_index = shapely.STRtree(self._tiles)
        self._labels = self._on_ground(reference, CLASS)
        self._reference = self._labels.shapes
        self._reference_flat = without_overlaps(self._reference)
        self._reference_m2 = self._area_by_tile(self._reference_flat)
        self._reference_tile = self._tile_of(self._reference)

    @cached_property
    def reach(self) -> shapely.Geometry:
        """The ground to map, so that each reference object is seen whole. In the tiles' CRS."""
        crossing = self._reference[~shapely.contains(self._area, self._reference)]
        return reproject(
            polygonal(shapely.union_all([self._area, *crossing])), self.crs, self._tiles_crs
        )

    def compare(self, prediction: Layer) -> Comparison:
        mapped = self._on_ground(prediction, CLASS)
        return self._compare(mapped, overlaps(mapped.shapes, self._reference))

    def tallies_from(self, prediction: Layer, scores: Sequence[float]) -> list[np.ndarray]:
        """For each score, the tallies of the objects that reach it. All share one overlay."""
        mapped = self._on_ground(prediction, "score")
        pairs = overlaps(mapped.shapes, self._reference)
        chosen = (mapped.fields["score"] >= score for score in scores)
        return [self._compare(mapped[kept], pairs.of(kept)).tallies for kept in chosen]

    def _compare(self, mapped: Layer, pairs: Overlaps) -> Comparison:
        predicted, reference, points = mapped.shapes, self._reference, is_point(self._reference)
        found, matched = match(pairs, self.min_iou)
        by_point = _match_points(predicted, reference, found, matched)
        found, matched = (
            np.concatenate(rows) for rows in zip((found, matched), by_point, strict=True)
        )
        near, nearest = match_middles(predicted, reference)

        # Ground under two polygons of one layer counts once.
        flat, shared = without_overlaps(predicted), pairs.pieces.copy()
        flat[by_point[0]] = shapely.Polygon()
        ours, theirs = flat[pairs.first], self._reference_flat[pairs.second]
        trimmed = (shapely.area(ours) != shapely.area(predicted)[pairs.first]) | (
            shapely.area(theirs) != shapely.area(reference)[pairs.second]
        )
        shared[trimmed] = shapely.intersection(ours[trimmed], theirs[trimmed])

        # A matched pair counts in one tile, so that no tile has more matches than objects.
        tile = self._tile_of(predicted)
        tile[found] = self._reference_tile[matched]
        objects = (
            tile,
            self._reference_tile,
            tile[found],
            tile[np.union1d(pairs.first, found)],
            self._reference_tile[np.union1d(pairs.second, matched)],
            self._reference_tile[nearest[tile[near] >= 0]],
            self._reference_tile[points],
        )
        tallies = [
            shapely.area(self._tiles),
            self._area_by_tile(flat),
            self._reference_m2,
            self._area_by_tile(shared),
            *(np.bincount(tiles[tiles >= 0], minlength=len(self._tiles)) for tiles in objects),
        ]

        if CLASS in self._labels.fields:
            true = np.full(len(mapped), "", object)
            true[near] = self._labels.fields[CLASS][nearest]
            mapped = mapped.with_fields(**{"class of its reference": true})

        def scored(layer: Layer, rows: np.ndarray, tiles: np.ndarray) -> Layer:
            return layer.with_fields(matched=np.isin(np.arange(len(layer)), rows))[tiles >= 0]

        return Comparison(
            np.stack(tallies, axis=1),
            scored(mapped, found, tile),
            scored(self._labels, matched, self._reference_tile),
        )

    def _on_ground(self, layer: Layer, field: str) -> Layer:
        """With only that field, if it has it."""
        fields = {name: values for name, values in layer.fields.items() if name == field}
        near = Layer(layer.to(self.crs).shapes, self.crs, fields)
        near = near[shapely.intersects(self._area, near.shapes)]
        pieces = Layer(cut(near.shapes, self._observed), self.crs, near.fields)
        # The slack keeps a hut of exactly the limit, whatever the projection's rounding.
        return pieces[
            (shapely.area(pieces.shapes) >= SMALLEST_PIECE_M2 * 0.995) | is_point(pieces.shapes)
        ]

    def _tile_of(self, shapes: np.ndarray) -> np.ndarray:
        """-1 for an object whose middle lies in none."""
        rows, tiles = self._tile_index.query(shapely.point_on_surface(shapes), "intersects")
        result = np.full(len(shapes), -1)
        result[rows] = tiles
        return result

    def _area_by_tile(self, shapes: np.ndarray) -> np.ndarray:
        rows, tiles = self._tile_index.query(shapes)
        areas = shapely.area(shapes)[rows]
        crossing = ~shapely.contains_properly(self._tiles[tiles], shapes[rows])
        pieces = shapely.intersection(shapes[rows[crossing]], self._tiles[tiles[crossing]])
        areas[crossing] = shapely.area(pieces)
        return np.bincount(tiles, areas, minlength=len(self._tiles))


def _match_points(
    predicted: np.ndarray, reference: np.ndarray, found: np.ndarray, matched: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Further pairs of rows, among those not yet matched, of which one or both are points."""
    ours, theirs = (
        np.delete(np.arange(len(shapes)), rows)
        for shapes, rows in ((predicted, found), (reference, matched))
    )
    if not is_point(predicted[ours]).any():
        theirs = theirs[is_point(reference[theirs])]
    elif not is_point(reference[theirs]).any():
        ours = ours[is_point(predicted[ours])]
        others, rows = match_middles(reference[theirs], predicted[ours])
        return ours[rows], theirs[others]
    rows, others = match_middles(predicted[ours], reference[theirs])
    return ours[rows], theirs[others]
