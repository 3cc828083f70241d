"""A training in MLflow while it runs. No fault of MLflow's stops or holds up the training."""

import logging
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from mlflow.system_metrics.system_metrics_monitor import SystemMetricsMonitor

from dwellings.models.card import read_card
from dwellings.models.length import Curves
from dwellings.project.project import Project
from dwellings.storage.files import hash_value, read_json
from dwellings.study.runs import Run
from dwellings.tracking import entries
from dwellings.tracking.entries import CELL, CURRENT, IN_PROGRESS, STUDY, WEIGHTS
from dwellings.tracking.store import SEEN, Store
from dwellings.tracking.titles import titles
from dwellings.training.job import Underway

TRAINING = "dwellings.training"
POLL_S, SAMPLE_MS = 2, 10_000
LAST_WAIT_S = 20  # for the last points, after which the server counts as unreachable


class Follower(Thread):
    """Sends a training's curves, and the machine's load, until it is told the end."""

    def __init__(
        self, store: Store, training: Underway, title: str, design: Mapping[str, Any], cell: str
    ):
        super().__init__(daemon=True)
        self._store, self._training, self._title = store, training, title
        self._design, self._cell = design, cell
        self.run_id: str | None = None
        self.has_failed = False
        self._ended, self._status = Event(), "FINISHED"
        self._sent = self._sampled = self._samples = 0
        self._began = entries.now_ms()  # MLflow may answer much later

    def end(self, status: str) -> None:
        self._status = status
        self._ended.set()
        self.join(0 if self.has_failed else LAST_WAIT_S)
        self.has_failed |= self.is_alive()

    def run(self) -> None:
        while True:
            is_last = self._ended.is_set()
            try:
                self.run_id = self.run_id or self._open()
                self._send()
                if is_last:
                    self._close()
                self.has_failed = False
            except Exception:  # of any database, network or disk; `register` will name it
                self.has_failed = True
            if is_last:
                return
            self._ended.wait(POLL_S)

    def _open(self) -> str:
        """A training that resumes goes on in its run."""
        store, (job, base, file, _) = self._store, self._training
        key = hash_value([platform.node(), str(file), self._cell])
        if known := store.runs({TRAINING: key, STUDY: IN_PROGRESS}):
            run_id = known[0].info.run_id
            store.client.update_run(run_id, "RUNNING")
        else:
            tags = {TRAINING: key, STUDY: IN_PROGRESS, CURRENT: "true", CELL: self._cell}
            start = min(self._began, entries.span_of(self._curves())[0])
            run_id = store.new_run(self._title, tags, start)
        settings = entries.settings_of(job.recipe, bool(base), job.seed, job.split.model_dump())
        store.client.log_batch(
            run_id,
            params=entries.params_of(settings | dict(self._design)),
            tags=entries.tags_of(self._design),
        )
        store.client.log_inputs(run_id, entries.training_inputs(job.datasets, base))
        self._monitors = SystemMetricsMonitor(run_id, tracking_uri=store.uri).monitors
        return run_id

    def _curves(self) -> Curves:
        return entries.curves_in(self._training.curves)

    def _send(self) -> None:
        metrics = [
            each for each in entries.curve_metrics(self._curves()) if each.timestamp > self._sent
        ]
        sent, now = max((each.timestamp for each in metrics), default=self._sent), entries.now_ms()
        if now - self._sampled >= SAMPLE_MS:
            for monitor in self._monitors:
                monitor.collect_metrics()
                load = monitor.aggregate_metrics()
                metrics += entries.metrics_of(load, now, "system/", self._samples)
                monitor.clear_metrics()
            self._sampled, self._samples = now, self._samples + 1
        if metrics:
            self._store.client.log_batch(self.run_id, metrics, tags=entries.tags_of({SEEN: now}))
        self._sent = sent

    def _close(self) -> None:
        end = None
        if self._status == "FINISHED":
            weights = read_card(self._training.output).weights_hash
            self._store.client.set_tag(self.run_id, WEIGHTS, weights)
            end = entries.span_of(self._curves())[1]
        self._store.client.set_terminated(self.run_id, self._status, end)


@contextmanager
def following(follower: Follower) -> Iterator[None]:
    follower.start()
    try:
        yield
    except BaseException as error:
        follower.end("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    follower.end("FINISHED")


class LiveStudy:
    """Each training of a stage appears as the first run that its model will be scored in."""

    def __init__(self, project: Project):
        self._store, self._is_unreachable = Store(project.root), False
        self._runs = [Run.model_validate(run) for run in read_json(project.planned_runs)["runs"]]

    @contextmanager
    def watch(self, training: Underway) -> Iterator[None]:
        run = next((run for run in self._runs if run.model == training.job.name), None)
        if run is None or self._is_unreachable:
            yield
            return
        title = titles(self._runs)[run.name]
        follower = Follower(self._store, training, title, entries.design_of(run), run.name)
        with following(follower):
            yield
        if follower.has_failed:
            self._is_unreachable = True
            logging.getLogger(__name__).warning(
                f"MLflow at {self._store.place} did not answer. The runs are logged at the end."
            )
