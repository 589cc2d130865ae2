"""The templates, and the helpers that they use. Every value is escaped."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from lasthop._diagnosis.reports import block_wording
from lasthop._diagnosis.reports.wording import run_name
from lasthop._diagnosis.verdicts.imported import has_times
from lasthop._diagnosis.verdicts.phrases import counted, money, share
from lasthop._facts.causes import describe
from lasthop._facts.moments import iso_time
from lasthop._facts.operators.people import Role
from lasthop._facts.redaction import storable
from lasthop._facts.version import __version__
from lasthop.web._addresses import home_of, own_path, root_of, without_the_stores_address
from lasthop.web._pages.flashes import flash_for

_FLASH_COOKIE = "lasthop_done"


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    path, given = own_path(request), [(name, value) for name, value in request.query_params.multi_items() if value]

    def url(to: str, /, **parameters: Any) -> str:
        return _with_query(
            root_of(request) + to, [(name, value) for name, value in parameters.items() if value is not None]
        )

    def here(to: str = path, /, **changes: Any) -> str:
        """This page's filter, from its first row unless `cursor` is given."""
        kept = [(name, value) for name, value in given if name not in ("cursor", *changes)]
        return _with_query(root_of(request) + to, kept + [(name, value) for name, value in changes.items() if value])

    page = _templates.get_template(template).render(
        {"problems": {}, **values},
        url=url,
        here=here,
        path=path,
        own_url=_with_query(path, given),
        filter_text=urlencode([(name, value) for name, value in given if name not in ("cursor", "limit")]),
        operator=getattr(request.state, "operator", None),
        may=getattr(request.state, "role", Role.READER).includes,
        has_identity_provider=request.app.state.identity_provider is not None,
        flash=flash_for(request.cookies.get(_FLASH_COOKIE, "")),
    )
    response = HTMLResponse(without_the_stores_address(storable(page), _escaped), status)
    if _FLASH_COOKIE in request.cookies:
        response.delete_cookie(_FLASH_COOKIE, home_of(request))
    return response


def redirect(request: Request, to: str, done: str | None = None) -> Response:
    """`to` may come from a form, so only a path of the console is followed."""
    is_own = to.startswith("/") and not to.startswith("//") and "\\" not in to and to.isprintable()
    response = RedirectResponse(root_of(request) + (to if is_own else "/"), 303)
    if done is not None:
        response.set_cookie(_FLASH_COOKIE, done, 30, path=home_of(request), httponly=True)
    return response


def _escaped(text: str) -> str:
    return str(jinja2.filters.FILTERS["escape"](text))


def _with_query(path: str, parameters: list[tuple[str, Any]]) -> str:
    return f"{path}?{urlencode(parameters)}" if parameters else path


def _seconds(at: str | float) -> float:
    return datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at


def _length(start: str | float, end: str | float) -> str:
    seconds = max(0.0, _seconds(end) - _seconds(start))
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent.with_name("_templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
_templates.globals.update(
    version=__version__, counted=counted, length=_length, has_times=has_times, run_name=run_name, blocks=block_wording
)
_templates.filters.update(
    iso=lambda at: iso_time(_seconds(at)),
    words=lambda code: code.replace("_", " "),
    label=lambda cause: describe(cause).label,
    number=lambda count: "unknown" if count is None else f"{count:,}",
    money=money,
    share=share,
    frames=lambda traceback: re.split(r'(?m)^(?=[ |]*File "|\S)', traceback),
    json=lambda value: json.dumps(value, ensure_ascii=False),
)
