"""Trains on SITES/train/*, then maps and scores SITES/test/*, by the commands that users run.

python benchmarks/accuracy.py SITES -o MODEL [--flips] [options of `dwellings train`]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def dwellings(*arguments: object) -> str:
    command = [sys.executable, "-m", "dwellings", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def score(model: Path, scenes: list[Path], *options: str) -> None:
    total = dict.fromkeys(
        ("shared", "union", "true_objects", "objects", "miscounted", "reference"), 0.0
    )
    for scene in scenes:
        with tempfile.TemporaryDirectory() as scratch:
            mapped, labels = Path(scratch, "map.gpkg"), next(scene.glob("manual.*"))
            aoi = [word for file in scene.glob("aoi.*") for word in ("--aoi", file)]
            dwellings("predict", scene, "-o", mapped, "--model", model, *options)
            each = json.loads(
                dwellings("evaluate", mapped, labels, "--image", scene, *aoi, "--json")
            )
        shared = each["recall"] * each["reference_m2"]
        total["shared"] += shared
        total["union"] += each["reference_m2"] + each["predicted_m2"] - shared
        total["true_objects"] += each["true_objects"]
        total["objects"] += each["predicted"] + each["reference"]
        total["miscounted"] += abs(each["predicted"] - each["reference"])
        total["reference"] += each["reference"]
        print(
            f"{scene.name}: IoU {each['iou']:.3f}, object F1 {each['object_f1']:.3f}, "
            f"found {each['predicted']} of {each['reference']}"
        )
    print(
        f"pooled: IoU {total['shared'] / total['union']:.3f}, "
        f"object F1 {2 * total['true_objects'] / total['objects']:.3f}, "
        f"count error {total['miscounted'] / total['reference']:.1%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sites", type=Path)
    parser.add_argument(
        "-o", "--model", type=Path, required=True, help="Only scored, if it exists."
    )
    parser.add_argument("--flips", action="store_true")
    arguments, training = parser.parse_known_args()
    if not arguments.model.exists():
        started = time.monotonic()
        scenes = sorted(arguments.sites.glob("train/*/"))
        print(dwellings("train", *scenes, "-o", arguments.model, *training), end="")
        print(f"The whole command took {time.monotonic() - started:.0f} s.")
    options = ["--flips"] if arguments.flips else []
    score(arguments.model, sorted(arguments.sites.glob("test/*/")), *options)
