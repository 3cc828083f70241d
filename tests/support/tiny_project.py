"""A tiny project, and the real programs around it."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import toy

from dwellings.tracking.store import Store

PARAMS = """\
seed: 0
split: {block_m: 32, validation: 0.25, test: 0.2}
gao: {targets: [north-dry], finetune_pcts: [30]}
gella: {sites: [], starts: [scratch]}
unet:
  start: scratch
  decoder: [16, 16]
  pixel_size_m: 0.5
  patch_px: 64
  steps: 100
  finetune_steps: 10
maskrcnn: {channels: 32, pixel_size_m: 0.5, patch_px: 64, steps: 40, finetune_steps: 3}
tune: {trials: 3, check_precision: false}
"""
MANUAL, OBIA = "unet_manual_OCOS_north_dry", "unet_obia_OCOS_north_dry"
GUARD = Path(__file__).with_name("guard")


def run(folder, *command, fails=False, env=None):
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | (env or {}),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert bool(done.returncode) == fails, done.stdout
    return done.stdout


def python_path(first):
    return os.pathsep.join(filter(None, [str(first), os.environ.get("PYTHONPATH")]))


def guarded(log):
    """An environment in which Python records and blocks every connection off loopback.

    It also undoes what would hide a report: the package's own switches, and the marks of a test
    or CI run, on seeing which libraries keep quiet.
    """
    from dwellings.privacy import SILENCE

    quieting = [name for name in SILENCE if name != "MLFLOW_MODEL_CATALOG_URI"]
    return {
        "PYTHONPATH": python_path(GUARD),
        "GUARD_LOG": str(log),
        "GUARD_UNSET": " ".join(quieting),
    }


def stages_run(output):
    return re.findall(r"Running stage '(.+)':", output)


def commit(folder, message):
    run(folder, "git", "add", "--all")
    run(folder, "git", "commit", "--quiet", "--message", message)


def start_project(root, env=None):
    """One site with both label sets, added as a user would."""
    delivered = toy.write_scene(root / "delivered", size_px=448)
    project = root / "project"
    run(root, "dwellings", "init", project, env=env)
    (project / "params.yaml").write_text(PARAMS)
    files = [("--image", "image.tif"), ("--manual", "manual.geojson"), ("--obia", "obia.geojson")]
    options = [word for option, name in files for word in (option, delivered / name)]
    run(
        project,
        "dwellings",
        "add",
        "North",
        *options,
        "--season",
        "Dry",
        "--date",
        "2020-01-05",
        env=env,
    )
    return project


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(folder, *command, env=None):
    """Runs a server on loopback, and gives its address once /health answers."""
    port = free_port()
    process = subprocess.Popen(
        [*map(str, command), "--port", str(port)],
        cwd=folder,
        env=os.environ | (env or {}),
        start_new_session=True,
    )
    try:
        address = f"http://127.0.0.1:{port}"
        for _ in range(600):
            assert process.poll() is None
            try:
                urllib.request.urlopen(f"{address}/health").close()
                break
            except OSError:
                time.sleep(0.1)
        yield address
    finally:
        os.killpg(process.pid, 9)
        process.wait()


def mlflow_runs(project):
    """Those of the current study, by their names in the report."""
    return {each.data.tags["cell"]: each for each in Store(project).runs({"current": "true"})}


def weakened(model, folder):
    """A copy that finds few roofs."""
    card = json.loads((shutil.copytree(model, folder) / "card.json").read_text())
    card["thresholds"] |= {"mask": 0.9, "confidence": 0.995}
    (folder / "card.json").write_text(json.dumps(card))
    return folder


def cli_count(cli, alias):
    return int(cli("predict", "data/north", "-o", f"{alias}.gpkg", "--model", alias).split()[2])


def pyfunc_count(project, alias):
    script = (
        "import json, pathlib, dwellings, mlflow, pandas\n"
        f"model = mlflow.pyfunc.load_model('models:/dwellings@{alias}')\n"
        "upload = pathlib.Path('data/north/image.tif').read_bytes()\n"
        "answer = model.predict(pandas.DataFrame({'geotiff': [upload]}))\n"
        "print(len(json.loads(answer['geojson'][0])['features']))"
    )
    env = {
        "MLFLOW_TRACKING_URI": Store(project).uri,
        "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
    }
    return int(run(project, sys.executable, "-c", script, env=env).split()[-1])
