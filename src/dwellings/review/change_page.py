"""The page on which a change is checked, with both dates side by side."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import shapely
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dwellings.analysis.change import CHANGES, Change
from dwellings.analysis.change_check import ChangeFrame
from dwellings.analysis.likeness import plane_grid
from dwellings.analysis.zones import count_in
from dwellings.errors import DwellingsError
from dwellings.geodata.grid import Window
from dwellings.geodata.vectors import CLASS
from dwellings.reports.changes import growth_finding
from dwellings.reports.pictures import UNOBSERVED_COLOUR, Picture
from dwellings.review.checking import OUTSIDE_CELL, Sample, open_row
from dwellings.review.journal import new_version
from dwellings.review.loopback import PageAction, check_version, local_application
from dwellings.review.marks import Marks

PICTURE_PX, PIXEL_M = 600, 0.08


class Action(PageAction):
    name: Literal["click", "finish", "undo"]
    change: Literal["new", "removed"] = "new"
    place: tuple[float, float] = (0, 0)  # in the picture's pixels


class ChangeSample(Sample):
    columns = CHANGES

    def counts(self, marks: Marks) -> dict[str, np.ndarray]:
        kinds, cells = marks.roofs.fields[CLASS], marks.done.shapes
        return {name: count_in(marks.middles[kinds == name], cells) for name in CHANGES}


class ChangeReview:
    def __init__(self, change: Change, path: Path, seed: int):
        self._images = [each.placed_image for each in change.dates.maps if each.placed_image]
        if len(self._images) < 2:
            raise DwellingsError("The page shows both images. Name them with --images.")
        self._change, self._frame = change, ChangeFrame(change, seed)
        cells = self._frame.cells
        self._grid = plane_grid(cells.crs, PIXEL_M)
        self._sample = ChangeSample(path, cells, cells.crs, change.after.file_crs)
        self._steps, self._version = [self._sample.read()], new_version()

    def act(self, action: Action | None) -> None:
        if action is None:
            return
        check_version(action, self._version)
        marks, cell = self._steps[-1], open_row(self._steps[-1])
        if action.name == "undo":
            self._store(self._steps[:-1] or self._steps)
        elif cell is not None and action.name == "finish":
            self._store([*self._steps, self._sample.with_next_cell(marks.with_done(cell))])
        elif cell is not None:
            self._store([*self._steps, self._clicked(marks, cell, action)])

    def state(self) -> dict[str, Any]:
        marks, cell = self._steps[-1], open_row(self._steps[-1])
        check = self._frame.check(self._sample.counts(marks))
        figure, text = "No interval yet", check.lacking
        if check.estimates:
            figure, text = growth_finding(self._change, check)
        sides = {"Before": self._change.before, "After": self._change.after}
        return {
            "version": self._version,
            "figure": figure,
            "text": text,
            "dates": [f"{name} {side.origin.get('date', '')}" for name, side in sides.items()],
            "can_undo": len(self._steps) > 1,
            "cell": None if cell is None else self._shown(marks, cell),
        }

    def picture(self, date: int, cell: int) -> bytes | None:
        if date >= len(self._images) or cell >= len(self._frame.cells):
            return None
        grid, window = self._grid, self._window(cell)
        pixels, observed = self._images[date].read(grid.crs, PIXEL_M, window, "display")
        picture = Picture(grid.part(window), pixels)
        picture.tint(~observed, UNOBSERVED_COLOUR)
        picture.outline(self._frame.cells[[cell]], "#ffd92f", 2)
        return picture.encode()

    def _clicked(self, marks: Marks, cell: int, action: Action) -> Marks:
        """A roof may stand where another stood, so a click takes back only its own kind of mark."""
        place = self._grid.part(self._window(cell)).to_map(shapely.Point(action.place))
        others = marks.roofs[marks.roofs.fields[CLASS] != action.change]
        own = Marks(marks.cells, marks.roofs[marks.roofs.fields[CLASS] == action.change])
        if not (toggled := own.toggled(cell, place, action.change)):
            raise DwellingsError(OUTSIDE_CELL)
        return toggled.with_roofs(others.shapes, others.fields[CLASS])

    def _store(self, steps: list[Marks]) -> None:
        self._sample.check_untouched()
        self._sample.write(steps[-1])
        self._steps, self._version = steps, new_version()

    def _shown(self, marks: Marks, cell: int) -> dict[str, Any]:
        roofs = marks.roofs[shapely.intersects(marks.cells.shapes[cell], marks.middles)]
        places = shapely.get_coordinates(
            self._grid.part(self._window(cell)).to_pixels(roofs.shapes)
        )
        kinds = roofs.fields[CLASS].tolist()
        return {"row": cell, "marks": list(zip(kinds, places.round(1).tolist(), strict=True))}

    def _window(self, cell: int) -> Window:
        x, y = map(round, self._grid.to_pixels(self._frame.cells.shapes[cell].centroid).coords[0])
        return Window(x, y, x, y).grown(PICTURE_PX // 2)


def application(review: ChangeReview, token: str) -> Starlette:
    def picture(request: Request) -> Response:
        content = review.picture(**request.path_params)
        return Response(content, 200 if content else 404, media_type="image/jpeg")

    routes = [Route("/pictures/{date:int}/{cell:int}", picture)]
    return local_application(token, "change.html", Action, review.act, review.state, routes)
