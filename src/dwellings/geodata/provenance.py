"""How a footprint file names the imagery that it was mapped from."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from dwellings.errors import DwellingsError
from dwellings.geodata.image import Image
from dwellings.storage.settings import Schema

SOURCE = "source"  # the column of the layer `observed`
PROBES, PROBE_BYTES = 64, 4096


class _Source(Schema):
    """Paths are from the footprints' folder, so that both can be moved together."""

    paths: list[str]
    bands: list[int] | None = None
    pan: str | None = None
    digest: str


def describe_source(image: Image, folder: Path) -> str:
    def relative(path: Path) -> str:
        path = path.parent.resolve() / path.name  # a link's target may lack the file's suffix
        with suppress(ValueError):  # on another drive
            path = Path(os.path.relpath(path, folder.resolve()))
        return path.as_posix().encode(errors="replace").decode()

    return _Source(
        paths=[relative(path) for path in image.paths],
        bands=list(image.bands) if image.bands else None,
        pan=relative(image.pan) if image.pan else None,
        digest=_digest(image),
    ).model_dump_json(exclude_none=True)


def recorded_image(description: str, folder: Path) -> Image | None:
    """None if it has been moved, or replaced with another."""
    try:
        source, folder = _Source.model_validate_json(description), folder.resolve()
        pan = folder / source.pan if source.pan else None
        image = Image([folder / path for path in source.paths], source.bands, pan)
        return image if _digest(image) == source.digest else None
    except (ValidationError, DwellingsError, OSError):
        return None


def _digest(image: Image) -> str:
    """Of evenly spread parts of the files, since whole ones can take a minute to read."""
    digest = hashlib.sha256()
    for file in image.files:
        size = file.stat().st_size
        with file.open("rb") as stream:
            for start in range(0, size, max(size // PROBES, PROBE_BYTES)):
                stream.seek(start)
                digest.update(stream.read(PROBE_BYTES))
    return digest.hexdigest()[:12]
