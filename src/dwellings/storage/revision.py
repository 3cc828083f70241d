"""The git commit that an output was made at."""

import subprocess


def current_commit() -> str | None:
    """Of the working directory's repository, if there is one with a commit."""
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    except FileNotFoundError:
        return None
