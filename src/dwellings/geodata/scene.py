"""A scene folder: an image, label sets, the ground they cover, and a description."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import shapely

from dwellings.errors import DwellingsError
from dwellings.geodata.description import Description, LabelChoice, slug
from dwellings.geodata.features import VECTOR_SUFFIXES, layer_names
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer, polygonal
from dwellings.geodata.masks import is_mask, read_mask
from dwellings.geodata.raster import RASTER_SUFFIXES
from dwellings.geodata.vectors import CLASS, VectorFile, log_notes, read_classes, read_polygons
from dwellings.storage.files import hash_files, hash_value
from dwellings.storage.settings import read_settings, validate

NOT_LABELS = ("image", "pan", "aoi", "test-area")
STUDIED_SETS = ("manual", "obia", "corrected")
AOI_LAYER, DONE = "aoi", "done"
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj")


class Scene:
    def __init__(self, folder: Path):
        if not folder.is_dir():
            raise DwellingsError(f"{folder} is not a scene folder.")
        self.folder = folder
        self.name = folder.resolve().name
        self.parts = find_parts(folder)
        if "image" not in self.parts:
            raise DwellingsError(f"{folder} is not a scene folder: it has no image.tif or image/.")
        described = description_file(folder)
        self.about = read_settings(described, Description) if described else Description()
        self.site = self.about.site or slug(self.name)
        self._labels: dict[str, Layer] = {}
        self._labelled: dict[str, shapely.MultiPolygon] = {}

    @property
    def label_sets(self) -> list[str]:
        return [name for name in self.parts if name not in NOT_LABELS and not name.endswith("-aoi")]

    @cached_property
    def image(self) -> Image:
        path, about = self.parts["image"], self.about
        name = f"{self.name}/{path.name}"
        return Image([path], about.bands, self.parts.get("pan"), about.date, name)

    def labels(self, label_set: str) -> Layer:
        """In the image's CRS. What was repaired or left out is logged."""
        if label_set not in self.label_sets:
            raise DwellingsError(
                f"{self.folder} has no '{label_set}' labels. "
                f"It has: {', '.join(self.label_sets) or 'none'}."
            )
        if label_set not in self._labels:
            notes, file = Counter[str](), self.file(label_set)
            column = self.about.classes
            found = read_polygons(
                file, self.image, columns=[column] if column else (), are_roofs=True, notes=notes
            )
            # Quick labels seldom have the classes that the careful ones of their scene have.
            if column and (column in found.fields or label_set == "manual"):
                found = found.with_fields(**{CLASS: read_classes(found, column, file)})
            self._labels[label_set] = found
            log_notes(file.path, notes)
        return self._labels[label_set]

    def file(self, part: str) -> VectorFile:
        return VectorFile(
            self.parts[part], **self.about.labels.get(part, LabelChoice()).model_dump()
        )

    def choose(self, choices: Mapping[str, LabelChoice], classes: str | None = None) -> "Scene":
        """What to read of its parts, in place of what `scene.yaml` says."""
        chosen = {part: choice for part, choice in choices.items() if choice != LabelChoice()}
        self.about = self.about.model_copy(
            update={"labels": self.about.labels | chosen, "classes": classes or self.about.classes}
        )
        return self

    def aoi_file(self, label_set: str) -> VectorFile | None:
        """A GeoPackage of labels can carry its own, as the layer `aoi`."""
        labels = self.parts[label_set]
        if labels.suffix.lower() == ".gpkg" and AOI_LAYER in layer_names(labels):
            return VectorFile(labels, AOI_LAYER)
        parts = [part for part in (f"{label_set}-aoi", "aoi") if part in self.parts]
        return self.file(parts[0]) if parts else None

    def labelled_area(self, label_set: str) -> shapely.MultiPolygon:
        """Observed ground on which the set is complete, in the image's CRS."""
        if label_set not in self._labelled:
            self.labels(label_set)
            area, path = self.image.observed, self.parts[label_set]
            if is_mask(path):
                area = polygonal(area & read_mask(path).labelled.to(self.image.crs).union())
            if file := self.aoi_file(label_set):
                area = polygonal(self._done(file).union() & area)
            self._labelled[label_set] = area
        return self._labelled[label_set]

    def _done(self, aoi: VectorFile) -> Layer:
        """Suggested cells hold the model's own outlines until they are corrected."""
        areas = read_polygons(aoi, self.image, columns=[DONE])
        done = areas[areas.fields[DONE] == 1] if DONE in areas.fields else areas
        if not len(done):
            raise DwellingsError(f"{aoi}: tick '{DONE}' for each cell that you have corrected.")
        return done

    def test_area(self) -> Layer | None:
        is_drawn = "test-area" in self.parts
        return read_polygons(self.file("test-area"), self.image) if is_drawn else None

    @cached_property
    def image_hash(self) -> str:
        pan = [self.parts["pan"]] if "pan" in self.parts else []
        return hash_value([hash_files([*self.image.files, *pan]), self.about.bands])

    def labels_hash(self, label_set: str) -> str:
        aoi = self.aoi_file(label_set)
        files = [self.parts[label_set], *([aoi.path] if aoi else [])]
        files += [
            part
            for path in files
            for part in sorted(self.folder.iterdir())
            if part.stem == path.stem and part.suffix.lower() in SHAPEFILE_PARTS
        ]
        choice = self.about.labels.get(label_set, LabelChoice())
        classes = [self.about.classes] if self.about.classes else []
        within = aoi[1:] if aoi and aoi.path != files[0] and any(aoi[1:]) else ()
        return hash_value([hash_files(files), choice.layer, choice.keep, *within, *classes])


def image_at(
    paths: Sequence[Path], bands: str | Sequence[int] | None, pan: Path | None, date: str | None
) -> Image:
    """Rasters, a folder of tiles, or a scene. What is not given comes from a scene's own files."""
    given = validate(Description, {"bands": bands, "date": date}, "Options")
    if not paths:
        raise DwellingsError("No image was given.")
    folder = paths[0].parent if paths[0].stem.lower() == "image" else paths[0]
    stems = {path.stem.lower() for path in folder.glob("*")}
    is_described = folder == paths[0] or stems & {"scene", "pan"}
    if len(paths) > 1 or not paths[0].exists() or "image" not in stems or not is_described:
        return Image(paths, given.bands, pan, given.date)
    scene = Scene(folder)
    scene.about = scene.about.model_copy(update=given.model_dump(exclude_defaults=True))
    scene.parts |= {"pan": pan} if pan else {}
    return scene.image


def find_scenes(data: Path) -> list[Scene]:
    """A folder with a model's card is a base to start from."""
    folders = (folder for folder in sorted(data.glob("[!.]*")) if folder.is_dir())
    return [Scene(folder) for folder in folders if not (folder / "card.json").exists()]


def description_file(folder: Path) -> Path | None:
    files = sorted(file for file in folder.glob("*") if file.name.lower().startswith("scene.y"))
    return files[0] if files else None


def find_parts(folder: Path) -> dict[str, Path]:
    parts: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*"), key=lambda path: (_is_table(path), path)):
        name = path.stem.lower()
        if _is_table(path) and (name in parts or name not in STUDIED_SETS):
            continue  # someone's notes
        if name.endswith("_aoi") or name == "test_area":
            name = name.replace("_aoi", "-aoi").replace("test_area", "test-area")
        is_tiles = name == "image" and path.is_dir()
        suffixes = RASTER_SUFFIXES + (() if name in ("image", "pan") else VECTOR_SUFFIXES)
        if is_tiles or path.suffix.lower() in suffixes:
            if name in parts:
                raise DwellingsError(f"{folder} has both {parts[name].name} and {path.name}.")
            parts[name] = path
    return parts


def _is_table(path: Path) -> bool:
    return path.suffix.lower() == ".csv"
