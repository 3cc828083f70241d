"""Leaves each place out of training in turn, then fine-tunes on 50 of its dwellings.

python benchmarks/transfer.py SITES [--minutes N]

A scene's place is its name up to the first hyphen. The 50 come from the place's training
scenes, in the cells that the model doubts most. Scores are on its test scenes.
"""

import argparse
import tempfile
from pathlib import Path

from accuracy import score

import dwellings
from dwellings.card import read_card
from dwellings.geodata.ground import Ground, Split
from dwellings.geodata.scene import Scene
from dwellings.mapping.mapper import Model
from dwellings.study.suggest import suggested_source
from dwellings.training.fit import fit_job
from dwellings.training.prepare import Preparer

DWELLINGS = 50


def finetune(base: Path, scene: Scene, output: Path) -> int:
    ground = Ground(Split(test=0), [scene])
    available = len(scene.labels("manual")) * (1 - ground.split.validation)
    source = suggested_source(Model(base), scene, ground, "manual", 100 * DWELLINGS / available)
    preparer = Preparer([scene], ground, 0, output.with_name("arrays"))
    job = preparer.job("fine-tune", read_card(base).recipe, [source])
    fit_job(job, preparer.folder, output, output.with_name("checkpoints"), base=base)
    return job.lessons[0].training_dwellings


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", type=Path)
    parser.add_argument("--minutes", type=float, default=2)
    arguments = parser.parse_args()
    training = sorted(arguments.sites.glob("train/*/"))
    for place in sorted({folder.name.partition("-")[0] for folder in training}):
        own = [folder for folder in training if folder.name.startswith(place)]
        tests = sorted(arguments.sites.glob(f"test/{place}*/"))
        with tempfile.TemporaryDirectory() as scratch:
            base, tuned = Path(scratch, "base"), Path(scratch, "tuned")
            dwellings.train(
                [folder for folder in training if folder not in own],
                base,
                minutes=arguments.minutes,
                trials=30,
            )
            print(f"Without {place}:", flush=True)
            score(base, tests)
            print(
                f"After fine-tuning on {finetune(base, Scene(own[-1]), tuned)} of its dwellings:",
                flush=True,
            )
            score(tuned, tests)
