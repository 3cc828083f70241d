"""Gao's classes of built structure, by roof area."""

import numpy as np

AUXILIARY_BELOW_M2 = 10.0
FACILITY_ABOVE_M2 = 50.0
SIZE_COLOURS = {"auxiliary": "#56b4e9", "dwelling": "#ffd92f", "facility": "#e7298a"}


def size_classes(
    areas_m2: np.ndarray,
    auxiliary_below_m2: float = AUXILIARY_BELOW_M2,
    facility_above_m2: float = FACILITY_ABOVE_M2,
) -> np.ndarray:
    return np.select(
        [areas_m2 < auxiliary_below_m2, areas_m2 > facility_above_m2],
        ["auxiliary", "facility"],
        "dwelling",
    )
