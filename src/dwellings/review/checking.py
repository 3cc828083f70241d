"""The samples that `--checked` reads, with the clicks behind their counts."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
from pyproj import CRS

from dwellings.analysis.census import Census
from dwellings.analysis.check import Check, sampling_frame
from dwellings.analysis.sample import (
    CHECKS,
    COUNTED_LAYER,
    SAMPLE_LAYER,
    are_same_cells,
    read_counted,
    sample_layer,
    sample_style,
)
from dwellings.errors import DwellingsError
from dwellings.geodata.features import read_features
from dwellings.geodata.layer import Layer, cut
from dwellings.geodata.vectors import CLASS
from dwellings.outputs.layers import write_layers
from dwellings.outputs.stamps import matches_stamp
from dwellings.review.marks import Marks

CLICKS_LAYER = "clicks"
OUTSIDE_CELL = "Mark only the roofs whose middle lies in the cell."


class Sample(ABC):
    """Its marks hold the cells that are checked, and then the one that is open."""

    columns: tuple[str, str]
    counted: Layer | None = None

    def __init__(self, path: Path, cells: Layer, plane: CRS, file_crs: CRS):
        self.path, self.cells, self._plane, self._file_crs = path, cells, plane, file_crs

    @abstractmethod
    def counts(self, marks: Marks) -> dict[str, np.ndarray]:
        """For each finished cell, by column."""

    def read(self) -> Marks:
        marks = Marks.none(self._plane)
        if not self.path.exists():
            return self.with_next_cell(marks)
        self.check_untouched()
        shapes, crs, fields = read_features(self.path, SAMPLE_LAYER)
        stored = Layer(shapes, crs or self._plane).to(self._plane).shapes
        cells = self.cells[: len(stored)].to(self._plane).shapes
        if self.columns[1] not in fields or not are_same_cells(stored, cells):
            raise DwellingsError(f"{self.path} is the sample of another map. Move it away first.")
        clicks, crs, marked = read_features(self.path, CLICKS_LAYER)
        done = np.count_nonzero(~np.isnan(fields[self.columns[1]]))
        marks = marks.with_cells(cells[:done], done=True).with_roofs(
            Layer(clicks, crs or self._plane).to(self._plane).shapes, marked[CLASS]
        )
        return self.with_next_cell(marks)

    def with_next_cell(self, marks: Marks) -> Marks:
        following = len(marks.cells)
        return marks.with_cells(self.cells[following : following + 1].to(self._plane).shapes)

    def check_untouched(self) -> None:
        if self.path.exists() and not matches_stamp(self.path, "review"):
            raise DwellingsError(
                f"{self.path} was edited, or is not the page's. Go on with it in QGIS and "
                "--checked, or move it away to start a new check."
            )

    def write(self, marks: Marks | None) -> None:
        """With nothing checked there is no file, unless there is nothing to check."""
        if marks is None or (not has_begun(marks) and len(self.cells)):
            self.path.unlink(missing_ok=True)
            return
        layers = {
            SAMPLE_LAYER: sample_layer(
                self.cells, len(marks.cells), self.counts(marks), self.columns
            ),
            CLICKS_LAYER: marks.roofs,
            COUNTED_LAYER: self.counted,
        }
        crs = self._file_crs
        placed = {name: None if each is None else each.to(crs) for name, each in layers.items()}
        write_layers(self.path, placed, {SAMPLE_LAYER: sample_style(self.columns)}, "review")


class CountSample(Sample):
    columns = CHECKS

    def __init__(self, path: Path, census: Census, taught: Marks):
        crs, plane, options = census.site.crs, taught.cells.crs, census.options
        if path.exists():
            self.counted = read_counted(path, crs)
        else:
            cells = cut(taught.done.to(crs).shapes, census.ground)
            counted = Layer(cells, crs, taught.counts(Layer(cells, crs).to(plane).shapes))
            self.counted = counted[counted.areas_m2() > 0] if len(counted) else None
        self._precision = options.precision
        self._frame = sampling_frame(
            census.inventory, census.roofs_to_check, census.ground, self.counted, options.seed
        )
        super().__init__(
            path, Layer(self._frame.design.cells, crs), plane, census.inventory.file_crs
        )

    def check(self, marks: Marks) -> Check:
        return self._frame.check(self.counts(marks), self._precision)

    def counts(self, marks: Marks) -> dict[str, np.ndarray]:
        """Someone who has marked only homes has not counted the structures."""
        counts, taught = marks.counts(marks.done.shapes), self.counted
        has_others = taught and (taught.fields["structures"] > taught.fields["dwellings"]).any()
        return counts if marks.has_uninhabited or has_others else {"dwellings": counts["dwellings"]}


def open_row(marks: Marks) -> int | None:
    """Of a sample's open cell, if any is left."""
    return len(marks.cells) - 1 if len(marks.done) < len(marks.cells) else None


def has_begun(marks: Marks | None) -> bool:
    return marks is not None and bool(len(marks.done) or len(marks.roofs))
