"""A round of learning and mapping, by the commands, while the page goes on."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dwellings.errors import DwellingsError
from dwellings.geodata.ground import Ground
from dwellings.geodata.layer import Layer, cut, reproject
from dwellings.geodata.scene import Scene
from dwellings.geodata.vectors import CLASS
from dwellings.review.marks import Marks
from dwellings.review.workspace import LABEL_SET, Workspace
from dwellings.scoring.metrics import scores
from dwellings.scoring.tally import Scorer

TRIALS = 40
OVERHEAD_S = 20  # of loading, tuning and export, for the progress bar
FEWEST_HELD_OUT, LEAST_GAIN = 20, 0.03


class Background:
    """One task at a time, and how far it has come."""

    def __init__(self, workspace: Workspace):
        self._workspace = workspace
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[str] | None = None
        self.error: str | None = None
        self.announce("")

    @property
    def is_busy(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    @property
    def progress(self) -> dict[str, Any] | None:
        share = self._expected_s and min((time.monotonic() - self._since) / self._expected_s, 0.98)
        return {"step": self._step, "share": share} if self.is_busy else None

    def start(self, task: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                task()
            except (DwellingsError, OSError) as error:
                self.error = str(error)

        self.error, self._thread = None, threading.Thread(target=guarded, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()

    def announce(self, step: str, expected_s: float | None = None) -> None:
        self._step, self._since, self._expected_s = step, time.monotonic(), expected_s

    def train(self, base: Path | None, minutes: float, ground: Ground) -> Path:
        self.announce("Learning", 60 * minutes + OVERHEAD_S)
        model = self._workspace.next_model
        options = [f"--labels={LABEL_SET}", f"--classes={CLASS}", f"--trials={TRIALS}"]
        options += [
            f"--minutes={minutes}",
            f"--validation={ground.split.validation}",
            *([f"--from={base}"] if base else []),
        ]
        self._run("train", *options, f"--output={model}")
        return model

    def predict(self, model: Path) -> None:
        self.announce("Mapping")
        self._run("predict", f"--model={model}", f"--output={self._workspace.map}", "--overwrite")

    def _run(self, *arguments: str) -> None:
        scene = str(self._workspace.scene.folder.absolute())
        self._process = subprocess.Popen(
            [sys.executable, "-m", "dwellings", *arguments, scene],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        said = self._process.communicate()[1]
        if self._process.returncode:
            raise DwellingsError(said.rpartition("Error: ")[2].strip() or "It was stopped.")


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
