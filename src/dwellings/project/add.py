"""`dwellings add`: checks a scene, and only then puts it in the project."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import rasterio.shutil

from dwellings.errors import DwellingsError
from dwellings.files import atomic, check_output
from dwellings.geodata.completeness import check_labels_cover_image
from dwellings.geodata.description import Description, LabelChoice, slug
from dwellings.geodata.ground import Ground
from dwellings.geodata.image import Image
from dwellings.geodata.output import write_layers
from dwellings.geodata.scene import Scene
from dwellings.geodata.vectors import read_polygons
from dwellings.project.tools import dvc
from dwellings.reports.quicklook import describe_scene, quick_look
from dwellings.settings import write_yaml
from dwellings.study.project import Project
from dwellings.study.stage_list import check_files_present, write_stage_list


@dataclass(frozen=True)
class Delivery:
    images: Sequence[Path]
    pan: Path | None
    labels: Mapping[str, Path]  # by label set
    areas: Mapping[str, Path]  # by their name in a scene: aoi, manual-aoi, test-area
    choices: Mapping[str, LabelChoice]  # by label set
    about: Description


def add_scene(project: Project, name: str, delivery: Delivery, overwrite: bool) -> str:
    """Returns what was understood, for the user to read."""
    if not any(character.isalnum() for character in name):
        raise DwellingsError("The scene's name needs a letter or a digit.")
    folder, about = project.data / slug(name), delivery.about
    split = project.params.split
    check_files_present(project)
    check_output(
        folder, [*delivery.images, *delivery.labels.values(), *delivery.areas.values()], overwrite
    )
    image = Image(delivery.images, about.bands, delivery.pan)
    image.check_sharp_enough()

    # Drafted outside data/, so that DVC never sees a scene that failed its checks.
    with atomic(project.root / "work" / "incoming") as incoming:
        draft = incoming / folder.name
        draft.mkdir(parents=True)
        notes = {label_set: Counter[str]() for label_set in delivery.labels}
        for part, file in {**delivery.labels, **delivery.areas}.items():
            choice = delivery.choices.get(part, LabelChoice())
            layer = read_polygons(file, image, **choice.model_dump(), notes=notes.get(part))
            write_layers(draft / f"{part}.geojson", {part: layer})
        _copy_image(image, delivery.pan, draft)
        described = about.model_dump(mode="json", exclude_defaults=True)
        write_yaml(draft / "scene.yaml", {"site": folder.name} | described)

        scene = Scene(draft)
        for label_set in delivery.labels:
            check_labels_cover_image(scene, label_set)
        others = [Scene(other) for other in project.data.glob("[!.]*/") if other != folder]
        ground = Ground(split, [scene, *others])
        summary = describe_scene(scene, ground, notes)
        picture = project.root / "maps" / f"{folder.name}-quicklook.jpg"
        with atomic(picture) as picture_draft:
            picture_draft.write_bytes(quick_look(scene, ground))
        with atomic(folder) as final:
            draft.rename(final)
    plan = write_stage_list(Project(project.root))
    dvc(project, "add", "--quiet", "data")
    return "\n".join(
        [
            summary,
            f"Look at {picture} before you train.",
            f"The study now has {len(plan.runs)} runs. Next: dvc repro",
            *plan.left_out,
        ]
    )


def _copy_image(image: Image, pan: Path | None, folder: Path) -> None:
    if len(image.tiles) == 1:
        _copy_raster(image.tiles[0].path, folder / "image")
    else:
        (folder / "image").mkdir()
        for number, tile in enumerate(image.tiles):
            _copy_raster(tile.path, folder / "image" / f"tile-{number:05}")
    if pan:
        _copy_raster(pan, folder / "pan")


def _copy_raster(source: Path, stem: Path) -> None:
    """One whole file is copied as it is. A VRT or a file with sidecars becomes one GeoTIFF."""
    with rasterio.open(source) as raster:
        if len(raster.files) == 1 and raster.driver in ("GTiff", "JP2OpenJPEG"):
            shutil.copyfile(
                source, stem.with_suffix(".tif" if raster.driver == "GTiff" else ".jp2")
            )
        else:
            options = {
                "tiled": True,
                "compress": "deflate",
                "sparse_ok": True,
                "bigtiff": "if_safer",
            }
            rasterio.shutil.copy(raster, stem.with_suffix(".tif"), driver="GTiff", **options)
