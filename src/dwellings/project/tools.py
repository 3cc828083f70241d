"""Runs git and DVC in a project."""

import os
import subprocess
import sys
from pathlib import Path

from dwellings.errors import DwellingsError
from dwellings.study.project import Project


def run(
    project: Project, *command: str, capture: bool = False, env: dict[str, str] | None = None
) -> str:
    # Stages call `dwellings`, which must be this one even if its environment is not activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    done = subprocess.run(
        command,
        cwd=project.root,
        env=os.environ | {"PATH": path} | (env or {}),
        stdout=subprocess.PIPE if capture else None,
        text=True,
    )
    if done.returncode:
        raise DwellingsError(f"'{' '.join(command)}' failed; its message is above.")
    return done.stdout or ""


def dvc(project: Project, *arguments: str, capture: bool = False) -> str:
    return run(project, "dvc", *arguments, capture=capture)
