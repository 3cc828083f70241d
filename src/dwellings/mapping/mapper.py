"""A model and an image to footprints."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import shapely

from dwellings.errors import DwellingsError
from dwellings.geodata.grid import Grid, Window, cover, polygonise
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer, mend, polygonal
from dwellings.geodata.vectors import CLASS
from dwellings.mapping.outlines import clean_outlines, without_pinholes
from dwellings.mapping.runtime import Runtime, load_runtime
from dwellings.mapping.stitch import WindowRoofs, stitch
from dwellings.mapping.windows import plan_windows
from dwellings.models.card import INT8_GRAPH, Card, Precision, read_card
from dwellings.models.integrity import check_integrity
from dwellings.models.kind import Output, Thresholds

WINDOW_PX = 704  # larger ones are no faster, and their activations take memory
MARGIN_PX = 32
SMALLEST_M2 = 1.5
MIRRORS: tuple[tuple[int, ...], ...] = ((), (0,), (1,), (0, 1))  # the axes to reverse

T = TypeVar("T")


class Model:
    def __init__(
        self,
        folder: Path,
        device: str = "auto",
        precision: Precision | None = None,
        version: str = "",
        flips: bool = False,
    ):
        self.folder, self.device, self.flips = folder.absolute(), device, flips
        self.card: Card = read_card(folder)
        check_integrity(folder, self.card)
        self.precision = precision or self.card.precision
        if precision == "int8" and not (folder / INT8_GRAPH).exists():
            raise DwellingsError(f"{folder} has no int8 graph. Only a model that passed has one.")
        if flips and not self.card.kind.can_flip:
            raise DwellingsError(f"{self.card.kind.title} cannot map with flips.")
        # As outputs name it: the registry's version if it has one, and the id in any case.
        self.name = f"{self.card.recipe.kind} {self.card.id}" + (f" v{version}" if version else "")
        if flips:
            self.name += " with flips"
        if any(dataset.synthetic for dataset in self.card.datasets):
            self.name += " (synthetic training)"

    @cached_property
    def runtime(self) -> Runtime:
        return load_runtime(self.folder, self.card, self.precision, self.device)

    def predict(self, pixels: np.ndarray, *thresholds: Thresholds) -> Output:
        if not self.flips:
            return self.runtime(pixels, *thresholds)
        views = {axes: self.runtime(np.flip(pixels, axes).copy(), *thresholds) for axes in MIRRORS}
        return self.card.kind.mean_of_flips(views)

    def __getstate__(self) -> dict[str, object]:
        """Another process loads its own runtime."""
        return {name: value for name, value in vars(self).items() if name != "runtime"}


class View(NamedTuple):
    """What the network made of one window and the margin around it."""

    window: Window
    observed: np.ndarray
    wanted: np.ndarray  # a roof is this window's to report if it reaches one of these pixels
    output: Output


class Mapper:
    """Maps the observed ground of an image, or the roofs that reach `within` an area in its CRS."""

    def __init__(
        self,
        model: Model,
        image: Image,
        within: shapely.Geometry | None = None,
        window_px: int = WINDOW_PX,
        coarser: float = 1,
    ):
        image.check_sharp_enough(model.card.pixel_size_m)
        self.model, self.image, self.classes = model, image, model.card.recipe.classes
        self.grid: Grid = image.grid(model.card.pixel_size_m * coarser)
        area = image.observed if within is None else image.observed & within
        self.area = mend(self.grid.to_pixels(polygonal(area)))  # in pixels
        self.windows = plan_windows(self.area, window_px)

    def run(self) -> Layer:
        return self.run_with_doubtful()[0]

    def run_with_doubtful(self) -> tuple[Layer, Layer]:
        return self.finish_with_doubtful(list(self.each(self.map_window)))

    def each(self, work: Callable[[Window], T]) -> Iterator[T]:
        with ThreadPoolExecutor(self.model.runtime.streams) as pool:
            yield from pool.map(work, self.windows)

    def map_window(
        self, window: Window, watch: Callable[[View], None] | None = None
    ) -> WindowRoofs:
        thresholds = self.model.card.thresholds
        view = self.view(window, thresholds)
        if watch:
            watch(view)
        return self.find(view, thresholds)

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        return self.image.read(self.grid, window.grown(MARGIN_PX), self.model.card.recipe.stretch)

    def view(self, window: Window, *thresholds: Thresholds) -> View:
        pixels, observed = self.read(window)
        wanted = np.pad(cover(polygonal(self.area & window.box), window), MARGIN_PX)
        return View(window, observed, wanted, self.model.predict(pixels, *thresholds))

    def find(self, view: View, thresholds: Thresholds, smallest_m2: float = 0) -> WindowRoofs:
        seen, pixel_m2 = view.window.grown(MARGIN_PX), self.grid.pixel_size_m**2
        ids, scores = view.output.instances(view.observed, thresholds, pixel_m2)
        roof = ids > 0
        is_wanted = np.bincount(ids[roof & view.wanted], minlength=len(scores)) > 0
        owners = ids[roof]
        is_wanted &= np.bincount(owners, minlength=len(scores)) * pixel_m2 >= smallest_m2
        roof[roof] = is_wanted[owners]
        shapes, numbers = polygonise(ids, seen.origin, roof)
        # A detection's mask can fall into pieces. The largest is the roof.
        by_size = np.argsort(-shapely.area(shapes), kind="stable")
        kept = by_size[np.unique(numbers[by_size], return_index=True)[1]]
        classes = view.output.classes(ids) if self.classes else np.zeros(len(scores), int)
        # Before stitching, whose overlays would take minutes on a blot with thousands of holes.
        shapes, numbers = without_pinholes(shapes[kept]), numbers[kept]
        return WindowRoofs(view.window, seen, shapes, scores[numbers], classes[numbers])

    def finish(self, found: Sequence[WindowRoofs], thresholds: Thresholds | None = None) -> Layer:
        """Footprints in the image's CRS, with their `score`, and `class` if the model has any."""
        return self.finish_with_doubtful(found, thresholds)[0]

    def finish_with_doubtful(
        self, found: Sequence[WindowRoofs], thresholds: Thresholds | None = None
    ) -> tuple[Layer, Layer]:
        """Also, as raw outlines, what was too faint or too small to count."""
        thresholds = thresholds or self.model.card.thresholds
        shapes, scores, classes = stitch(found)
        kept = scores >= thresholds.confidence
        kept &= shapely.area(shapes) * self.grid.pixel_size_m**2 >= SMALLEST_M2
        shapes[kept] = clean_outlines(shapes[kept])
        layer = Layer(mend(self.grid.to_map(shapes)), self.grid.crs, {"score": scores})
        if self.classes:
            layer = layer.with_fields(**{CLASS: np.array(self.classes)[classes]})
        return layer[kept & (shapely.area(shapes) > 0)], layer[~kept]
