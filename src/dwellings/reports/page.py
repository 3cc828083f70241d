"""What every report shares: a self-contained page, and tables that are safe in a spreadsheet."""

import base64
import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Table(NamedTuple):
    name: str  # of its CSV file
    title: str
    header: list[str]
    rows: list[list[Any]]
    note: str = ""


def write_page(path: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("dwellings.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"cell": format_cell, "data_uri": _data_uri}
    path.write_text(pages.get_template(template).render(values), encoding="utf-8")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    # The byte-order mark makes Excel read names in any script.
    with path.open("w", newline="", encoding="utf-8-sig") as stream:
        csv.writer(stream).writerows([_inert(cell) for cell in row] for row in [header, *rows])


def has_header(path: Path, headers: Sequence[str]) -> bool:
    return path.read_bytes().decode("utf-8-sig", "replace").partition("\r\n")[0] in headers


def format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 2 else f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else "–" if value is None else str(value)


def as_text(table: Table) -> str:
    rows = [table.header, *([format_cell(cell) for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([table.title, *lines])


def as_png(figure: "Figure") -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=100, metadata={"Software": None})
    return stream.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(cell, str) and cell.lstrip(" \t\r\n").startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return round(cell, 4) if isinstance(cell, float) else cell


def _data_uri(content: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
