"""Starts stages from a process that has the libraries loaded, which saves each several seconds.

DVC still runs `dwellings stage`. That hands its arguments over, and ends as the stage does.
"""

import multiprocessing.forkserver
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client, Connection, Listener, wait
from pathlib import Path
from threading import Thread

ADDRESS = "DWELLINGS_WARM_START"  # a socket in a folder that only its user can open
PRELOADED = [
    "dwellings.cli",
    "dwellings.stages.finetune",
    "dwellings.stages.tune",
    "dwellings.tracking.live",
    "dwellings.models.unet.export",
    "dwellings.models.maskrcnn.network",  # passed over if it cannot be imported
    "mlflow.store.tracking.sqlalchemy_store",
]
Command = Callable[[Sequence[str]], object]


@contextmanager
def warm_starts(command: Command, env: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """`env` is what the libraries read as they load. Yields what a stage needs in its own."""
    if sys.platform != "linux":  # elsewhere a fork of these libraries is not safe
        yield {}
        return
    context, own = multiprocessing.get_context("forkserver"), dict(os.environ)
    context.set_forkserver_preload(PRELOADED)
    os.environ.update(env)
    multiprocessing.forkserver.ensure_running()
    _set_environment(own)

    def serve(caller: Connection) -> None:
        with caller, suppress(EOFError, OSError):
            process = context.Process(target=_run, args=(command, *caller.recv()))
            process.start()
            if caller in wait([caller, process.sentinel]):  # it was killed
                process.terminate()
            process.join()
            caller.send(process.exitcode)

    def listen() -> None:
        with suppress(OSError):
            while True:
                Thread(target=serve, args=[listener.accept()], daemon=True).start()

    with Listener() as listener:
        Thread(target=listen, daemon=True).start()
        yield {ADDRESS: str(listener.address)}


def hand_over(arguments: Sequence[str]) -> None:
    """Returns only if nothing offers a warm start."""
    if address := os.environ.pop(ADDRESS, None):
        with Client(address) as starter:
            starter.send((arguments, Path.cwd(), dict(os.environ)))
            sys.exit(starter.recv())


def _run(command: Command, arguments: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
    os.chdir(folder)
    _set_environment(env)
    command(arguments)


def _set_environment(env: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(env)
