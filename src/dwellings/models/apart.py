"""Calls a function in a Python of its own, from which it may spawn processes.

A spawned process imports its parent's main module again. A notebook has none, and a script
without a guard would start over.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable

from dwellings.errors import DwellingsError


def call_apart(function: Callable[[], object], title: str) -> None:
    env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-m", __name__]
    if subprocess.run(command, input=pickle.dumps(function), env=env).returncode:
        raise DwellingsError(f"{title} failed; its message is above.")


if __name__ == "__main__":
    pickle.load(sys.stdin.buffer)()
