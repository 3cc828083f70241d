"""Layers written for the tools that analysts use, in the format that the extension names."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import shapely

from dwellings.errors import DwellingsError
from dwellings.files import atomic, check_output
from dwellings.geodata.layer import WGS84, Layer
from dwellings.geodata.style import Style, qgis_style
from dwellings.geodata.vectors import companion

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": "ESRI Shapefile", ".parquet": "Parquet"}


def check_destination(path: Path, inputs: Sequence[Path], overwrite: bool, *layers: str) -> None:
    """`layers` are those after the first, which most formats keep in files of their own."""
    _check_format(path)
    if path.is_dir():
        raise DwellingsError(f"{path} is a folder. Choose another output.")
    check_output(path, inputs, overwrite)
    for layer in () if path.suffix.lower() == ".gpkg" else layers:
        check_output(companion(path, layer), inputs, overwrite)


def check_geopackage(path: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    if path.suffix != ".gpkg":
        raise DwellingsError(f"{path} must end in .gpkg, since it holds several layers.")
    check_destination(path, inputs, overwrite)


def _check_format(path: Path) -> None:
    if path.suffix.lower() not in DRIVERS:
        raise DwellingsError(f"{path}: the output must end in one of {', '.join(DRIVERS)}.")


def write_layers(
    path: Path, layers: Mapping[str, Layer], styles: Mapping[str, Style] | None = None
) -> None:
    """All or nothing. Outside a GeoPackage, layers after the first go to `NAME.LAYER.EXT`."""
    _check_format(path)
    driver = DRIVERS[path.suffix.lower()]
    with atomic(path) as draft:
        for place, (name, layer) in enumerate(layers.items()):
            file = companion(draft, name) if place and driver != "GPKG" else draft
            if driver == "Parquet":
                _write_parquet(file, layer)
            else:
                _write_features(file, name, layer, driver)
        if styles and driver == "GPKG":
            _embed_styles(draft, styles)
    if driver == "ESRI Shapefile":  # an index of the old shapes would hide the new ones
        for index in (".qix", ".sbn", ".sbx"):
            path.with_suffix(index).unlink(missing_ok=True)


def _write_features(path: Path, name: str, layer: Layer, driver: str) -> None:
    import pyogrio  # slow to import

    options = {}
    # GDAL can file a CRS that has no code under that of a similar one, even in other units.
    if driver == "GeoJSON" or layer.crs.to_authority(min_confidence=90) is None:
        layer = layer.to(WGS84)
    if driver == "GeoJSON":
        options = {"RFC7946": "YES", "COORDINATE_PRECISION": "10"}
    simple = (shapely.get_type_id(layer.shapes) == shapely.GeometryType.POLYGON).all()
    columns = [
        values.astype(object) if values.dtype.kind == "U" else values
        for values in layer.fields.values()
    ]
    try:
        pyogrio.raw.write(
            str(path),
            shapely.to_wkb(layer.shapes),
            columns,
            list(layer.fields),
            layer=name,
            driver=driver,
            geometry_type="Polygon" if simple else "MultiPolygon",
            promote_to_multi=not simple,
            crs=layer.crs.to_wkt(),
            layer_options=options,
            # Older QGIS releases warn about the newest GeoPackage version.
            dataset_options={"VERSION": "1.3"} if driver == "GPKG" else None,
        )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise DwellingsError(f"Could not write {path.name}: {error}") from error


def _write_parquet(path: Path, layer: Layer) -> None:
    import pyarrow.parquet

    column = {"encoding": "WKB", "geometry_types": [], "crs": layer.crs.to_json_dict()}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    geometry = pyarrow.array(shapely.to_wkb(layer.shapes), pyarrow.binary())
    table = pyarrow.table({**layer.fields, "geometry": geometry}, metadata={"geo": json.dumps(geo)})
    pyarrow.parquet.write_table(table, path)


def _embed_styles(path: Path, styles: Mapping[str, Style]) -> None:
    """QGIS takes a layer's default style from the table `layer_styles`."""
    import pyogrio

    with closing(sqlite3.connect(path)) as database:
        columns = dict(
            database.execute("SELECT table_name, column_name FROM gpkg_geometry_columns")
        )
    rows = [
        {
            "f_table_catalog": "",
            "f_table_schema": "",
            "f_table_name": name,
            "f_geometry_column": columns[name],
            "styleName": name,
            "styleQML": qgis_style(style),
            "styleSLD": "",
            "useAsDefault": True,
            "description": "",
            "owner": "",
            "ui": "",
            "update_time": "",
        }
        for name, style in styles.items()
    ]
    table = {
        key: np.array([row[key] for row in rows], bool if key == "useAsDefault" else object)
        for key in rows[0]
    }
    pyogrio.raw.write(
        str(path), None, list(table.values()), list(table), layer="layer_styles", driver="GPKG"
    )
