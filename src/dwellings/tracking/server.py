"""`dwellings serve`. MLflow's own server refuses GeoTIFF bodies and gives up after a minute."""

import asyncio

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from dwellings.errors import DwellingsError
from dwellings.mapping.mapper import Model
from dwellings.mapping.upload import MAX_UPLOAD_BYTES, map_upload

LOOPBACK = ("127.0.0.1", "localhost")


def application(model: Model, host: str) -> Starlette:
    turn = asyncio.Lock()  # one upload in memory at a time; a mapping uses every core anyway

    async def predict(request: Request) -> Response:
        too_large = JSONResponse({"error": f"The limit is {MAX_UPLOAD_BYTES >> 20} MiB."}, 413)
        if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return too_large
        async with turn:
            upload = bytearray()
            async for chunk in request.stream():
                upload += chunk
                if len(upload) > MAX_UPLOAD_BYTES:
                    return too_large
            try:
                bands = request.query_params.get("bands")
                answer = await asyncio.to_thread(map_upload, model, bytes(upload), bands)
            except DwellingsError as error:
                return JSONResponse({"error": str(error)}, 422)
        return Response(answer, media_type="application/geo+json")

    async def health(_: Request) -> Response:
        return JSONResponse({"model": model.name})

    # On loopback, a foreign Host header means a web page is reaching in by DNS rebinding.
    hosts = LOOPBACK if host in LOOPBACK else ["*"]
    return Starlette(
        routes=[Route("/predict", predict, methods=["POST"]), Route("/health", health)],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=hosts)],
    )


def serve(model: Model, host: str, port: int) -> None:
    model.runtime  # noqa: B018  a damaged model fails now, not at the first request
    print(f"Serving {model.name} at http://{host}:{port}/predict", flush=True)
    uvicorn.run(application(model, host), host=host, port=port, log_level="warning")
