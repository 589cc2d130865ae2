"""The search box."""

from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from lasthop._facts.errors import NotFound
from lasthop._operations.search import search
from lasthop._runtime.journal import process
from lasthop.web._pages.rendering import redirect, render
from lasthop.web._routing import Route, store

router = APIRouter(route_class=Route)


@router.get("/find")
def find(request: Request, q: str = "") -> Response:
    if not q.strip():
        return redirect(request, "/runs")
    try:
        found = search(store(), q, process.recorder().settings.keep_days)
    except NotFound as error:
        return render(request, "failure.html", 404, title="Nothing found", detail=str(error))
    pages = {
        "run": f"/runs/{found.id}",
        "effect": f"/runs/{dict(found.filter).get('run_id')}#write-{found.id}",
        "error": f"/errors/{found.id}",
        "diagnosis": f"/diagnoses/{found.id}",
        "session": f"/session?{urlencode({'id': found.id})}",
        "runs": f"/runs?{urlencode(found.filter)}",
        "errors": f"/errors/records?{urlencode(found.filter)}",
    }
    return redirect(request, pages[found.kind])
