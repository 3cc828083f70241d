"""A synthetic camp of about a thousand roofs, and footprint files of it."""

import sqlite3
from contextlib import closing

import numpy as np
import shapely
import toy
from shapely import affinity
from toy import box

from dwellings.demo.layout import lay_out
from dwellings.geodata.vectors import VectorFile, read_polygons
from dwellings.outputs.layers import write_layers

SITE = box(0, 0, 400, 400)
CAMP = np.array(
    [
        affinity.affine_transform(each.outline, [1, 0, 0, -1, toy.LEFT, toy.TOP])
        for each in lay_out(0, 400, 0.45).standing(1)
        if each.form != "latrine"
    ]
)
TRICKY = '=1+1 <img src=x onerror="alert(1)"> {{7*7}} </script> حي'


def drawn(path, shapes, observed=SITE):
    """As a person's layer, with the ground that he looked at."""
    write_layers(path, {"dwellings": toy.layer(shapes), "observed": toy.layer([observed])})
    return path


def footprints(path, shapes, observed=SITE, date="2024-05-01"):
    ground = toy.layer([observed], model=["unet abc v3"], image=["secret.tif"], date=[date])
    write_layers(path, {"dwellings": toy.layer(shapes), "observed": ground})
    return path


def cells_of(sample):
    return read_polygons(VectorFile(sample, "sample"), columns=None).to(toy.UTM).shapes


def write_counts(sample, **columns):
    """As QGIS would, for the first cells."""
    with closing(sqlite3.connect(sample)) as database, database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, lambda _: 0)  # named by the GeoPackage's triggers
        for column, counts in columns.items():
            rows = [(int(count), number) for number, count in enumerate(counts, 1)]
            database.executemany(f"UPDATE sample SET {column} = ? WHERE cell = ?", rows)


def fill_in(path, count, roofs=CAMP, columns=("structures", "dwellings")):
    is_inside = shapely.contains(cells_of(path)[:count, None], shapely.centroid(roofs))
    is_home = (shapely.area(roofs) >= 10) & (shapely.area(roofs) <= 50)
    counts = {"structures": is_inside.sum(axis=1), "dwellings": is_inside[:, is_home].sum(axis=1)}
    write_counts(path, **{name: counts[name] for name in columns})
