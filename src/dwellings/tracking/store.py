"""The MLflow store: a team's server, or `mlflow.db` in the project."""

import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from filelock import FileLock

from dwellings.errors import DwellingsError
from dwellings.project.project import enclosing_project
from dwellings.storage.writer import atomic

DATABASE, ARTIFACTS = "mlflow.db", "mlartifacts"
EXPERIMENT = "dwellings"
SEEN = "dwellings.seen"  # a run's tag: when its machine was last heard from
PLAIN = re.compile(r"[\w ]+", re.ASCII)
# Every column in which MLflow keeps an absolute artifact path.
LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


class Store:
    def __init__(self, root: Path):
        # An experiment that DVC runs in a temporary copy must still reach the real project.
        self.root = Path(os.environ.get("DVC_ROOT", root))
        self.database = self.root / DATABASE
        self.local_uri = _sqlite_uri(self.database)
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or self.local_uri
        self.is_local = self.uri == self.local_uri

    @cached_property
    def client(self) -> Any:
        # `mlflow run` hands every stage one run and experiment, which are not the study's.
        for inherited in ("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID"):
            os.environ.pop(inherited, None)
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
        os.environ["MLFLOW_ALLOW_PICKLE_DESERIALIZATION"] = "false"
        import mlflow

        for name in ("mlflow", "alembic"):
            logging.getLogger(name).setLevel(logging.ERROR)
        # It prints a traceback of each fault, which it then raises too.
        logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
        with self._lock():  # two processes that create one SQLite store can crash
            if self.is_local:
                if not self.database.exists():
                    self._create()
                self._follow_move()
            return mlflow.MlflowClient(self.uri, self.uri)

    @cached_property
    def experiment(self) -> str:
        from mlflow.exceptions import MlflowException

        known = self.client.get_experiment_by_name(EXPERIMENT)
        if known and known.lifecycle_stage != "active":
            self.client.restore_experiment(known.experiment_id)
        if known:
            return known.experiment_id
        location = (self.root / ARTIFACTS).as_uri() if self.is_local else None
        # Without the tag, the UI opens on its view for language models.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        try:
            return self.client.create_experiment(EXPERIMENT, location, tags)
        except MlflowException:  # another machine may have been first
            if known := self.client.get_experiment_by_name(EXPERIMENT):
                return known.experiment_id
            raise

    @property
    def place(self) -> str:
        """For messages, without the password."""
        return str(self.database) if self.is_local else urlsplit(self.uri).netloc.rpartition("@")[2]

    def runs(self, tags: Mapping[str, str], status: str | None = None) -> list[Any]:
        """Those with these tags, oldest first."""
        # A name is the user's text, so it is compared here and never put in the filter.
        terms = [
            f"tags.`{name}` = '{text}'" for name, text in tags.items() if PLAIN.fullmatch(text)
        ]
        terms += [f"attributes.status = '{status}'"] if status else []
        found, token = [], None
        while True:
            page = self.client.search_runs([self.experiment], " and ".join(terms), page_token=token)
            found += [run for run in page if tags.items() <= run.data.tags.items()]
            if not (token := page.token):
                return found[::-1]

    def new_run(self, title: str, tags: Mapping[str, str], start_ms: int | None = None) -> str:
        tags = {**tags, SEEN: str(int(time.time() * 1000))}
        return self.client.create_run(self.experiment, start_ms, tags, title).info.run_id

    @contextmanager
    def session(self) -> Iterator[Any]:
        """The client, for one process at a time, with MLflow's faults as one message."""
        from mlflow.exceptions import MlflowException
        from requests import RequestException  # from uploads

        try:
            client = self.client
            with self._lock():
                yield client
        except (MlflowException, RequestException) as error:
            reason = str(error).replace(urlsplit(self.uri).password or "\0", "***")[:300]
            raise DwellingsError(
                f"MLflow at {self.place} failed: {reason}\n"
                "No training is lost. Run the same command again when it answers."
            ) from error

    def _lock(self) -> FileLock:
        return FileLock(self.root / f"{DATABASE}.lock", is_singleton=True)

    def _create(self) -> None:
        """Aside, since a store whose first migration is cut short never opens."""
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        with atomic(self.database) as draft:
            SqlAlchemyStore(_sqlite_uri(draft), (self.root / ARTIFACTS).as_uri()).engine.dispose()

    def _follow_move(self) -> None:
        """Point the stored paths at this folder, if the project was moved, renamed or copied."""
        here = (self.root / ARTIFACTS).as_uri()
        with closing(sqlite3.connect(self.database)) as database, database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            query = "SELECT artifact_location FROM experiments WHERE name = ?"
            found = tables >= {*LOCATIONS} and database.execute(query, [EXPERIMENT]).fetchone()
            if not found or found[0] == here:
                return
            for table, columns in LOCATIONS.items():
                for column in columns:
                    update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    database.execute(update, [found[0], here])


def _sqlite_uri(file: Path) -> str:
    return f"sqlite:///{quote(file.as_posix(), safe='/:')}"


def existing_store() -> Store | None:
    project = enclosing_project()
    if os.environ.get("MLFLOW_TRACKING_URI"):
        return Store(project.root if project else Path.home() / ".cache" / "dwellings")
    return Store(project.root) if project and Store(project.root).database.exists() else None
