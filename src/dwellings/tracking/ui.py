"""Starts MLflow's own UI on the project's store."""

import http.client
import os
import socket
import sys
import time
import webbrowser
from contextlib import closing, suppress
from urllib.parse import urlsplit

import psutil

from dwellings.errors import DwellingsError
from dwellings.models.card import CARD, CHECKSUMS, read_card
from dwellings.project.project import Project
from dwellings.study.results import RESULTS, ScoredRun, read_results
from dwellings.tracking.runs import log_study
from dwellings.tracking.store import Store
from dwellings.tracking.views import runs_page, save_view

HOST = "127.0.0.1"
# No workers for language models, and none of MLflow's own deprecations
QUIET = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"}


def start_ui(project: Project, port: int, browser: bool) -> None:
    store = Store(project.root)
    is_remote = store.uri.startswith("http")
    if not is_remote:
        _check_free(port)
    with store.session():
        page = runs_page(store)
        save_view(store)
        if _has_whole_study(project):
            # To look at a team's runs must not change which study is the team's.
            log_study(store, project, read_results(project), is_current=not is_remote)
    if is_remote:
        address = urlsplit(store.uri)
        _show(f"{address.scheme}://{store.place}{address.path.rstrip('/')}/{page}", browser)
        return
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store.uri]
    command += [f"--host={HOST}", f"--port={port}", "--workers=1", "--no-serve-artifacts"]
    command += ["--uvicorn-opts=--log-level warning"]
    server = psutil.Popen(command, env=os.environ | QUIET)
    try:
        while not _answers(port):
            if server.poll() is not None:
                raise DwellingsError("MLflow's server did not start; its message is above.")
            time.sleep(0.1)
        _show(f"http://{HOST}:{port}/{page}", browser)
        server.wait()
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (*server.children(recursive=True), server):
                process.terminate()


def _has_whole_study(project: Project) -> bool:
    """Not while `dvc repro` replaces the models that the results describe."""

    def is_scored(run: ScoredRun) -> bool:
        folder = project.models / run.model
        if not (folder / CARD).exists():
            return False
        if run.model_id:
            return run.model_id == read_card(folder).id
        return not (folder / CHECKSUMS).exists()  # both are of release 0.2

    is_there = (project.evaluation / RESULTS).exists()
    return is_there and all(map(is_scored, read_results(project).runs))


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise DwellingsError(f"Port {port} is taken. Choose another with --port.") from error


def _answers(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection(HOST, port, 5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def _show(address: str, browser: bool) -> None:
    print(f"Open {address}", flush=True)
    if browser:
        webbrowser.open(address)
