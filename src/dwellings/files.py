"""Writing that never leaves half a file, and content hashes."""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dwellings.errors import DwellingsError


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a draft path. On success the draft, and files written beside it, move into place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".draft-") as scratch:
        drafts = Path(scratch, "new")
        drafts.mkdir()
        yield drafts / target.name
        for draft in list(drafts.iterdir()):
            final = target.parent / draft.name
            if final.is_dir():
                final.rename(Path(scratch, f"old-{draft.name}"))
            draft.replace(final)


def check_output(target: Path, inputs: Iterable[Path] = (), overwrite: bool = False) -> None:
    """Refuse, before any work is spent, an output that would destroy something."""
    for source in inputs:
        if source.resolve().is_relative_to(target.resolve()):
            raise DwellingsError(f"Writing {target} would destroy an input. Choose another output.")
    if target.exists() and not overwrite:
        raise DwellingsError(f"{target} exists. Choose another output, or pass --overwrite.")


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(value, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def hash_files(paths: Iterable[Path]) -> str:
    """One hash of the contents of files and folders, wherever they lie."""
    total = hashlib.sha256()
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file():
                with file.open("rb") as stream:
                    total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:32]


def hash_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
