"""Times every command and the Python API on a small and a large input, with the peers beside.

python benchmarks/speed.py [LARGE_IMAGE --model UNET] [--resnet34 UNET] [--maskrcnn MODEL]
    [--peers PYTHON] [--project FOLDER]

`--resnet34` is a model of the paper recipe; the peers get the same weights. `--peers` is the
interpreter of another environment that has geodeep and geoai-py. `--project` is one that
`dvc repro` has finished; a copy of it is used.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from pyproj import CRS
from rasterio.windows import Window
from timing import OURS, fetch, megabytes, timed, timed_call, timed_server

import dwellings
from dwellings.geodata.layer import Layer, apply_affine
from dwellings.models.card import CARD, read_card
from dwellings.outputs.layers import write_layers
from dwellings.tracking.registry import CHAMPION, MODEL_ID, Registry
from dwellings.tracking.store import Store

PEERS = Path(__file__).absolute().with_name("peers.py")
DATES = ("before", "after", "later")
SHORT_TRAINING = "steps=20"  # benchmarks/training.py times the steps; this times the rest


def copies(image: Path, name: str, side: tuple[int, int], places: list[tuple[int, int]]) -> str:
    """A raster of `side` pixels that holds the image at each place, and nothing elsewhere."""
    with rasterio.open(image) as source:
        pixels = source.read(
            window=Window(0, 0, min(source.width, side[0]), min(source.height, side[1]))
        )
        profile = source.profile | {"width": side[0], "height": side[1], "tiled": True}
    with rasterio.open(name, "w", **profile, sparse_ok=True, bigtiff="yes") as raster:
        for column, row in places:
            raster.write(pixels, window=Window(column, row, *pixels.shape[:0:-1]))
    return name


def camp(count: int) -> list[str]:
    """An empty image, and three maps of `count` dwellings that differ by a tenth."""
    random, side = np.random.default_rng(0), int(np.ceil((count / 0.9) ** 0.5))
    corners = np.argwhere(np.ones((side, side))) * 12 + random.uniform(0, 4, (side**2, 2))
    roofs = shapely.box(*corners.T, *(corners + random.uniform(3, 7, corners.shape)).T)
    place, crs = rasterio.Affine(1, 0, 500_000, 0, -1, 900_000), CRS.from_epsg(32636)
    ground = Layer(
        np.array([apply_affine(shapely.box(-9, -9, side * 12 + 9, side * 12 + 9), place)]), crs
    )
    for shift, name in enumerate(DATES):
        chosen = apply_affine(
            random.permutation(roofs)[:count], place @ rasterio.Affine.translation(shift, 0)
        )
        write_layers(Path(f"{name}.gpkg"), {"dwellings": Layer(chosen, crs), "observed": ground})
    with rasterio.open(
        "camp.tif", "w", "GTiff", side * 12, side * 12, 3, crs, place, "uint8"
    ) as raster:
        raster.write(random.integers(60, 160, (3, side * 12, side * 12), np.uint8))
    return [f"{name}.gpkg" for name in DATES]


def predict(title: str, image: object, model: Path, repeats: int = 3, *options: str) -> None:
    words = [image, "-o", "map.gpkg", "--model", model, "--overwrite", *options]
    timed(f"predict, {title}", *OURS, "predict", *words, repeats=repeats)


def time_against_peers(image: Path, arguments: argparse.Namespace) -> None:
    predict("default U-Net", image, arguments.model)
    predict("default U-Net with flips", image, arguments.model, 1, "--flips")
    if arguments.resnet34:
        predict("ResNet-34 U-Net", image, arguments.resnet34)
    if arguments.resnet34 and arguments.peers:
        subprocess.run([sys.executable, PEERS, "export", arguments.resnet34], check=True)
        timed("GeoDeep, to a raster", arguments.peers, PEERS, "geodeep", image, repeats=3)
        # geoai fails on JPEG
        rasterio.shutil.copy(image, "deflate.tif", compress="deflate", tiled=True)
        timed("geoai, to a raster", arguments.peers, PEERS, "geoai", "deflate.tif")
    if arguments.maskrcnn:
        predict("Mask R-CNN", image, arguments.maskrcnn)
        plain = [sys.executable, PEERS, "detectron", image, arguments.maskrcnn]
        timed("Detectron2's plain loop, to masks", *plain, repeats=3)


def time_huge(image: Path, model: Path) -> None:
    with rasterio.open(image) as source:
        width, height = source.width, source.height
    places = [(x * width, y * height) for x, y in np.ndindex(5, 2)]
    predict("ten copies", copies(image, "ten.tif", (5 * width, 2 * height), places), model, 1)
    sparse = copies(image, "sparse.tif", (50_000, 50_000), [(20_480, 20_480)])
    predict("one copy in a sparse 50,000² raster", sparse, model, 1)


def time_scene(size: str, image: Path, model: Path) -> None:
    """The model's own map stands in for the scene's labels."""
    predict(size, image, model)
    timed_call(f"dwellings.predict(), {size}", dwellings.predict, image, model=model)
    with timed_server("serve", "--model", model) as address:
        timed_call(f"serve, one request, {size}", fetch, f"{address}/predict", image.read_bytes())
    timed("init", *OURS, "init", size)
    scene = "data/scene"
    commands = {
        "add": ["scene", "--image", image, "--obia", "../map.gpkg", "--labels-complete"],
        "plan": [],
        "audit": [scene, "--model", model, "-o", "audit.gpkg"],
        "suggest": [scene, "--model", model, "-o", "todo.gpkg"],
        "train": [scene, "--labels", "obia", "-o", "model", "--set", SHORT_TRAINING, "--trials", 0],
    }
    with chdir(size):
        for name, words in commands.items():
            timed(f"{name}, {size}", *OURS, name, *words)
        options = {"labels": "obia", "settings": [SHORT_TRAINING], "trials": 0}
        timed_call(f"dwellings.train(), {size}", dwellings.train, scene, "again", **options)


def time_analysis(count: int) -> None:
    before, after, later = camp(count)
    commands = {
        "evaluate": [before, after, "--image", "camp.tif"],
        "census": [after, "-o", f"census-{count}.gpkg"],
        "change": [before, after, "-o", f"change-{count}.gpkg"],
        "report": [after, "-o", f"{count}.html", "--before", before, "--image", "camp.tif"],
    }
    for name, words in commands.items():
        timed(f"{name}, {count:,} dwellings", *OURS, name, *words)
    series = [before, after, later, "-o", f"series-{count}.gpkg"]
    timed(f"change over three dates, {count:,} dwellings", *OURS, "change", *series)
    timed_call(f"dwellings.evaluate(), {count:,}", dwellings.evaluate, before, after, "camp.tif")


def time_project(project: Path, large_model: Path | None) -> None:
    """With nothing left to train, on a remote of its own."""
    with chdir(shutil.copytree(project, "project", ignore=shutil.ignore_patterns(".venv"))):
        os.environ.pop("MLFLOW_TRACKING_URI", None)  # never a team's registry
        remote = ["remote", "add", "--default", "--force", "timing", Path("../remote").absolute()]
        for words in ([*remote, "--local"], ["push", "--run-cache"]):
            subprocess.run([sys.executable, "-m", "dvc", *words, "--quiet"], check=True)
        timed("repro", *OURS, "repro")
        timed("results", *OURS, "results")
        timed("models", *OURS, "models")
        champion = Registry(Store(Path.cwd())).require(CHAMPION)
        models = [card.parent for card in sorted(Path("results/models").rglob(CARD))]
        others = [each for each in models if read_card(each).id != champion.tags[MODEL_ID]]
        for folder in [min(others, key=megabytes), *([large_model] if large_model else [])]:
            size = f"a model of {megabytes(folder):.0f} MB"
            timed(f"import, {size}", *OURS, "import", folder)
            timed(f"export, {size}", *OURS, "export", "challenger", "-o", "out", "--overwrite")
        timed("promote", *OURS, "promote", "--override", "to time it")
        timed("rollback", *OURS, "rollback")
        timed("retrain", *OURS, "retrain", "--base", "HEAD", "--branch", "b", "--summary", "a.md")
        with timed_server("ui"):
            pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    absolute = {"type": lambda text: Path(text).absolute()}
    parser.add_argument("image", nargs="?", **absolute)
    for option in ("--model", "--resnet34", "--maskrcnn", "--peers", "--project"):
        parser.add_argument(option, **absolute)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        timed("--help", *OURS, "--help", repeats=5)
        if arguments.image:
            time_against_peers(arguments.image, arguments)
            time_huge(arguments.image, arguments.model)
            small = Path(copies(arguments.image, "small.tif", (512, 512), [(0, 0)])).absolute()
            time_scene("512 px", small, arguments.model)
            time_scene("large", arguments.image, arguments.model)
        for count in (1000, 100_000):
            time_analysis(count)
        if arguments.project:
            time_project(arguments.project, arguments.resnet34)
