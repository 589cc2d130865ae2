"""Scripts and styles. They hold no data, so they need no token and any page may load them."""

import json
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).with_name("_static")
_HEADERS = {"access-control-allow-origin": "*", "cache-control": "no-cache"}
_SCRIPT = "text/javascript"

router = APIRouter()


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        if path.endswith(".js"):  # Windows may map the extension to plain text, which no browser runs
            response.headers["content-type"] = f"{_SCRIPT}; charset=utf-8"
        return response


_files = _Files(directory=_FOLDER)


def mount_files(app: FastAPI) -> None:
    app.mount("/static", _files)


@router.get("/notice.js")
async def notice_script(request: Request) -> Response:
    return await _files.get_response("loader.js", request.scope)


@router.get("/receipts.js")
async def receipts_script() -> Response:
    return Response('export * from "./static/receipts.js";\n', 200, _HEADERS, _SCRIPT)


@router.get("/notice-texts.js")
async def notice_texts(request: Request) -> Response:
    return Response(f"export default {json.dumps(request.app.state.texts, indent=1)};\n", 200, _HEADERS, _SCRIPT)
