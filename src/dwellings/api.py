"""The operations behind the commands. Each imports what it needs, so that startup stays quick."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from dwellings.errors import DwellingsError

if TYPE_CHECKING:
    from dwellings.geodata.image import Image
    from dwellings.geodata.scene import Scene
    from dwellings.mapping.footprints import Footprints
    from dwellings.mapping.mapper import Model
    from dwellings.models.card import Card, Precision

File = str | PathLike[str]
Files = File | Sequence[File]
Choice = str | Sequence[str] | None  # a layer or classes; "aoi:NAME" is for the file of `aoi`
Bands = str | Sequence[int] | None


def train(
    scenes: Files,
    output: File,
    *,
    kind: str | None = None,
    labels: str = "manual",
    classes: str | None = None,
    recipe: Literal["default", "paper"] | None = None,
    minutes: float | None = None,
    base: File | None = None,
    settings: Sequence[str] = (),
    seed: int = 0,
    trials: int = 100,
    validation: float | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    devices: int | None = None,
    track: bool = True,
    layer: Choice = None,
    keep: Choice = None,
    overwrite: bool = False,
) -> "Card":
    """Train and tune one model on scene folders, or fine-tune `base`, and write its folder.

    `settings` change the recipe, as in "encoder=resnet34". In a project, MLflow gets a run.
    """
    from dwellings.outputs.destination import check_model_folder
    from dwellings.project.project import enclosing_project, ground_for, project_of
    from dwellings.training.single import choose_recipe, train_single, validation_share

    base_folder = open_model(base).folder if base else None
    chosen = choose_recipe(kind, recipe, settings, base_folder)
    opened = [open_scene(folder, labels, layer, keep, classes) for folder in _paths(scenes)]
    folders = [*_paths(scenes), *([base_folder] if base_folder else [])]
    check_model_folder(Path(output), folders, overwrite)
    ground = ground_for(opened, base_folder, validation_share(opened, labels, chosen, validation))
    if validation not in (None, ground.split.validation):
        raise DwellingsError(
            f"The split of the project, or of the base, holds out {ground.split.validation:g} "
            "for validation. Leave out --validation."
        )
    tracked, project = None, track and (project_of(opened[0]) or enclosing_project())
    fitting: dict[str, Any] = {"minutes": minutes, "device": device, "devices": devices}
    if project:
        from dwellings.tracking.single import TrackedTraining

        tracked = TrackedTraining(project, Path(output))
        fitting["watch"] = tracked.watch
    card = train_single(
        opened, ground, Path(output), chosen, labels, base_folder, seed, trials, **fitting
    )
    if tracked:
        tracked.complete(opened, ground)
    return card


def predict(
    images: Files,
    output: File | None = None,
    *,
    model: File = "champion",
    aoi: File | None = None,
    layer: Choice = None,
    keep: Choice = None,
    bands: Bands = None,
    pan: File | None = None,
    date: str | None = None,
    probability: File | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    precision: "Precision | None" = None,
    flips: bool = False,
    ray: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> "Footprints":
    """Map one scene: a raster, its tiles, or a scene folder. `model` is a folder or an alias."""
    from dwellings.geodata.choices import vector_files
    from dwellings.geodata.vectors import read_polygons
    from dwellings.mapping.footprints import LAYERS, map_footprints
    from dwellings.mapping.probability import check_probability_file
    from dwellings.outputs.layers import check_destination

    image = open_image(images, bands, pan, date)
    area = vector_files({"aoi": aoi}, ["aoi"], layer, keep).get("aoi")
    inputs = [*image.files, *_paths([file for file in (aoi, pan) if file])]
    if output:
        check_destination(Path(output), inputs, overwrite, "predict", LAYERS)
    if probability:
        check_probability_file(Path(probability), inputs, overwrite)
    footprints = map_footprints(
        open_model(model, device, precision, flips),
        image,
        aoi=area and read_polygons(area, image),
        probability=Path(probability) if probability else None,
        cluster=ray,
        progress=progress,
        # It is slow to load, and wanted to write.
        meanwhile=partial(import_module, "pyogrio") if output else None,
    )
    if output:
        footprints.write(Path(output))
    return footprints


def evaluate(
    predicted: File,
    reference: File,
    image: Files,
    *,
    aoi: File | None = None,
    bands: Bands = None,
    layer: Choice = None,
    keep: Choice = None,
    classes: str | None = None,
    min_iou: float = 0.5,
) -> dict[str, float]:
    """Every metric of one polygon file against another, on the ground that the image shows."""
    from dwellings.geodata.choices import vector_files
    from dwellings.scoring.classes import class_scores
    from dwellings.scoring.evaluate import compare_files
    from dwellings.scoring.metrics import scores

    paths = {"predicted": predicted, "reference": reference, "aoi": aoi}
    files = vector_files(paths, ["reference"], layer, keep)
    opened = open_image(image, bands)
    comparison = compare_files(image=opened, min_iou=min_iou, classes=classes, **files)
    return scores(comparison.tallies) | class_scores(comparison)


def open_scene(
    folder: Path, labels: str, layer: Choice = None, keep: Choice = None, classes: str | None = None
) -> "Scene":
    from dwellings.geodata.choices import choices
    from dwellings.geodata.scene import Scene

    roles = (labels.lower(), f"{labels.lower()}-aoi", "aoi", "test-area")
    return Scene(folder).choose(choices(roles, roles[:1], layer, keep), classes)


def open_image(
    images: Files, bands: Bands = None, pan: File | None = None, date: str | None = None
) -> "Image":
    from dwellings.geodata.scene import image_at

    return image_at(_paths(images), bands, Path(pan) if pan else None, date)


def open_model(
    model: File, device: str = "auto", precision: "Precision | None" = None, flips: bool = False
) -> "Model":
    """From a folder or, failing that, from the registry by alias or version number."""
    from dwellings.mapping.mapper import Model

    folder = Path(model)
    if folder.exists() or len(folder.parts) > 1:
        return Model(folder, device, precision, flips=flips)
    from dwellings.tracking.registry import Registry
    from dwellings.tracking.store import existing_store

    store = existing_store()
    if store is None:
        raise DwellingsError(
            f"There is no model folder '{model}', and no registry to look it up in. "
            "Pass --model FOLDER, or run this in a project after dvc repro."
        )
    registry = Registry(store)
    version = registry.require(str(model))
    return Model(registry.folder(version), device, precision, str(version.version), flips)


def _paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else [Path(file) for file in files]
