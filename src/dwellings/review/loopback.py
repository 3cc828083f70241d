"""A page's server. It answers only on loopback, under a secret path, and to its own page."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import uvicorn
from filelock import FileLock, Timeout
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from dwellings.errors import DwellingsError
from dwellings.storage.settings import Schema

HOST = "127.0.0.1"
PAGES = Path(__file__).with_name("page")
MOST_BODY_BYTES = 1_000_000
UNCACHED = {"Cache-Control": "no-store"}


class PageAction(Schema):
    version: str  # of the work that the page was showing


A = TypeVar("A", bound=PageAction)


def check_version(action: PageAction, version: str) -> None:
    if action.version != version:
        raise DwellingsError("This was changed elsewhere. Look again, and repeat.")


def local_application(
    token: str,
    page: str,
    action_type: type[A],
    act: Callable[[A | None], None],
    state: Callable[[], dict[str, Any]],
    routes: Sequence[BaseRoute],
) -> Starlette:
    """`act` and `state` are called one at a time. `act` is given None if the page only looks."""
    lock = threading.Lock()

    def answer(action: A | None) -> Response:
        refusal = None
        with lock:
            try:
                act(action)
            except (DwellingsError, OSError) as error:
                refusal = str(error)
            return JSONResponse(state() | {"refusal": refusal}, headers=UNCACHED)

    async def receive(request: Request) -> Response:
        if request.headers.get("origin") != f"http://{request.headers['host']}":
            return Response("Only the review's own page may act.", 403)
        if int(request.headers.get("content-length", MOST_BODY_BYTES + 1)) > MOST_BODY_BYTES:
            return Response(status_code=413)
        try:
            action = action_type.model_validate_json(await request.body())
        except ValidationError as error:
            return Response(str(error), 422)
        return await run_in_threadpool(answer, action)

    served = [
        Route("/", lambda _: FileResponse(PAGES / page)),
        Route("/state", lambda _: answer(None)),
        Route("/act", receive, methods=["POST"]),
        *routes,
        Mount("/", StaticFiles(directory=PAGES)),
    ]
    # A foreign Host header means that a web page is reaching in by DNS rebinding.
    guard = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    return Starlette(routes=[Mount(f"/{token}", routes=served)], middleware=[guard])


@contextmanager
def only_server(work: Path, lock: Path) -> Iterator[None]:
    try:
        with FileLock(lock, timeout=0):
            yield
    except Timeout:
        raise DwellingsError(f"{work} is already under review.") from None


def serve(
    application: Callable[[str], Starlette], work: Path, port: int, opens_browser: bool
) -> None:
    """`application` is given the secret path."""
    token = secrets.token_urlsafe(16)
    with socket.create_server((HOST, port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(application(token), log_level="warning")
        address = f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
        print(f"Open {address}\nYour work is kept in {work}.", flush=True)
        if opens_browser:
            webbrowser.open(address)
        uvicorn.Server(config).run([listener])
