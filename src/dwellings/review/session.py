"""One review: what the analyst has marked, and what each of his actions does to it."""

import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from dwellings.analysis.census import Census, CensusOptions, take_census
from dwellings.analysis.inventory import Inventory, read_inventory
from dwellings.analysis.zones import zone_of
from dwellings.errors import DwellingsError
from dwellings.geodata.ground import lattice
from dwellings.geodata.layer import Layer, layer_of, metric_crs, polygonal, reproject
from dwellings.geodata.scene import DONE
from dwellings.geodata.vectors import CLASS, DOUBTFUL_LAYER, VectorFile, read_polygons
from dwellings.labels.audit import SOUND, compare_with_roofs
from dwellings.mapping.mapper import Model
from dwellings.outputs.layers import write_layers
from dwellings.project.project import Project, ground_for
from dwellings.reports.situation import write_situation_report
from dwellings.review.checking import Sample, has_begun
from dwellings.review.learning import Background, held_out_scores
from dwellings.review.marks import UNINHABITED, Marks
from dwellings.review.route import Route
from dwellings.review.teaching import TaughtFile
from dwellings.review.workspace import Workspace
from dwellings.storage.files import read_json, write_json
from dwellings.study.stage_list import write_stage_list

Step = Literal["teach", "check"]
EDGE_M = 3  # a click this near the open cell was meant for it
CHECK_HAS_BEGUN = (
    "The check has begun, so the map and the site are fixed. Press 'Teach more' first."
)


@dataclass(frozen=True)
class Work:
    """What undo brings back. Shapes are in true metres."""

    taught: Marks
    open_cell: int | None = None  # among the taught
    checked: Marks | None = None
    boundary: shapely.Geometry | None = None


class Review:
    def __init__(
        self, workspace: Workspace, model: Model | None, classes: Sequence[str], minutes: float
    ):
        self.workspace, self.image, self._minutes = workspace, workspace.scene.image, minutes
        self.lock, self.background = threading.RLock(), Background(workspace)
        self.model = Model(workspace.models[-1]) if workspace.models else model
        self.plane = metric_crs(self.image.outline, self.image.crs)
        self.ground = ground_for([workspace.scene], self._model_folder)
        self._file = TaughtFile(workspace, self.plane)
        known = [*classes, *(self.model.card.recipe.classes if self.model else ())]
        known = sorted(known, key=lambda name: name in UNINHABITED) or ["dwelling"]
        taught = self._file.read(known[0])
        self.classes = [*dict.fromkeys([*known, *taught.roofs.fields[CLASS], *UNINHABITED])]
        boundary = workspace.boundary.exists() and read_polygons(workspace.boundary)
        waiting = np.flatnonzero(~taught.cells.fields[DONE]).tolist()
        self.work = Work(
            taught,
            waiting[-1] if waiting else None,
            boundary=boundary.to(self.plane).union() if boundary else None,
        )
        self.history: list[Work] = []
        self.version = secrets.token_hex(4)
        self.rounds = read_json(workspace.rounds) if workspace.rounds.exists() else []
        self.suspect: tuple[str, shapely.Geometry] | None = None
        self.is_handed_over = False
        self._audited: set[bytes] = set()
        self._route = Route(workspace.scene, self.ground, None)
        self.sample: Sample | None = None
        self.map: Inventory | None = self._read_map() if workspace.map.exists() else None
        if workspace.sample.exists():
            self.start_check()
        elif self.model:
            self.background.start(self._map_again)

    @property
    def _model_folder(self) -> Path | None:
        return self.model.folder if self.model else None

    def notice_edits(self) -> None:
        if self._file.has_changed:
            self.work = replace(self.work, taught=self._file.read(self.classes[0]), open_cell=None)
            self.classes = [*dict.fromkeys([*self.classes, *self.work.taught.roofs.fields[CLASS]])]
            self.history, self.version = [], secrets.token_hex(4)

    def open_marks(self, step: Step) -> tuple[Marks, int | None]:
        """With the row of the open cell."""
        marks = self.work.checked
        if step == "teach" or marks is None:
            return self.work.taught, self.work.open_cell if step == "teach" else None
        return marks, len(marks.cells) - 1 if len(marks.done) < len(marks.cells) else None

    def click(self, step: Step, place: shapely.Point, name: str) -> None:
        """Removes the roof there, or adds one. Away from the open cell, it opens another."""
        marks, cell = self.open_marks(step)
        if cell is not None and (roof := marks.roof_at(cell, place)) is not None:
            self._set_marks(step, marks.without_roofs(roof))
        elif cell is not None and marks.cells.shapes[cell].intersects(place):
            self._set_marks(step, marks.with_roofs(np.array([place]), [self._known(name)]))
        elif step == "check" or (
            cell is not None and marks.cells.shapes[cell].distance(place) < EDGE_M
        ):
            raise DwellingsError("Mark only the roofs whose middle lies in the cell.")
        else:
            self._open_cell_at(place)

    def classify(self, step: Step, place: shapely.Point, name: str) -> None:
        marks, cell = self.open_marks(step)
        if cell is not None and (roof := marks.roof_at(cell, place)) is not None:
            self._set_marks(step, marks.with_class(roof, self._known(name)))

    def redraw(self, outline: shapely.Geometry, name: str) -> None:
        """It takes the place of the roofs whose middle it holds."""
        marks, cell = self.open_marks("teach")
        if cell is None or not marks.cells.shapes[cell].intersects(outline.point_on_surface()):
            raise DwellingsError("Draw the outline of a roof whose middle lies in the open cell.")
        marks = marks.without_roofs(np.flatnonzero(shapely.intersects(outline, marks.middles)))
        self._set_marks("teach", marks.with_roofs(np.array([outline]), [self._known(name)]))

    def finish(self, step: Step) -> None:
        marks, cell = self.open_marks(step)
        marks = marks if cell is None else marks.with_done(cell)
        if step == "teach":
            self._suggest(marks)
        elif self.sample and cell is not None:
            self._set_marks(step, self.sample.with_next_cell(marks))

    def skip(self) -> None:
        self._suggest(self.work.taught)

    def next_suspect(self) -> None:
        """Opens the finished cell with the likeliest fault, as `audit` ranks them."""
        marks = self.work.taught
        if self.map is None or not len(marks.finished_roofs):
            raise DwellingsError("An audit takes a map, and finished cells to set against it.")
        found = (
            self.map.layer(name) or Layer(np.empty(0, object), self.plane, {"score": np.empty(0)})
            for name in ("dwellings", DOUBTFUL_LAYER)
        )
        roofs, doubtful = (self._within(each, marks.done.shapes) for each in found)
        ranked = compare_with_roofs(marks.finished_roofs, roofs, doubtful).ranked
        for shape, fault in zip(ranked.shapes, ranked.fields["fault"].tolist(), strict=True):
            if fault != SOUND and (middle := shape.point_on_surface()).wkb not in self._audited:
                self._audited.add(middle.wkb)
                self._open_cell_at(middle)
                self.suspect = fault, middle
                return
        raise DwellingsError("The audit suspects nothing more.")

    def set_boundary(self, area: shapely.Geometry | None) -> None:
        if area and not area.intersects(reproject(self.image.observed, self.image.crs, self.plane)):
            raise DwellingsError("That boundary holds none of the image.")
        self._commit(self._before_check(boundary=area))

    def learn(self) -> None:
        work = self._before_check()
        if self.background.is_busy:
            raise DwellingsError("The last round is still running.")
        if not len(work.taught.finished_roofs):
            raise DwellingsError("First finish some cells that hold dwellings.")
        self._store(work)
        self.history = []
        self.background.start(lambda: self._learn(work.taught))

    def start_check(self) -> None:
        if self.work.checked is None:
            if self.background.is_busy or self.map is None:
                raise DwellingsError("A check takes a finished map. Teach and learn first.")
            self.sample = Sample(self.workspace.sample, self.census(), self.work.taught)
            self.work, self.history = replace(self.work, checked=self.sample.read()), []

    def teach_more(self) -> None:
        """No click is lost: the checked cells become taught ones, and a later check starts anew."""
        if checked := self.work.checked:
            taught = self.work.taught.overlaid_with(checked)
            self._commit(replace(self.work, taught=taught, open_cell=None, checked=None))

    def undo(self) -> None:
        if self.history:
            self._store(self.history[-1])
            self.history.pop()

    def census(self, occupancy: str = "") -> Census:
        workspace, checked = self.workspace, self.work.checked
        has_interval = self.sample and checked and self.sample.check(checked).estimates
        options = CensusOptions(
            aoi=VectorFile(workspace.boundary) if self.work.boundary else None,
            checked=workspace.sample if has_interval else None,
            occupancy=(occupancy,) if occupancy.strip() else (),
        )
        return take_census(VectorFile(workspace.map), options)

    def hand_over(self, title: str, occupancy: str) -> None:
        if self.background.is_busy or self.map is None:
            raise DwellingsError("A report takes a finished map. Teach and learn first.")
        if self.sample and self.work.checked:  # a site that was taught whole has no click in it
            self.sample.write(self.work.checked)
        census, workspace = self.census(occupancy), self.workspace
        write_situation_report(workspace.report, title, census, None, self.image, False)
        if workspace.project:
            write_stage_list(Project(workspace.project.root))
        self.is_handed_over = True

    def _known(self, name: str) -> str:
        if name not in self.classes:
            raise DwellingsError(f"The classes are: {', '.join(self.classes)}.")
        return name

    def _before_check(self, **changes: object) -> Work:
        if has_begun(self.work.checked):
            raise DwellingsError(CHECK_HAS_BEGUN)
        return replace(self.work, checked=None, **changes)  # type: ignore[arg-type]

    def _set_marks(self, step: Step, marks: Marks) -> None:
        is_check = step == "check"
        self._commit(
            replace(self.work, checked=marks) if is_check else self._before_check(taught=marks)
        )

    def _commit(self, work: Work) -> None:
        before = self.work
        self._store(work)
        self.history.append(before)

    def _store(self, work: Work) -> None:
        """On disk first, so that the page never shows what a kill would lose."""
        if work.taught is not self.work.taught:
            self._file.write(work.taught)
        if work.boundary is not self.work.boundary:
            if work.boundary:
                site = {"boundary": layer_of(work.boundary, self.plane)}
                write_layers(self.workspace.boundary, site, command="review")
            else:
                self.workspace.boundary.unlink()
        if work.checked is None:
            self.workspace.sample.unlink(missing_ok=True)
        elif work.checked is not self.work.checked and self.sample:
            self.sample.write(work.checked)
        self.work, self.suspect, self.is_handed_over = work, None, False
        self.version = secrets.token_hex(4)

    def _site(self) -> shapely.Geometry:
        """In the image's CRS."""
        observed, boundary = self.image.observed, self.work.boundary
        return observed & reproject(boundary, self.plane, self.image.crs) if boundary else observed

    def _suggest(self, marks: Marks) -> None:
        self._before_check()
        cell = self._route.next_cell(self._site(), marks.cells.to(self.image.crs))
        if cell is None:
            self._commit(self._before_check(taught=marks, open_cell=None))
        else:
            self._open_new_cell(marks, cell)

    def _open_cell_at(self, place: shapely.Point) -> None:
        marks, crs = self.work.taught, self.image.crs
        if (row := int(zone_of(np.array([place]), marks.cells.shapes)[0])) >= 0:
            self._commit(self._before_check(open_cell=row))
            return
        place = reproject(place, self.plane, crs)
        if not self._site().intersects(place):
            raise DwellingsError("That lies outside the site, or the image does not show it.")
        around = place.buffer(self.image.grid(0.01).transform.a)
        squares = lattice(around, crs, self.ground.split.block_m / 2).shapes
        square = squares[shapely.distance(squares, place).argmin()]
        self._open_new_cell(marks, (square & self._site()) - marks.cells.to(crs).union())

    def _open_new_cell(self, marks: Marks, area: shapely.Geometry) -> None:
        """With the map's roofs in it, to correct."""
        cell = np.array([reproject(polygonal(area), self.image.crs, self.plane)])
        marks = marks.with_cells(cell)
        if self.map:
            found = self._within(self.map.roofs, cell)
            shapes, classes = found.shapes, found.fields[CLASS]
            is_mark = np.isnan(found.fields["area_m2"])  # a disc is no outline to accept
            shapes = np.where(is_mark, shapely.centroid(shapes), shapes)
            marks = marks.with_roofs(shapes, np.where(classes == "", self.classes[0], classes))
        self._commit(self._before_check(taught=marks, open_cell=len(marks.cells) - 1))

    def _within(self, roofs: Layer, cells: np.ndarray) -> Layer:
        near = roofs[np.unique(shapely.STRtree(cells).query(roofs.shapes)[0])]
        return near[zone_of(shapely.point_on_surface(near.shapes), cells) >= 0]

    def _read_map(self) -> Inventory:
        return read_inventory(VectorFile(self.workspace.map), self.plane)

    def _learn(self, taught: Marks) -> None:
        before = self.map
        self.model = Model(self.background.train(self._model_folder, self._minutes, self.ground))
        self._map_again()
        both = {"before": before, "after": self.map}
        maps = {name: found.roofs for name, found in both.items() if found}
        self.rounds.append(held_out_scores(taught, self.workspace.scene, self.ground, maps))
        write_json(self.workspace.rounds, self.rounds)

    def _map_again(self) -> None:
        assert self.model
        if self.map is None or self.model.card.id not in self.map.origin["model"]:
            self.background.predict(self.model.folder)
            self.map, self.is_handed_over = self._read_map(), False
        self.background.announce("Ranking the cells")
        self._route = Route(self.workspace.scene, self.ground, self.model)
