"""The analyst's work, kept on disk, and the steps that undo goes back through."""

import secrets
from dataclasses import dataclass, replace

import numpy as np
import shapely
from pyproj import CRS

from dwellings.analysis.census import Census
from dwellings.geodata.layer import layer_of
from dwellings.geodata.scene import DONE
from dwellings.geodata.vectors import read_polygons
from dwellings.outputs.layers import write_layers
from dwellings.review.checking import CountSample
from dwellings.review.marks import Marks
from dwellings.review.teaching import TaughtFile
from dwellings.review.workspace import Workspace


@dataclass(frozen=True)
class Work:
    """Shapes are in true metres."""

    taught: Marks
    open_cell: int | None = None  # among the taught
    checked: Marks | None = None
    boundary: shapely.Geometry | None = None


class Journal:
    def __init__(self, workspace: Workspace, plane: CRS, usual_class: str):
        self._workspace, self._plane, self._usual_class = workspace, plane, usual_class
        self._file = TaughtFile(workspace, plane)
        taught = self._file.read(usual_class)
        boundary = workspace.boundary.exists() and read_polygons(workspace.boundary)
        waiting = np.flatnonzero(~taught.cells.fields[DONE]).tolist()
        self.work = Work(
            taught,
            waiting[-1] if waiting else None,
            boundary=boundary.to(plane).union() if boundary else None,
        )
        self.history: list[Work] = []
        self.version = new_version()
        self.sample: CountSample | None = None

    def notice_edits(self) -> None:
        if self._file.has_changed:
            self.work = replace(
                self.work, taught=self._file.read(self._usual_class), open_cell=None
            )
            self.history, self.version = [], new_version()

    def open_sample(self, census: Census) -> None:
        self.sample = CountSample(self._workspace.sample, census, self.work.taught)
        self.work, self.history = replace(self.work, checked=self.sample.read()), []

    def commit(self, work: Work) -> None:
        before = self.work
        self._store(work)
        self.history.append(before)

    def commit_for_good(self, work: Work) -> None:
        self._store(work)
        self.history = []

    def undo(self) -> None:
        if self.history:
            self._store(self.history[-1])
            self.history.pop()

    def _store(self, work: Work) -> None:
        """On disk first, so that the page never shows what a kill would lose."""
        sample = self.sample if work.checked is not self.work.checked else None
        if sample:
            sample.check_untouched()
        if work.taught is not self.work.taught:
            self._file.write(work.taught)
        if work.boundary is not self.work.boundary:
            if work.boundary:
                site = {"boundary": layer_of(work.boundary, self._plane)}
                write_layers(self._workspace.boundary, site, command="review")
            else:
                self._workspace.boundary.unlink()
        if sample:
            sample.write(work.checked)
        self.work, self.version = work, new_version()


def new_version() -> str:
    return secrets.token_hex(4)
