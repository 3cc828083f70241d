"""The map as users get it: footprints with their attributes, and the ground that was observed."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from textwrap import shorten

import numpy as np
import shapely
from tqdm import tqdm

from dwellings.errors import DwellingsError
from dwellings.geodata.coverage import unobserved_share
from dwellings.geodata.features import FOOTPRINTS_LAYER
from dwellings.geodata.image import Image
from dwellings.geodata.layer import Layer, layer_of, polygonal, reproject
from dwellings.geodata.provenance import SOURCE, describe_source
from dwellings.geodata.sizes import SIZE_COLOURS, size_classes
from dwellings.geodata.vectors import (
    CLASS,
    DOUBTFUL_LAYER,
    OBSERVED_LAYER,
    SITE_LAYER,
    TEXTURE_LAYER,
)
from dwellings.mapping.cluster import map_on_cluster
from dwellings.mapping.fitness import weigh_fit
from dwellings.mapping.mapper import Mapper, Model
from dwellings.mapping.probability import probability_writer
from dwellings.outputs.layers import write_layers
from dwellings.outputs.style import Style, outline

AOI_MARGIN_M = 50  # so that roofs across the edge of the area are seen whole
CLASS_COLOURS = ("#ffd92f", "#00e5ff", "#e7298a", "#30d060", "#b388ff", "#ff3030")
LAYERS = (FOOTPRINTS_LAYER, OBSERVED_LAYER, SITE_LAYER)  # that every format holds


@dataclass(frozen=True)
class Footprints:
    dwellings: Layer  # area_m2, score, size_class, perhaps class, model, image
    observed: Layer  # area_m2, model, image, date, fit, learned
    doubtful: Layer  # too faint or too small to count; score
    site: Layer  # one row: the area of interest or, without one, the image's frame
    texture: Layer  # level
    image: Image

    @property
    def unobserved_share(self) -> float:
        return unobserved_share(self.site.shapes[0], self.observed.union(), self.site.crs)

    @property
    def fit(self) -> str:
        """'poor' if the model does not suit this image, and else 'ok'."""
        return str(self.observed.fields["fit"][0])

    def __len__(self) -> int:
        return len(self.dwellings)

    def write(self, path: Path) -> None:
        styles = {
            FOOTPRINTS_LAYER: _style(self.dwellings),
            DOUBTFUL_LAYER: outline("#ff9f40"),
            TEXTURE_LAYER: Style("level", {}),  # it serves the sample, and would hide the image
        }
        source = np.full(len(self.observed), describe_source(self.image, path.parent))
        observed = self.observed.with_fields(**{SOURCE: source})
        layers = dict(zip(LAYERS, (self.dwellings, observed, self.site), strict=True))
        if path.suffix.lower() == ".gpkg":
            layers |= {DOUBTFUL_LAYER: self.doubtful, TEXTURE_LAYER: self.texture}
        write_layers(path, layers, styles, "predict")


def _style(roofs: Layer) -> Style:
    if CLASS in roofs.fields:
        return Style(
            CLASS, dict(zip(np.unique(roofs.fields[CLASS]).tolist(), cycle(CLASS_COLOURS)))
        )
    is_sized = not np.isnan(roofs.fields["area_m2"]).any()
    return Style("size_class", SIZE_COLOURS) if is_sized else outline(SIZE_COLOURS["dwelling"])


def _learned_from(model: Model) -> str:
    """The names follow a colon, so that a report can leave them out."""
    roofs = {each.scene: each.training_dwellings for each in reversed(model.card.datasets)}
    names = shorten(", ".join(reversed(roofs)), 120, placeholder=" …")
    scenes = f"{len(roofs)} scene{'s' * (len(roofs) > 1)}"
    return f"{sum(roofs.values()):,} labelled roofs in {scenes}: {names}"


def map_footprints(
    model: Model,
    image: Image,
    *,
    aoi: Layer | None = None,
    probability: Path | None = None,
    cluster: str | None = None,
    progress: bool = False,
    meanwhile: Callable[[], object] | None = None,
) -> Footprints:
    """With an area of interest, a dwelling belongs to it if its middle does.

    `meanwhile` is called if there is time to spare while the image is scanned.
    """
    if cluster and probability:
        raise DwellingsError("The probability raster is written by one process. Leave out --ray.")
    with ThreadPoolExecutor(1) as pool:  # the image is scanned while the network loads
        scanning = pool.submit(Mapper, model, image)
        if not cluster:
            model.runtime  # noqa: B018
        if meanwhile and scanning.running():
            meanwhile()
        mapper = scanning.result()
    wanted, within = image.frame, None
    if aoi is not None:
        plane = aoi.metric_crs()
        wanted, around = aoi.union(), aoi.to(plane).union().buffer(AOI_MARGIN_M)
        within = reproject(around, plane, image.crs)
    observed = image.observed if aoi is None else polygonal(image.observed & wanted)
    if observed.is_empty:
        raise DwellingsError(f"{image.name} shows none of the area of interest.")
    mapper = mapper if within is None else Mapper(model, image, within)
    origin = {"model": model.name, "image": image.name}
    with ExitStack() as stack:
        watch = None
        if probability:
            watch = stack.enter_context(probability_writer(probability, mapper, origin))
        if cluster:
            found = map_on_cluster(mapper, cluster)
        else:
            found = mapper.each(lambda window: mapper.map_window(window, watch))
        bar = tqdm(
            found, "mapping", len(mapper.windows), leave=False, disable=None if progress else True
        )
        dwellings, doubtful = mapper.finish_with_doubtful(list(bar))
    fit = weigh_fit(mapper, dwellings, doubtful).fit
    if aoi is not None:
        shapely.prepare(wanted)
        dwellings = dwellings[shapely.contains(wanted, shapely.point_on_surface(dwellings.shapes))]

    def labelled(layer: Layer, **fields: np.ndarray) -> Layer:
        names = {name: np.full(len(layer), value) for name, value in origin.items()}
        return Layer(layer.shapes, layer.crs, {**fields, **names})

    areas, ground = dwellings.areas_m2().round(2), layer_of(observed, image.crs)
    scores, texture = dwellings.fields["score"].round(3), image.texture()
    sizes = size_classes(areas)
    if not model.card.has_extents:
        areas, sizes = np.full(len(areas), np.nan), np.full(len(areas), None)
    classes = {CLASS: dwellings.fields[CLASS]} if mapper.classes else {}
    return Footprints(
        labelled(dwellings, area_m2=areas, score=scores, size_class=sizes, **classes),
        labelled(
            ground,
            area_m2=ground.areas_m2().round(),
            date=np.full(len(ground), str(image.date or "")),
            fit=np.full(len(ground), fit),
            learned=np.full(len(ground), _learned_from(model)),
        ),
        doubtful,
        Layer(np.array([wanted]), image.crs),
        texture[shapely.intersects(wanted, texture.shapes)],
        image,
    )
