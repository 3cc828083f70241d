"""Runs git and DVC in a project."""

import os
import shutil
import subprocess
import sysconfig

from dwellings.errors import DwellingsError
from dwellings.project.project import Project
from dwellings.storage.files import read_json


def own_path() -> str:
    """Stages call `dwellings`, which must be this one even if its environment is not activated."""
    scripts, others = sysconfig.get_path("scripts"), os.environ.get("PATH", "").split(os.pathsep)
    return os.pathsep.join(dict.fromkeys([scripts, *others]))


def run(
    project: Project, *command: str, capture: bool = False, env: dict[str, str] | None = None
) -> str:
    path = own_path()
    program = shutil.which(command[0], path=path) or command[0]  # Windows ignores `env` for this
    done = subprocess.run(
        [program, *command[1:]],
        cwd=project.root,
        env=os.environ | {"PATH": path} | (env or {}),
        stdout=subprocess.PIPE if capture else None,
        text=True,
    )
    if done.returncode:
        raise DwellingsError(f"'{' '.join(command)}' failed; its message is above.")
    return done.stdout or ""


def dvc(project: Project, *arguments: str, capture: bool = False) -> str:
    mend_dvc_lock(project)
    return run(project, "dvc", *arguments, capture=capture)


def mend_dvc_lock(project: Project) -> None:
    """A DVC that is killed while it writes its record of locks fails ever after."""
    record = project.root / ".dvc" / "tmp" / "rwlock"

    def is_broken() -> bool:
        try:
            read_json(record)
        except FileNotFoundError:
            return False
        except ValueError:
            return True
        return False

    if is_broken():
        from dvc.lock import make_lock

        with make_lock(f"{record}.lock", wait=True):  # a living DVC may be writing it
            if is_broken():
                record.unlink()
