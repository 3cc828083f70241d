"""Rounds of learning and mapping, and what each has gained."""

from pathlib import Path
from typing import Any

from pyproj import CRS

from dwellings.analysis.inventory import Inventory, read_inventory
from dwellings.errors import DwellingsError
from dwellings.geodata.ground import Ground
from dwellings.geodata.layer import Layer, cut, reproject
from dwellings.geodata.scene import Scene
from dwellings.geodata.vectors import CLASS, VectorFile
from dwellings.mapping.mapper import Model
from dwellings.project.project import ground_for
from dwellings.review.background import Background
from dwellings.review.marks import Marks
from dwellings.review.route import Route
from dwellings.review.workspace import LABEL_SET, Workspace
from dwellings.scoring.metrics import scores
from dwellings.scoring.tally import Scorer
from dwellings.storage.files import read_json, write_json

TRIALS = 30
OVERHEAD_S = 20  # of loading, tuning and export, for the progress bar
FEWEST_HELD_OUT, LEAST_GAIN = 20, 0.03


class Learner:
    """The latest model, its map, and the route through the cells that it suggests."""

    def __init__(self, workspace: Workspace, model: Model | None, plane: CRS, minutes: float):
        self._workspace, self._plane, self._minutes = workspace, plane, minutes
        self._scene = str(workspace.scene.folder.absolute())
        self.background = Background()
        self.model = Model(workspace.models[-1]) if workspace.models else model
        self.ground = ground_for([workspace.scene], self._model_folder)
        self.rounds = read_json(workspace.rounds) if workspace.rounds.exists() else []
        self.map = self._read_map() if workspace.map.exists() else None
        self._route: Route | None = None

    @property
    def route(self) -> Route:
        self._route = self._route or Route(self._workspace.scene, self.ground, None)
        return self._route

    def finished_map(self, purpose: str) -> Inventory:
        if self.background.is_busy or self.map is None:
            raise DwellingsError(f"{purpose} takes a finished map. Teach and learn first.")
        return self.map

    def learn(self, taught: Marks) -> None:
        before, model = self.map, self._workspace.next_model
        self.background.announce("Learning", 60 * self._minutes + OVERHEAD_S)
        options = [
            f"--labels={LABEL_SET}",
            f"--classes={CLASS}",
            f"--trials={TRIALS}",
            "--no-track",
        ]
        options += [f"--minutes={self._minutes}", f"--validation={self.ground.split.validation}"]
        options += [f"--from={self.model.folder}"] if self.model else []
        self.background.run("train", self._scene, *options, f"--output={model}")
        self.model = Model(model)
        self.map_again()
        both = {"before": before, "after": self.map}
        maps = {name: found.roofs for name, found in both.items() if found}
        self.rounds.append(held_out_scores(taught, self._workspace.scene, self.ground, maps))
        write_json(self._workspace.rounds, self.rounds)

    def map_again(self) -> None:
        assert self.model
        if self.map is None or self.model.card.id not in self.map.origin["model"]:
            self.background.announce("Mapping")
            files = f"--model={self.model.folder}", f"--output={self._workspace.map}"
            self.background.run("predict", self._scene, *files, "--overwrite")
            self.map = self._read_map()
        self.background.announce("Ranking the cells")
        self._route = Route(self._workspace.scene, self.ground, self.model)

    @property
    def _model_folder(self) -> Path | None:
        return self.model.folder if self.model else None

    def _read_map(self) -> Inventory:
        return read_inventory(VectorFile(self._workspace.map), self._plane)


def held_out_scores(
    taught: Marks, scene: Scene, ground: Ground, maps: dict[str, Layer]
) -> dict[str, Any]:
    """Each map's point F1 and count on the taught cells that no training saw."""
    crs, plane = scene.image.crs, taught.cells.crs
    unseen = reproject(ground.visible(scene, "validation"), crs, plane)
    cells = Layer(cut(taught.done.shapes, unseen), plane)
    cells = cells[cells.areas_m2() > 1].to(crs)
    record: dict[str, Any] = {"taught": len(taught.finished_roofs), "held_out": 0}
    if len(cells):
        scorer = Scorer(taught.finished_roofs, cells, scene.image.observed)
        for name, roofs in maps.items():
            found = scores(scorer.compare(roofs).tallies)
            record[name] = {key: found[key] for key in ("point_f1", "predicted")}
            record["held_out"] = found["reference"]
    return record


def verdict_on(record: dict[str, Any]) -> str:
    count, before, after = record["held_out"], record.get("before"), record.get("after")
    said = f"Learned from {record['taught']:,} roofs. "
    if count < FEWEST_HELD_OUT or not after:
        return said + f"The held-out cells hold only {count}, too few to judge by. Teach more."
    error = f"{1 - after['point_f1']:.0%}"
    said += f"On the {count:,} held out it finds {after['predicted']:,}, and its error "
    if not before:
        return said + f"is {error}. Correct it in more cells, and learn again."
    said += f"went from {1 - before['point_f1']:.0%} to {error}. "
    if after["point_f1"] - before["point_f1"] >= LEAST_GAIN:
        return said + "More teaching is likely still worth it."
    return said + "More teaching gains little now: go on to Check."
