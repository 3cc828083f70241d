"""People, from figures that the user gives. Nothing here has a default occupancy."""

import re
from dataclasses import dataclass

from dwellings.analysis.survey import Estimate
from dwellings.errors import DwellingsError

Range = tuple[float, float]


@dataclass(frozen=True)
class Population:
    people: float
    low: float | None  # None where nothing that was given has a range
    high: float | None
    basis: str
    covered_m2_per_person: float | None  # None where people were derived from area


def parse_range(text: str | float, option: str) -> Range:
    """'4.5', or '4-6'."""
    number = r"(\d+(?:\.\d+|,\d{1,2})?)"
    found = re.fullmatch(rf"\s*{number}(?:\s*(?:-|–|to)\s*{number})?\s*", str(text))
    ends = [float(end.replace(",", ".")) for end in found.groups() if end] if found else []
    if not ends or not 0 < ends[0] <= ends[-1]:
        raise DwellingsError(f"{option} takes a number above 0 or a range, as in 4.5 or 4-6.")
    return ends[0], ends[-1]


def estimate_population(
    dwellings: int,
    roof_m2: float,
    checked: Estimate | None,
    occupancy: Range | None,
    m2_per_person: Range | None,
) -> Population | None:
    """Of the class `dwelling` alone. The bounds pair the lowest count with the lowest occupancy."""
    if occupancy and m2_per_person:
        raise DwellingsError("Give --occupancy or --m2-per-person, not both.")
    mean_m2 = roof_m2 / max(dwellings, 1)
    if occupancy:
        low, high = occupancy
        typical, basis = (low + high) / 2, f"{_format(occupancy)} people a dwelling"
    elif m2_per_person:
        high, low = (mean_m2 / end for end in m2_per_person)
        typical, basis = (
            2 * mean_m2 / sum(m2_per_person),
            f"{_format(m2_per_person)} m² of roof a person",
        )
    else:
        return None
    covered = mean_m2 / typical if occupancy and dwellings else None
    if checked:
        basis += " and the checked count"
        return Population(
            checked.total * typical, checked.low * low, checked.high * high, basis, covered
        )
    basis += " and the unchecked count, whose own error is not in the range"
    if low == high:
        return Population(dwellings * typical, None, None, basis.partition(",")[0], covered)
    return Population(dwellings * typical, dwellings * low, dwellings * high, basis, covered)


def _format(ends: Range) -> str:
    return " to ".join(f"{end:g}" for end in dict.fromkeys(ends))
