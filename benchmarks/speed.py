"""Times every command and the Python API on a small and a large input, with the peers beside.

python benchmarks/speed.py LARGE_IMAGE --model UNET [--resnet34 UNET]
    [--maskrcnn MODEL] [--peers PYTHON]

`--resnet34` is a model of the paper recipe; the peers get the same weights. `--peers` is the
interpreter of another environment that has geodeep and geoai-py.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from pyproj import CRS
from rasterio.windows import Window

import dwellings
from dwellings.geodata.layer import Layer, apply_affine
from dwellings.geodata.output import write_layers

OURS = [sys.executable, "-m", "dwellings"]
HERE = Path(__file__).parent
# A child's peak memory starts from its parent's, so a small process in between takes the measure.
MEASURE = (
    "import resource, subprocess, sys, time; started = time.monotonic();"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(title: str, *command: object, repeats: int = 1) -> None:
    """Whole-process seconds, the median of the repeats, and peak memory."""
    results = []
    for _ in range(repeats):
        done = subprocess.run(
            [sys.executable, "-c", MEASURE, *map(str, command)], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{title} failed:\n{done.stderr}")
        results.append([float(word) for word in done.stdout.split()])
    seconds, peak_kb = np.median(results, axis=0)
    print(f"{title:<52} {seconds:7.2f} s {peak_kb / 1e6:6.2f} GB", flush=True)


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
    """An empty image, and two maps of `count` dwellings that differ by a tenth."""
    random, side = np.random.default_rng(0), int(np.ceil((count / 0.9) ** 0.5))
    corners = np.argwhere(np.ones((side, side))) * 12 + random.uniform(0, 4, (side**2, 2))
    roofs = shapely.box(*corners.T, *(corners + random.uniform(3, 7, corners.shape)).T)
    place, crs = rasterio.Affine(1, 0, 500_000, 0, -1, 900_000), CRS.from_epsg(32636)
    ground = Layer(
        np.array([apply_affine(shapely.box(-9, -9, side * 12 + 9, side * 12 + 9), place)]), crs
    )
    for shift, name in enumerate(("before", "after")):
        chosen = apply_affine(
            random.permutation(roofs)[:count], place @ rasterio.Affine.translation(shift, 0)
        )
        write_layers(Path(f"{name}.gpkg"), {"dwellings": Layer(chosen, crs), "observed": ground})
    with rasterio.open(
        "camp.tif", "w", "GTiff", side * 12, side * 12, 3, crs, place, "uint8"
    ) as raster:
        raster.write(random.integers(60, 160, (3, side * 12, side * 12), np.uint8))
    return ["before.gpkg", "after.gpkg"]


def time_mapping(image: Path, arguments: argparse.Namespace) -> None:
    def predict(title: str, source: object, model: Path, repeats: int = 1) -> None:
        timed(
            title,
            *OURS,
            "predict",
            source,
            "-o",
            "map.gpkg",
            "--model",
            model,
            "--overwrite",
            repeats=repeats,
        )

    with rasterio.open(image) as source:
        width, height = source.width, source.height
    small, megapixels = copies(image, "small.tif", (512, 512), [(0, 0)]), width * height / 1e6
    predict("predict, 512 px", small, arguments.model, 5)
    predict(f"predict, {megapixels:.1f} Mpx", image, arguments.model, 3)
    tenfold = copies(
        image,
        "tenfold.tif",
        (5 * width, 2 * height),
        [(x * width, y * height) for x, y in np.ndindex(5, 2)],
    )
    predict(f"predict, {10 * megapixels:.0f} Mpx", tenfold, arguments.model)
    predict(
        "predict, the same image in a sparse 50,000² raster",
        copies(image, "sparse.tif", (50_000, 50_000), [(20_480, 20_480)]),
        arguments.model,
    )
    for title, source in (("512 px", small), (f"{megapixels:.1f} Mpx", image)):
        started = time.monotonic()
        dwellings.predict(source, model=arguments.model)
        print(f"{f'dwellings.predict(), {title}':<52} {time.monotonic() - started:7.2f} s")
    if arguments.resnet34:
        predict(f"predict, ResNet-34 U-Net, {megapixels:.1f} Mpx", image, arguments.resnet34, 3)
    if arguments.resnet34 and arguments.peers:
        subprocess.run(
            [sys.executable, HERE / "peers.py", "export", arguments.resnet34], check=True
        )
        rasterio.shutil.copy(
            image, "deflate.tif", compress="deflate", tiled=True
        )  # geoai fails on JPEG
        timed("GeoDeep, to a raster", arguments.peers, HERE / "peers.py", "geodeep", image)
        timed("geoai, to a raster", arguments.peers, HERE / "peers.py", "geoai", "deflate.tif")
    if arguments.maskrcnn:
        predict(f"predict, Mask R-CNN, {megapixels:.1f} Mpx", image, arguments.maskrcnn)
        timed(
            "Detectron2's plain loop, to masks",
            sys.executable,
            HERE / "peers.py",
            "detectron",
            image,
            arguments.maskrcnn,
        )


def time_analysis() -> None:
    for count in (1000, 100_000):
        before, after = camp(count)
        commands = {
            "evaluate": [before, after, "--image", "camp.tif"],
            "census": [after, "-o", "census.gpkg", "--overwrite"],
            "change": [before, after, "-o", "change.gpkg", "--overwrite"],
            "report": [
                after,
                "-o",
                "report.html",
                "--before",
                before,
                "--image",
                "camp.tif",
                "--overwrite",
            ],
        }
        for name, words in commands.items():
            timed(f"{name}, {count:,} dwellings", *OURS, name, *words)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    absolute = {"type": lambda text: Path(text).absolute()}
    parser.add_argument("image", nargs="?", **absolute)
    for option in ("--model", "--resnet34", "--maskrcnn", "--peers", "--keep"):
        parser.add_argument(option, **absolute)
    arguments = parser.parse_args()
    HERE = HERE.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(arguments.keep or scratch)
        timed("--help", *OURS, "--help", repeats=5)
        if arguments.image:
            time_mapping(arguments.image, arguments)
        time_analysis()
