"""Times inputs whose extent is large and whose work is small, each beside a compact one.

python benchmarks/scale.py SITES --model UNET [--only CASE...]

To time another commit, put its `src` on PYTHONPATH. Every large image is made of copies.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import rasterio.features
import shapely
from rasterio.windows import Window
from timing import OURS, megabytes, timed

LIMIT_S = 90
UTM = {"crs": "EPSG:32645", "transform": rasterio.Affine(0.3, 0, 300_000, 0, -0.3, 3_000_000)}


def write_image(name: str, pixels: np.ndarray, left_px: int = 0, top_px: int = 0) -> str:
    place = UTM | {"transform": UTM["transform"] @ rasterio.Affine.translation(left_px, top_px)}
    shape = {"width": pixels.shape[2], "height": pixels.shape[1], "count": 3, "dtype": "uint8"}
    with rasterio.open(name, "w", tiled=True, compress="jpeg", **shape, **place) as raster:
        raster.write(pixels)
    return name


def write_shapes(name: str, pixel_shapes: np.ndarray) -> str:
    shapes = shapely.transform(pixel_shapes, lambda *xy: UTM["transform"] @ xy, interleaved=False)
    pyogrio.raw.write(name, shapely.to_wkb(shapes), [], [], geometry_type="Polygon", crs=UTM["crs"])
    return name


def town(sites: Path, height: int, width: int) -> np.ndarray:
    with rasterio.open(sites / "large" / "banepa.tif") as raster:
        pixels = raster.read([1, 2, 3])[:, :height, :width]
    lacking = [(0, 0), (0, height - pixels.shape[1]), (0, width - pixels.shape[2])]
    return np.pad(pixels, lacking, "symmetric")


def predict(title: str, model: Path, *words: object) -> None:
    options = ["-o", "map.gpkg", "--model", model, "--overwrite"]
    timed(f"predict, {title}", *OURS, "predict", *words, *options, limit_s=LIMIT_S)


def far_tiles(sites: Path, model: Path) -> None:
    pixels = town(sites, 1024, 1024)
    for title, offset in (("side by side", (1024, 0)), ("150 km apart", (353_280, 353_280))):
        tiles = [write_image("a.tif", pixels), write_image("b.tif", pixels, *offset)]
        predict(f"two tiles {title}", model, *tiles)
        census = ["map.gpkg", "-o", "census.gpkg", "--overwrite"]
        timed(f"census, two tiles {title}", *OURS, "census", *census, limit_s=LIMIT_S)
        predict(f"--probability, two tiles {title}", model, *tiles, "--probability", "p.tif")


def diagonal(sites: Path, model: Path) -> None:
    """Areas of one size: a square, and a strip 10 m wide from corner to corner."""
    side = 8192
    image = write_image("town.tif", town(sites, side, side))
    strip = shapely.LineString([(0, 0), (side, side)]).buffer(17, cap_style="flat")
    square = shapely.box(2000, 2000, *(2000 + strip.area**0.5,) * 2)
    for title, area in (("square", square), ("diagonal", strip)):
        aoi = write_shapes(f"{title}.gpkg", np.array([area]))
        predict(f"a {title} AOI", model, image, "--aoi", aoi)
        timed(f"census, a {title} AOI", *OURS, "census", "map.gpkg", "-o", f"census-{title}.gpkg")


def audit(sites: Path, model: Path) -> None:
    options = ["--labels", "manual", "--model", model, "-o", "audit.gpkg", "--overwrite"]
    timed("audit, Accra", *OURS, "audit", sites / "more" / "accra", *options)
    for vertices in (200, 200_000):
        scene = Path(f"scene-{vertices}")
        scene.mkdir()
        write_image(f"{scene}/image.tif", town(sites, 1024, 1024))
        turn = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
        radii = np.random.default_rng(0).uniform(99.9, 100, vertices)
        traced = shapely.Polygon(300 + radii[:, None] * np.c_[np.cos(turn), np.sin(turn)])
        labels = np.append(roof_grid(100, 30, (600, 600)), traced)
        write_shapes(f"{scene}/manual.gpkg", labels)
        title = f"audit, a label of {vertices:,} vertices"
        timed(title, *OURS, "audit", scene, *options, limit_s=LIMIT_S)


def roof_grid(count: int, apart_px: float, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
    random, side = np.random.default_rng(0), int(np.ceil(count**0.5))
    corners = np.argwhere(np.ones((side, side)))[:count] * apart_px + corner
    corners = corners + random.uniform(0, 0.2 * apart_px, corners.shape)
    return shapely.box(
        *corners.T, *(corners + random.uniform(0.3, 0.7, corners.shape) * apart_px).T
    )


def sparse_mask(sites: Path, model: Path) -> None:
    """Of 2,000 Mpx, with roofs in one corner."""
    image, roofs = write_image("town.tif", town(sites, 1024, 1024)), roof_grid(900, 32)
    found = write_shapes("found.gpkg", roofs)
    shape = {"width": 44_800, "height": 44_800, "count": 1, "dtype": "uint8", "compress": "deflate"}
    for nodata in (None, 255):
        with rasterio.open(
            "mask.tif", "w", tiled=True, sparse_ok=True, nodata=nodata, **shape, **UTM
        ) as mask:
            values = rasterio.features.rasterize(roofs, (1024, 1024), dtype="uint8")
            mask.write(values, 1, window=Window(0, 0, 1024, 1024))
        title = f"evaluate, a sparse 2,000 Mpx mask, nodata {nodata}"
        timed(title, *OURS, "evaluate", found, "mask.tif", "--image", image, limit_s=LIMIT_S)


def one_label(sites: Path, model: Path) -> None:
    """105 Mpx with 53,000 labels, of which one is then moved."""
    side = 10_240
    image, roofs = write_image("town.tif", town(sites, side, side)), roof_grid(53_000, side / 231)
    subprocess.run([*OURS, "init", "project"], check=True, stdout=subprocess.DEVNULL)
    labels = write_shapes("manual.gpkg", roofs)
    with chdir("project"):
        add = ["camp", "--image", f"../{image}", "--manual", f"../{labels}", "--labels-complete"]
        subprocess.run([*OURS, "add", *add], check=True, stdout=subprocess.DEVNULL)
        repro = [sys.executable, "-m", "dvc", "repro", "prepare"]
        timed("dvc repro prepare, at first", *repro)
        before = megabytes(".dvc/cache")
        stored = Path("data/camp/manual.geojson")
        content = json.loads(stored.read_bytes())
        ring = np.array(content["features"][100]["geometry"]["coordinates"][0])
        content["features"][100]["geometry"]["coordinates"] = [(ring + ring.std(axis=0)).tolist()]
        stored.write_text(json.dumps(content))
        timed("dvc repro prepare, with one label moved", *repro)
        print(f"DVC's cache grew by {megabytes('.dvc/cache') - before:.0f} MB.")


def short_training(sites: Path, model: Path) -> None:
    scene = sites / "train" / "banepa-west"
    for title, trials in (("and no trials", ["--trials", 0]), ("and tuning", [])):
        options = ["-o", f"model {title}", "--set", "steps=20", *trials]
        timed(f"train, 20 steps {title}", *OURS, "train", scene, *options, limit_s=LIMIT_S)


CASES = [far_tiles, diagonal, audit, sparse_mask, one_label, short_training]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=[case.__name__ for case in CASES])
    arguments = parser.parse_args()
    inputs = arguments.sites.absolute(), arguments.model.absolute()
    for case in CASES:
        if case.__name__ in (arguments.only or [case.__name__]):
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                case(*inputs)
