"""A run for a model that no study trained: from `dwellings train` or `dwellings import`."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from dwellings.errors import DwellingsError
from dwellings.geodata.ground import Ground, Role, tile
from dwellings.geodata.scene import Scene
from dwellings.mapping.mapper import Mapper, Model
from dwellings.models.card import CURVES, read_card
from dwellings.project.project import Project
from dwellings.reports.error_maps import draw_errors
from dwellings.scoring.metrics import pooled_scores
from dwellings.tracking import entries
from dwellings.tracking.entries import CURRENT, STUDY
from dwellings.tracking.live import Follower, following
from dwellings.tracking.runs import log_finished
from dwellings.tracking.store import Store
from dwellings.training.job import Underway
from dwellings.training.labelled import own_areas

NO_STUDY = {STUDY: "none", CURRENT: "true"}


class TrackedTraining:
    def __init__(self, project: Project, output: Path):
        self._store, self._output = Store(project.root), output

    @contextmanager
    def watch(self, training: Underway) -> Iterator[None]:
        job, name = training.job, self._output.resolve().name
        design = {"model": job.recipe.kind, "labels": job.datasets[0].labels}
        self._follower = Follower(self._store, training, f"train {name}", design, name)
        with following(self._follower):
            yield

    def complete(self, scenes: Sequence[Scene], ground: Ground) -> None:
        """The model is written by now, so a fault of MLflow's is only a note."""
        run_id = self._follower.run_id
        try:
            if self._follower.has_failed or not run_id:
                raise DwellingsError
            with tempfile.TemporaryDirectory() as pictures:
                scores = _own_scores(Model(self._output), scenes, ground, Path(pictures))
                with self._store.session() as client:
                    log_finished(self._store, run_id, self._output, scores, Path(pictures))
                    tags = NO_STUDY | {"mlflow.source.name": "dwellings train"}
                    client.log_batch(run_id, tags=entries.tags_of(tags))
        except DwellingsError:
            logging.getLogger(__name__).warning(
                f"MLflow at {self._store.place} did not answer, so it lacks this training. "
                "'dwellings import' adds a model later."
            )


def log_import(store: Store, folder: Path, scores: Mapping[str, float]) -> str:
    """Returns the run's id. `scores` are on the project's validation ground."""
    kind, start = (
        read_card(folder).recipe.kind,
        entries.span_of(entries.curves_in(folder / CURVES))[0],
    )
    tags = NO_STUDY | {"model": kind, "mlflow.source.name": "dwellings import"}
    run_id = store.new_run(f"import {folder.resolve().name}", tags, start)
    log_finished(store, run_id, folder, {f"validation_{n}": x for n, x in scores.items()}, None)
    return run_id


def _own_scores(
    model: Model, scenes: Sequence[Scene], ground: Ground, pictures: Path
) -> dict[str, float]:
    """On its validation ground or, if it has none, on the ground that it learned from."""
    is_held_out = any(each.validation_dwellings for each in model.card.trained_on)
    role: Role = "validation" if is_held_out else "train"
    areas = own_areas(model.card, {scene.name: scene for scene in scenes}, ground, [role])
    found = [
        each.scorer.compare(Mapper(model, each.scene.image, each.area).run()) for each in areas
    ]
    row = max(range(len(found)), key=lambda row: len(found[row].reference))
    (scene, _, area), fullest = areas[row], found[row]
    side_m = ground.split.block_m
    blocks = tile(area, scene.image.crs, side_m)
    draw_errors(scene.image, blocks, side_m, fullest.predicted, fullest.reference).write(pictures)
    scores = pooled_scores([each.tallies for each in found])
    return {f"{role}_{name}": value for name, value in scores.items()}
