"""One review: what each of the analyst's actions does to the work."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import shapely

from dwellings.analysis.census import Census, CensusOptions, take_census
from dwellings.analysis.zones import zone_of
from dwellings.errors import DwellingsError
from dwellings.geodata.ground import lattice
from dwellings.geodata.layer import Layer, metric_crs, polygonal, reproject
from dwellings.geodata.vectors import CLASS, DOUBTFUL_LAYER, VectorFile
from dwellings.labels.audit import SOUND, compare_with_roofs
from dwellings.mapping.mapper import Model
from dwellings.project.project import Project
from dwellings.reports.situation import write_situation_report
from dwellings.review.checking import OUTSIDE_CELL, has_begun, open_row
from dwellings.review.journal import Journal, Work
from dwellings.review.learning import Learner
from dwellings.review.marks import UNINHABITED, Marks
from dwellings.review.workspace import Workspace
from dwellings.study.stage_list import write_stage_list

Step = Literal["teach", "check"]
EDGE_M = 3  # a click this near the open cell was meant for it
CHECK_HAS_BEGUN = (
    "The check has begun, so the map and the site are fixed. Press 'Teach more' first."
)


class Review:
    def __init__(
        self, workspace: Workspace, model: Model | None, classes: Sequence[str], minutes: float
    ):
        self.workspace, self.image = workspace, workspace.scene.image
        self.plane = metric_crs(self.image.outline, self.image.crs)
        self.learner = Learner(workspace, model, self.plane, minutes)
        model = self.learner.model
        known = [*classes, *(model.card.recipe.classes if model else ())]
        self.classes = sorted(known, key=lambda name: name in UNINHABITED) or ["dwelling"]
        self.journal = Journal(workspace, self.plane, self.classes[0])
        self.notice_edits()
        self._suspect: tuple[Work, str, shapely.Geometry] | None = None
        self._handed_over: tuple[object, object] = (None, None)
        self._audited: set[bytes] = set()
        if workspace.sample.exists():
            self.start_check()
        elif model:
            self.learner.background.start(self.learner.map_again)

    @property
    def work(self) -> Work:
        return self.journal.work

    @property
    def suspect(self) -> tuple[str, shapely.Geometry] | None:
        """The audit's latest fault and its place, until the next action."""
        return self._suspect[1:] if self._suspect and self._suspect[0] is self.work else None

    @property
    def is_handed_over(self) -> bool:
        return self._handed_over[0] is self.work and self._handed_over[1] is self.learner.map

    def notice_edits(self) -> None:
        self.journal.notice_edits()
        marked = self.work.taught.roofs.fields[CLASS]
        self.classes = [*dict.fromkeys([*self.classes, *marked, *UNINHABITED])]

    def open_marks(self, step: Step) -> tuple[Marks, int | None]:
        """With the row of the open cell."""
        marks = self.work.checked
        if step == "teach" or marks is None:
            return self.work.taught, self.work.open_cell if step == "teach" else None
        return marks, open_row(marks)

    def click(self, step: Step, place: shapely.Point, name: str) -> None:
        """Removes the roof there, or adds one. Away from the open cell, it opens another."""
        marks, cell = self.open_marks(step)
        if cell is not None and (toggled := marks.toggled(cell, place, self._known(name))):
            self._set_marks(step, toggled)
        elif step == "check" or (
            cell is not None and marks.cells.shapes[cell].distance(place) < EDGE_M
        ):
            raise DwellingsError(OUTSIDE_CELL)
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
        elif self.journal.sample and cell is not None:
            self._set_marks(step, self.journal.sample.with_next_cell(marks))

    def skip(self) -> None:
        self._suggest(self.work.taught)

    def next_suspect(self) -> None:
        """Opens the finished cell with the likeliest fault, as `audit` ranks them."""
        marks, mapped = self.work.taught, self.learner.map
        if mapped is None or not len(marks.finished_roofs):
            raise DwellingsError("An audit takes a map, and finished cells to set against it.")
        found = (
            mapped.layer(name) or Layer(np.empty(0, object), self.plane, {"score": np.empty(0)})
            for name in ("dwellings", DOUBTFUL_LAYER)
        )
        roofs, doubtful = (self._within(each, marks.done.shapes) for each in found)
        ranked = compare_with_roofs(marks.finished_roofs, roofs, doubtful).ranked
        for shape, fault in zip(ranked.shapes, ranked.fields["fault"].tolist(), strict=True):
            if fault != SOUND and (middle := shape.point_on_surface()).wkb not in self._audited:
                self._audited.add(middle.wkb)
                self._open_cell_at(middle)
                self._suspect = self.work, fault, middle
                return
        raise DwellingsError("The audit suspects nothing more.")

    def set_boundary(self, area: shapely.Geometry | None) -> None:
        if area and not area.intersects(reproject(self.image.observed, self.image.crs, self.plane)):
            raise DwellingsError("That boundary holds none of the image.")
        self.journal.commit(self._before_check(boundary=area))

    def learn(self) -> None:
        work = self._before_check()
        if self.learner.background.is_busy:
            raise DwellingsError("The last round is still running.")
        if not len(work.taught.finished_roofs):
            raise DwellingsError("First finish some cells that hold dwellings.")
        self.journal.commit_for_good(work)
        self.learner.background.start(lambda: self.learner.learn(work.taught))

    def start_check(self) -> None:
        if self.work.checked is None:
            self.learner.finished_map("A check")
            self.journal.open_sample(self._census())

    def teach_more(self) -> None:
        """No click is lost: the checked cells become taught ones, and a later check starts anew."""
        if checked := self.work.checked:
            taught = self.work.taught.overlaid_with(checked)
            self.journal.commit(replace(self.work, taught=taught, open_cell=None, checked=None))

    def undo(self) -> None:
        self.journal.undo()

    def hand_over(self, title: str, occupancy: str) -> None:
        mapped, workspace = self.learner.finished_map("A report"), self.workspace
        if self.journal.sample and not workspace.sample.exists():
            self.journal.sample.write(self.work.checked)  # a site that was taught whole
        census = self._census(occupancy)
        write_situation_report(workspace.report, title, census, self.image)
        if workspace.project:
            write_stage_list(Project(workspace.project.root))
        self._handed_over = self.work, mapped

    def _census(self, occupancy: str = "") -> Census:
        workspace, sample, checked = self.workspace, self.journal.sample, self.work.checked
        has_interval = sample and checked and sample.check(checked).estimates
        options = CensusOptions(
            aoi=VectorFile(workspace.boundary) if self.work.boundary else None,
            checked=workspace.sample if has_interval else None,
            occupancy=(occupancy,) if occupancy.strip() else (),
        )
        return take_census(VectorFile(workspace.map), options)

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
        self.journal.commit(
            replace(self.work, checked=marks) if is_check else self._before_check(taught=marks)
        )

    def _site(self) -> shapely.Geometry:
        """In the image's CRS."""
        observed, boundary = self.image.observed, self.work.boundary
        return observed & reproject(boundary, self.plane, self.image.crs) if boundary else observed

    def _suggest(self, marks: Marks) -> None:
        self._before_check()
        cell = self.learner.route.next_cell(self._site(), marks.cells.to(self.image.crs))
        if cell is None:
            self.journal.commit(self._before_check(taught=marks, open_cell=None))
        else:
            self._open_new_cell(marks, cell)

    def _open_cell_at(self, place: shapely.Point) -> None:
        marks, crs = self.work.taught, self.image.crs
        if (row := int(zone_of(np.array([place]), marks.cells.shapes)[0])) >= 0:
            self.journal.commit(self._before_check(open_cell=row))
            return
        place = reproject(place, self.plane, crs)
        if not self._site().intersects(place):
            raise DwellingsError("That lies outside the site, or the image does not show it.")
        around = place.buffer(self.image.grid(0.01).transform.a)
        squares = lattice(around, crs, self.learner.ground.split.block_m / 2).shapes
        square = squares[shapely.distance(squares, place).argmin()]
        self._open_new_cell(marks, (square & self._site()) - marks.cells.to(crs).union())

    def _open_new_cell(self, marks: Marks, area: shapely.Geometry) -> None:
        """With the map's roofs in it, to correct."""
        cell = np.array([reproject(polygonal(area), self.image.crs, self.plane)])
        marks = marks.with_cells(cell)
        if mapped := self.learner.map:
            found = self._within(mapped.roofs, cell)
            shapes, classes = found.shapes, found.fields[CLASS]
            is_mark = np.isnan(found.fields["area_m2"])  # a disc is no outline to accept
            shapes = np.where(is_mark, shapely.centroid(shapes), shapes)
            marks = marks.with_roofs(shapes, np.where(classes == "", self.classes[0], classes))
        self.journal.commit(self._before_check(taught=marks, open_cell=len(marks.cells) - 1))

    def _within(self, roofs: Layer, cells: np.ndarray) -> Layer:
        near = roofs[np.unique(shapely.STRtree(cells).query(roofs.shapes)[0])]
        return near[zone_of(shapely.point_on_surface(near.shapes), cells) >= 0]
