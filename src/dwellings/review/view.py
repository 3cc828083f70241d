"""A review as the page shows it: plain values, with shapes in the image's pixels."""

from typing import Any

import numpy as np
import shapely

from dwellings.geodata.coverage import unobserved_share
from dwellings.geodata.layer import Layer, reproject
from dwellings.geodata.scene import DONE
from dwellings.geodata.vectors import CLASS
from dwellings.reports.advice import POOR_FIT
from dwellings.review.checking import has_begun
from dwellings.review.learning import verdict_on
from dwellings.review.session import Review, Step
from dwellings.review.tiles import MOST_ZOOM, Tiles

AROUND_M = 20  # of the open cell, roofs are shown, so that none is marked twice
FAULTS = {
    "missing": "The model sees a roof here that has no mark.",
    "spurious": "The model sees no roof under this mark.",
    "merged": "This outline may hold several roofs.",
    "split": "Several marks may share this roof.",
}


class View:
    def __init__(self, review: Review):
        self.review, self.tiles = review, Tiles(review.image)
        image = review.image
        self._unobserved = unobserved_share(image.frame, image.observed, image.crs)
        self._known: tuple[object, dict[str, Any]] = (None, {})

    def on_ground(self, shape: shapely.Geometry) -> shapely.Geometry:
        return reproject(self.tiles.grid.to_map(shape), self.tiles.grid.crs, self.review.plane)

    def state(self) -> dict[str, Any]:
        review, learner, grid = self.review, self.review.learner, self.tiles.grid
        if self._known[0] is not review.work:
            self._known = review.work, self._work()
        fault, place = review.suspect or (None, None)
        return self._known[1] | {
            "version": review.journal.version,
            "name": review.workspace.scene.name,
            "size": [grid.width, grid.height],
            "pixel_m": grid.pixel_size_m,
            "zooms": [self.tiles.least_zoom, MOST_ZOOM],
            "classes": review.classes,
            "look": self._look(),
            "map": learner.map and learner.map.origin["model"],
            "progress": learner.background.progress,
            "error": learner.background.error,
            "verdict": verdict_on(learner.rounds[-1]) if learner.rounds else None,
            "suspect": fault and {"text": FAULTS[fault], "place": self._shapes([place])[0]},
            "can_undo": bool(review.journal.history),
            "files": self._files() if review.is_handed_over else None,
        }

    def _look(self) -> dict[str, Any]:
        found, hidden = (
            self.review.learner.map,
            f"{self._unobserved:.1%} of the image is unobserved (grey).",
        )
        if found is None:
            return {"text": f"There is no map yet. {hidden}", "warning": None}
        is_poor = found.origin.get("fit") == "poor"
        return {
            "structures": len(found.roofs),
            "text": f"The map has {len(found.roofs):,} structures, unchecked. {hidden}"
            + ("" if is_poor else " The model shows no sign of a poor fit."),
            "warning": f"{POOR_FIT[0]}. Teach it, or check a sample." if is_poor else None,
        }

    def _work(self) -> dict[str, Any]:
        review, work = self.review, self.review.work
        taught = f"{len(work.taught.done):,} cells with {len(work.taught.finished_roofs):,} roofs"
        return {
            "boundary": work.boundary and self._shapes([work.boundary])[0],
            "teach": self._marks("teach") | {"text": f"{taught} are finished."},
            "check": work.checked and self._marks("check") | self._estimate(),
            "has_begun": has_begun(review.work.checked),
        }

    def _marks(self, step: Step) -> dict[str, Any]:
        marks, cell = self.review.open_marks(step)
        is_near = np.zeros(len(marks.roofs), bool)
        if cell is not None:
            is_near = shapely.dwithin(marks.cells.shapes[cell], marks.roofs.shapes, AROUND_M)
        roofs = marks.roofs[is_near]
        return {
            "cells": self._shapes(marks.cells.shapes),
            "done": marks.cells.fields[DONE].tolist(),
            "open": cell,
            "roofs": self._shapes(roofs.shapes),
            "classes": [self.review.classes.index(name) for name in roofs.fields[CLASS]],
        }

    def _estimate(self) -> dict[str, Any]:
        sample, marks = self.review.journal.sample, self.review.work.checked
        assert sample and marks
        check = sample.check(marks)
        if not (estimate := check.estimates.get("dwellings")):
            return {"figure": "No interval yet", "text": check.lacking, "estimate": None}
        total, low, high = estimate.total, estimate.low, estimate.high
        text = (
            f"95% interval {low:,.0f} to {high:,.0f} (±{(high - low) / 2 / max(total, 1):.1%}), "
            f"from {estimate.checked_cells:,} cells of {estimate.cells:,}."
        )
        text += f" For ±5%, about {estimate.more_cells:,} more." if estimate.more_cells else ""
        return {"figure": f"{total:,.0f} dwellings", "text": text, "estimate": [total, low, high]}

    def _files(self) -> dict[str, Any]:
        workspace, model = self.review.workspace, self.review.learner.model
        return {
            "folder": str(workspace.folder),
            "model": model and str(model.folder),
            "in_project": bool(workspace.project),
        }

    def _shapes(self, shapes: Any) -> list[dict[str, Any]]:
        grid = self.tiles.grid
        placed = grid.to_pixels(
            Layer(np.array(shapes, object), self.review.plane).to(grid.crs).shapes
        )
        return [
            each.__geo_interface__ for each in shapely.transform(placed, lambda xy: xy.round(2))
        ]
