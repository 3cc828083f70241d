"""The command line. Commands import what they need when they run, so that startup stays quick."""

import atexit
import ctypes
import gc
import io
import logging
import platform
import signal
import sys
from typing import Any

import click

from dwellings.cli import analysis, change, labels, models, projects, registry, review, stages
from dwellings.errors import DwellingsError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's numbers for these settings


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (DwellingsError, OSError, UnicodeError) as error:
            raise click.ClickException(str(error)) from error


class Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(record.getMessage(), err=True)


logging.getLogger("dwellings").addHandler(Notes())


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dwellings")
def main() -> None:
    """Map and count refugee-camp dwellings from satellite images."""
    # The libraries make millions of objects as they load, and collecting among them takes a
    # quarter of that time. At exit there is no point in it at all.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        # It would hand back each step's arrays, and the next step would fault them in again.
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 512 << 20)
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 << 20)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot carry every script
        sys.stdout.reconfigure(errors="replace")
    # As an exception, so that a command that is told to stop removes its drafts.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


for module in (review, projects, models, registry, labels, analysis, change, stages):
    for command in module.COMMANDS:
        main.add_command(command)
