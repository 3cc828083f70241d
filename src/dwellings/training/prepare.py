"""Turns scenes into the arrays of a job, and settles what a recipe leaves to the data."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from dwellings.errors import DwellingsError, LimitError
from dwellings.geodata.grid import Grid
from dwellings.geodata.ground import Ground, Role
from dwellings.geodata.layer import Layer, cut, is_point, lies_mostly_in, polygonal
from dwellings.geodata.scene import Scene
from dwellings.geodata.vectors import CLASS
from dwellings.labels.completeness import check_labels_cover_image
from dwellings.labels.points import Outlined, outline_points
from dwellings.labels.pseudo import PseudoLabels
from dwellings.mapping.mapper import Model
from dwellings.models.arrays import UNKNOWN, Use
from dwellings.models.card import Card, Dataset, Source
from dwellings.models.classes import MOST_CLASSES, ids_with_classes
from dwellings.models.kind import LabelSizes
from dwellings.models.kinds import kind_of
from dwellings.models.recipe import Recipe
from dwellings.training.array_files import array_files, write_array, write_ids, write_use
from dwellings.training.atlas import Atlas, lay_out
from dwellings.training.job import Job

MAX_TRAINING_PX = 4_000_000_000
PIXEL_SIZES_M = (0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.75, 1.0)
RESCALED_BELOW = 0.7  # of the size of its base's roofs, a fine-tune works at finer pixels
USES: dict[Role, tuple[Use, Use]] = {
    "train": (Use.TRAINING_IMAGE, Use.TRAINING),
    "validation": (Use.VALIDATION_IMAGE, Use.VALIDATION),
}


class NothingToLearnError(DwellingsError):
    """No labelled dwelling lies on a job's training ground."""


def budget(ground: Ground, scene: Scene, source: Source, role: Role, seed: int) -> shapely.Geometry:
    """The role's ground on which the source's labels may be used."""
    if source.cells is None or role != "train":
        return ground.share(scene, source.labels, role, source.percent, seed)
    return ground.cells(scene, source.labels, role)[list(source.cells)].union()


def labels_of(scene: Scene, source: Source) -> Layer:
    labels = scene.labels(source.labels)
    if source.as_points:
        return Layer(shapely.point_on_surface(labels.shapes), labels.crs, labels.fields)
    return labels


class Preparer:
    """Writes each array into `folder` once, however many jobs use it.

    A fine-tune's `base` outlines the roofs that are labelled by a point. If there is only one
    job, its arrays need hold nothing far from its labelled ground.
    """

    def __init__(
        self,
        scenes: Sequence[Scene],
        ground: Ground,
        seed: int,
        folder: Path,
        base: Model | None = None,
        is_only_job: bool = False,
    ):
        self.scenes = {scene.name: scene for scene in scenes}
        if len(self.scenes) < len(scenes):
            raise DwellingsError("Two scene folders have the same name. Rename one.")
        self.ground, self.seed, self.folder = ground, seed, folder
        self._areas: dict[tuple[Source, Role], shapely.Geometry] = {}
        self.base, self._is_only_job = base, is_only_job
        self._outlined: dict[Source, Outlined] = {}
        self._on_ground: dict[tuple[Source, Role], Layer] = {}
        self._checked: set[tuple[str, str]] = set()

    def job(self, name: str, recipe: Recipe, sources: Sequence[Source]) -> Job:
        for source in sources:
            scene = self.scenes[source.scene]
            scene.labels(source.labels)
            scene.image.check_sharp_enough(recipe.pixel_size_m)
            if (source.scene, source.labels) not in self._checked:
                check_labels_cover_image(scene, source.labels)
                self._checked.add((source.scene, source.labels))
        recipe = self._settled(name, recipe, sources)
        datasets = [self._dataset(source) for source in sources]
        return Job(
            name=name,
            recipe=recipe,
            seed=self.seed,
            split=self.ground.split,
            datasets=datasets,
            arrays=[self._arrays(dataset, recipe) for dataset in datasets],
        )

    def area(self, source: Source, role: Role) -> shapely.Geometry:
        if (source, role) not in self._areas:
            scene = self.scenes[source.scene]
            self._areas[source, role] = budget(self.ground, scene, source, role, self.seed)
        return self._areas[source, role]

    def pseudo_arrays(
        self, dataset: Dataset, recipe: Recipe, labels: PseudoLabels
    ) -> tuple[str, str, str]:
        """Of the dataset's scene, with these labels in place of its own."""
        grid, atlas = self._layout(dataset, recipe)
        pixels = self._arrays(dataset, recipe)[0]
        ids, use = (f"{name}-pseudo-{pixels}" for name in ("ids", "use"))
        shapes = grid.to_pixels(np.concatenate([labels.unsure, labels.roofs.shapes]))
        numbers = np.concatenate([np.full(len(labels.unsure), UNKNOWN), _ids(labels.roofs, recipe)])
        write_ids(self.folder / ids, atlas, shapes, numbers)
        write_use(self.folder / use, atlas, grid, self._uses(dataset.scene, {"train": labels.area}))
        return pixels, ids, use

    def _outlines(self, source: Source) -> Outlined:
        scene = self.scenes[source.scene]
        key = source if source.as_points else Source(scene=source.scene, labels=source.labels)
        if key not in self._outlined:
            labels = labels_of(scene, source)
            if source.as_points:  # a point's neighbours shape its outline, so keep to the budget
                area = shapely.union_all([self.area(source, role) for role in USES])
                labels = labels[shapely.intersects(area, scene.labels(source.labels).shapes)]
            self._outlined[key] = outline_points(labels, scene.image, self.base)
        return self._outlined[key]

    def _dwellings(self, source: Source, role: Role) -> Layer:
        """The labels that lie mostly on the role's ground, cut to it."""
        if (source, role) not in self._on_ground:
            labels, area = self._outlines(source).labels, self.area(source, role)
            inside = labels[lies_mostly_in(labels.shapes, area)]
            self._on_ground[source, role] = Layer(
                cut(inside.shapes, area), inside.crs, inside.fields
            )
        return self._on_ground[source, role]

    def _dataset(self, source: Source) -> Dataset:
        scene = self.scenes[source.scene]
        areas = [self.area(source, role) for role in USES]
        grid = scene.image.grid(scene.image.pixel_size_m)
        # In whole pixels, so that another machine's rounding gives the same hash.
        corners = shapely.get_coordinates(grid.to_pixels(np.array(areas))).round().astype("<i8")
        sides_m = np.sqrt(self._dwellings(source, "train").areas_m2())
        return Dataset(
            **source.model_dump(),
            bands="pan" if len(scene.image.tiles[0].bands) == 1 else "rgb",
            synthetic=scene.about.synthetic,
            image_hash=scene.image_hash,
            labels_hash=scene.labels_hash(source.labels),
            ground_hash=hashlib.sha256(np.unique(corners, axis=0).tobytes()).hexdigest()[:32],
            training_m2=round(grid.to_pixels(areas[0]).area * grid.pixel_size_m**2),
            training_dwellings=len(sides_m),
            validation_dwellings=len(self._dwellings(source, "validation")),
            roof_side_m=round(float(np.median(sides_m)), 2) if len(sides_m) else None,
            has_points=bool(is_point(labels_of(scene, source).shapes).any()),
            has_extents=self._outlines(source).are_real,
        )

    def _settled(self, name: str, recipe: Recipe, sources: Sequence[Source]) -> Recipe:
        layers = [self._dwellings(source, "train") for source in sources]
        layers = [layer.to(layer.metric_crs()) for layer in layers if len(layer)]
        if not layers:
            raise NothingToLearnError(
                f"{name}: no labelled dwelling lies on its training ground. Label more of the "
                "image, use a larger share, or make 'split.block_m' smaller."
            )
        kind, sizes = (
            kind_of(recipe),
            LabelSizes(
                np.sqrt(np.concatenate([shapely.area(layer.shapes) for layer in layers])),
                [shapely.get_coordinates(shapely.centroid(layer.shapes)) for layer in layers],
            ),
        )
        if recipe.pixel_size_m is None:
            native = max(self.scenes[source.scene].image.pixel_size_m for source in sources)
            wanted = kind.pixel_size_m(recipe, sizes, native)
            if self.base:
                wanted = _pixel_size_after(self.base.card, float(np.median(sizes.sides_m)), wanted)
            size = min(PIXEL_SIZES_M, key=lambda size: abs(math.log(size / wanted)))
            is_kept = self.base and wanted == self.base.card.pixel_size_m
            recipe = replace(recipe, pixel_size_m=wanted if is_kept else size)
        return kind.settled(_with_classes(recipe, layers), sizes)

    def _layout(self, source: Source, recipe: Recipe) -> tuple[Grid, Atlas]:
        assert recipe.pixel_size_m
        scene = self.scenes[source.scene]
        grid = scene.image.grid(recipe.pixel_size_m)
        wanted = scene.image.observed
        if self._is_only_job and scene.aoi_file(source.labels):
            labelled = grid.to_pixels(scene.labelled_area(source.labels))
            wanted &= grid.to_map(labelled.buffer(recipe.patch_px / 2, join_style="mitre"))
        atlas = lay_out(grid, polygonal(wanted))
        if math.prod(atlas.shape) > MAX_TRAINING_PX:
            raise LimitError(
                f"{scene.name} has {math.prod(atlas.shape):,} px at {recipe.pixel_size_m} m; "
                f"a training scene may have {MAX_TRAINING_PX:,}. Crop it to the labelled part."
            )
        return grid, atlas

    def _arrays(self, dataset: Dataset, recipe: Recipe) -> tuple[str, str, str]:
        source, image = dataset.source, self.scenes[dataset.scene].image
        grid, atlas = self._layout(source, recipe)
        card = self.base.card if self.base else None
        files = array_files(dataset, recipe, self.ground, self.seed, card)
        pixels, ids, use = (self.folder / file for file in files)
        if not pixels.exists():
            write_array(
                pixels, atlas, np.uint8, lambda chunk: image.read(grid, chunk, recipe.stretch)[0], 3
            )
        if not ids.exists():
            labels = self._outlines(source).labels
            write_ids(ids, atlas, grid.to_pixels(labels.shapes), _ids(labels, recipe))
        if not use.exists():
            areas = {role: self.area(source, role) for role in USES}
            write_use(use, atlas, grid, self._uses(source.scene, areas))
        return files

    def _uses(
        self, scene: str, labelled: Mapping[Role, shapely.Geometry]
    ) -> dict[Use, shapely.Geometry]:
        return {
            use: area
            for role, own in labelled.items()
            for use, area in zip(
                USES[role], (self.ground.visible(self.scenes[scene], role), own), strict=True
            )
        }


def _pixel_size_after(base: Card, side_m: float, suited_m: float) -> float:
    """The base's own, unless these roofs would be far fewer pixels across than those it knows."""
    known = [each.roof_side_m for each in base.trained_on if each.roof_side_m]
    ratio = side_m / float(np.median(known)) if known else 1
    if ratio > RESCALED_BELOW:
        return base.pixel_size_m
    return min(base.pixel_size_m, max(base.pixel_size_m * ratio, suited_m))


def _with_classes(recipe: Recipe, layers: Sequence[Layer]) -> Recipe:
    """Those of the labels. A fine-tune keeps its base's, if these include them all."""
    names = {name for layer in layers for name in layer.fields.get(CLASS, ())} - {""}
    if names and not kind_of(recipe).can_classify:
        raise DwellingsError(f"{kind_of(recipe).title} cannot learn classes.")
    if len(names) > MOST_CLASSES:
        raise LimitError(f"The labels have {len(names)} classes; a model can learn {MOST_CLASSES}.")
    is_known = names and names <= set(recipe.classes)
    return recipe if is_known else replace(recipe, classes=tuple(sorted(map(str, names))))


def _ids(labels: Layer, recipe: Recipe) -> np.ndarray:
    if not recipe.classes:
        return np.arange(1, len(labels) + 1)
    rows = {name: row for row, name in enumerate(recipe.classes)}
    names = labels.fields.get(CLASS, np.full(len(labels), ""))
    return ids_with_classes(np.array([rows.get(name, -1) for name in names]))
