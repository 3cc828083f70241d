"""Runs the commands while the page goes on."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from dwellings.errors import DwellingsError


class Background:
    """One task at a time, and how far it has come."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._process: subprocess.Popen[str] | None = None
        self.error: str | None = None
        self.announce("")

    @property
    def is_busy(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    @property
    def progress(self) -> dict[str, Any] | None:
        share = self._expected_s and min((time.monotonic() - self._since) / self._expected_s, 0.98)
        return {"step": self._step, "share": share} if self.is_busy else None

    def start(self, task: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                task()
            except (DwellingsError, OSError) as error:
                self.error = str(error)

        self.error, self._thread = None, threading.Thread(target=guarded, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()

    def announce(self, step: str, expected_s: float | None = None) -> None:
        self._step, self._since, self._expected_s = step, time.monotonic(), expected_s

    def run(self, *arguments: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", "dwellings", *arguments],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        said = self._process.communicate()[1]
        if self._process.returncode:
            raise DwellingsError(said.rpartition("Error: ")[2].strip() or "It was stopped.")
