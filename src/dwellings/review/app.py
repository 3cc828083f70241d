"""The review's routes, and its page's actions."""

from typing import Literal

import shapely
from pydantic import Field
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dwellings.errors import DwellingsError
from dwellings.geodata.layer import mend
from dwellings.reports.leaflet import leaflet_folder
from dwellings.review.loopback import UNCACHED, PageAction, check_version, local_application
from dwellings.review.session import Review, Step
from dwellings.review.tiles import MOST_ZOOM
from dwellings.review.view import View


class Action(PageAction):
    name: Literal[
        "click",
        "classify",
        "redraw",
        "finish",
        "skip",
        "next_suspect",
        "set_boundary",
        "learn",
        "start_check",
        "teach_more",
        "undo",
        "hand_over",
    ]
    step: Step = "teach"
    place: tuple[float, float] = (0, 0)
    corners: list[tuple[float, float]] | None = Field(None, min_length=3)
    roof_class: str = ""
    title: str = ""
    occupancy: str = ""


def perform(view: View, action: Action) -> None:
    review, place = view.review, view.on_ground(shapely.Point(action.place))
    area = action.corners and view.on_ground(mend(shapely.Polygon(action.corners)))
    if (action.corners or action.name == "redraw") and not (area and area.area > 1):
        raise DwellingsError("That outline has no area.")
    arguments = {
        "click": (action.step, place, action.roof_class),
        "classify": (action.step, place, action.roof_class),
        "redraw": (area, action.roof_class),
        "finish": (action.step,),
        "set_boundary": (area,),
        "hand_over": (action.title.strip() or "Situation report", action.occupancy),
    }
    getattr(review, action.name)(*arguments.get(action.name, ()))


def application(review: Review, token: str) -> Starlette:
    view, workspace = View(review), review.workspace

    def act(action: Action | None) -> None:
        review.notice_edits()
        if action:
            check_version(action, review.journal.version)
            perform(view, action)

    def tile(request: Request) -> Response:
        layer, level, column, row = request.path_params.values()
        zoom, found = level + view.tiles.least_zoom, review.learner.map
        if zoom > MOST_ZOOM or max(column, row) >= 2**level:
            return Response(status_code=404)
        if layer == "image":
            return Response(view.tiles.imagery(zoom, column, row), media_type="image/jpeg")
        if layer != "outlines" or found is None:
            return Response(status_code=404)
        return Response(view.tiles.outlines(found.roofs, zoom, column, row), media_type="image/png")

    def handed_over(request: Request) -> Response:
        files = {file.name: file for file in (workspace.report, workspace.map) if file.exists()}
        file = files.get(request.path_params["name"])
        return FileResponse(file, headers=UNCACHED) if file else Response(status_code=404)

    routes = [
        Route("/tiles/{layer}/{level:int}/{column:int}/{row:int}", tile),
        Route("/files/{name}", handed_over),
        Mount("/leaflet", StaticFiles(directory=leaflet_folder())),
    ]
    return local_application(token, "review.html", Action, act, view.state, routes)
