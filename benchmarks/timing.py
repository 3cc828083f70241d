"""Times a process, a server or a call, and prints one row."""

import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

OURS = [sys.executable, "-m", "dwellings"]
# A child's peak memory starts from its parent's, so a small process in between takes the measure.
MEASURE = (
    "import resource, subprocess, sys, time; started = time.monotonic();"
    "subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL, timeout=int(sys.argv[1]));"
    "print(time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(title: str, *command: object, repeats: int = 1, limit_s: int = 3600) -> None:
    """Whole-process seconds and peak memory, of the median run."""
    results = []
    for _ in range(repeats):
        words = [sys.executable, "-c", MEASURE, limit_s, *command]
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
        if "TimeoutExpired" in done.stderr:
            print(f"{title:<52} over {limit_s} s", flush=True)
            return
        if done.returncode:
            sys.exit(f"{title} failed:\n{done.stderr}")
        results.append([float(word) for word in done.stdout.split()])
    seconds, peak_kb = sorted(results)[repeats // 2]
    print(f"{title:<52} {seconds:7.2f} s {peak_kb / 1e6:6.2f} GB", flush=True)


def timed_call(
    title: str, call: Callable[..., object], *arguments: object, **options: object
) -> None:
    started = time.monotonic()
    call(*arguments, **options)
    print(f"{title:<52} {time.monotonic() - started:7.2f} s", flush=True)


def megabytes(folder: str | Path) -> float:
    return sum(file.stat().st_size for file in Path(folder).rglob("*")) / 1e6


def fetch(address: str, body: bytes | None = None) -> bytes:
    """From a server on this machine, so never through a proxy."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(address, body) as answer:
        return answer.read()


@contextmanager
def timed_server(name: str, *options: object) -> Iterator[str]:
    """Times a command until it answers, and gives its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*OURS, name, "--port", str(port), *map(str, options)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    address = f"http://127.0.0.1:{port}"

    def wait() -> None:
        while server.poll() is None:
            with suppress(OSError):
                fetch(f"{address}/health")
                return
            time.sleep(0.05)
        sys.exit(f"{name} did not start.")

    try:
        timed_call(f"{name}, until it answers", wait)
        yield address
    finally:
        server.terminate()
        server.wait()
