"""The page's routes."""

import json
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from unveil.errors import UnveilError, UsageError
from unveil.schema import explain
from unveil.web.album import Album, Entry
from unveil.web.guard import Guard
from unveil.web.preview import TILE

MAX_UPLOAD = 500 * 10**6

Query = TypeVar("Query", bound=BaseModel)


class _Settings(BaseModel):
    model: int = Field(ge=0)
    grain: float = 0


class _Before(BaseModel):
    row: int = Field(ge=0)
    column: int = Field(ge=0)
    shrink: int = Field(1, ge=1, le=TILE)


class _After(_Before, _Settings):
    top: int = 0
    left: int = 0
    bottom: int = 0
    right: int = 0
    """The page will also ask for the tiles from `top` and `left` up to `bottom` and `right`."""


class _Export(_Settings):
    strength: float = 1
    format: str = ""


def make_app(album: Album, port: int) -> Starlette:
    routes = [
        Route("/api/setup", _setup),
        Route("/api/photos", _upload, methods=["POST"]),
        Route("/api/photos/{key}", _remove, methods=["DELETE"]),
        Route("/api/photos/{key}/overview", _overview),
        Route("/api/photos/{key}/before", _before),
        Route("/api/photos/{key}/after", _after),
        Route("/api/photos/{key}/export", _export, methods=["POST"]),
        Route("/api/photos/{key}/progress", _progress),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    handlers = dict.fromkeys((UnveilError, HTTPException, ClientDisconnect), _explain)
    app = Starlette(routes=routes, middleware=[Middleware(Guard, port)], exception_handlers=handlers)
    app.state.album = album
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    return JSONResponse({"error": str(error)}, 400)


def _album(request: Request) -> Album:
    return request.app.state.album


def _entry(request: Request) -> Entry:
    if entry := _album(request).get(request.path_params["key"]):
        return entry
    raise HTTPException(404, "That photo is no longer open. Add it again.")


def _query(request: Request, kind: type[Query]) -> Query:
    try:
        return kind.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise UsageError(explain(error)) from error


def _setup(request: Request) -> Response:
    album = _album(request)
    pairs = zip(album.models, album.cards, strict=True)
    models = [
        {"name": Path(model).name, "task": card.task, "about": card.description} for model, card in pairs
    ]
    return JSONResponse({"models": models, "tile": TILE, "maxUpload": MAX_UPLOAD})


async def _upload(request: Request) -> Response:
    name = request.query_params.get("name", "photo")
    refusal = HTTPException(413, f"{name}: is over {MAX_UPLOAD // 10**6} MB. Use `unveil denoise` for it.")
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD:
        raise refusal
    pieces, size = [], 0
    async for piece in request.stream():
        if (size := size + len(piece)) > MAX_UPLOAD:
            raise refusal
        pieces.append(piece)
    key, entry = await run_in_threadpool(_album(request).add, name, b"".join(pieces))
    height, width = entry.preview.size
    facts = {"format": entry.photo.format, "bits": entry.photo.frames[0].bits, "notes": entry.photo.notes}
    return JSONResponse({"key": key, "name": entry.name, "width": width, "height": height, **facts})


def _remove(request: Request) -> Response:
    _album(request).remove(request.path_params["key"])
    return Response(status_code=204)


def _overview(request: Request) -> Response:
    return Response(_entry(request).preview.overview(), media_type="image/png")


def _before(request: Request) -> Response:
    entry, query = _entry(request), _query(request, _Before)
    return Response(entry.preview.before((query.row, query.column), query.shrink), media_type="image/png")


def _after(request: Request) -> Response:
    entry, query = _entry(request), _query(request, _After)
    processor = _album(request).processor(query.model, grain=query.grain)
    view = range(query.top, query.bottom), range(query.left, query.right)
    picture, notes = entry.after(processor, (query.row, query.column), view, query.shrink)
    return Response(picture, media_type="image/png", headers={"unveil-notes": json.dumps(notes)})


def _export(request: Request) -> Response:
    entry, query = _entry(request), _query(request, _Export)
    processor = _album(request).processor(query.model, query.strength, query.grain)
    name, data, notes = entry.export(processor, query.format)
    headers = {
        "content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "unveil-notes": json.dumps(notes),
    }
    return Response(memoryview(data), media_type="application/octet-stream", headers=headers)


def _progress(request: Request) -> Response:
    return JSONResponse({"share": _entry(request).share})
