"""The code that an output was made with."""

import subprocess
from functools import cache
from pathlib import Path

from dwellings.storage.files import hash_files


def current_commit() -> str | None:
    """Of the working directory's repository, if there is one with a commit."""
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    except FileNotFoundError:
        return None


@cache
def code_hash() -> str:
    """Of the code that turns scenes into a model."""
    package = Path(__file__).parents[1]
    parts = ("geodata", "labels", "mapping", "models", "training")
    return hash_files(sorted(file for part in parts for file in (package / part).rglob("*.py")))
