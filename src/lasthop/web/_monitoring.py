"""Health, metrics and the API's description."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from lasthop._facts.errors import StoreError
from lasthop._operations.totals import count_held_calls, health_of, tallies
from lasthop._runtime.errors.api import open_error_store
from lasthop.web._access import operator
from lasthop.web._addresses import home_of
from lasthop.web._routing import Route, store

_WINDOW_S = 3600

router = APIRouter(route_class=Route, tags=["monitoring"])


@router.get("/healthz")
@router.head("/healthz", include_in_schema=False)
def health() -> dict[str, str]:
    """Needs no token. 503 while the store cannot be read."""
    store(is_current=False).ping()
    return {"status": "ok"}


@router.get("/openapi.json", include_in_schema=False)
@router.get("/api/v1/openapi.json", include_in_schema=False)
def description(request: Request) -> Response:
    return JSONResponse({**request.app.openapi(), "servers": [{"url": home_of(request)}]})


@router.get("/metrics", dependencies=[Depends(operator)], response_class=Response)
def metrics() -> Response:
    """For Prometheus. Every value is read from the store, so any one server gives them all."""
    registry = CollectorRegistry(auto_describe=False)
    registry.register(_StoreCollector())
    return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")


class _StoreCollector(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        opened = store()
        health, runs, stops = health_of(opened), Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
        for row in tallies(opened, _WINDOW_S):
            runs[row.agent, row.state] += row.runs
            if row.blocker and row.cause:
                stops[row.agent, row.blocker, row.cause] += row.runs
        yield _gauge("runs_last_hour", "Runs that started in the last hour.", runs, ("agent", "state"))
        yield _gauge("stops_last_hour", "Those of them that stopped or are lost.", stops, ("agent", "stage", "cause"))
        yield _gauge("runs_running", "Runs that are running now.", {(): health["running"]})
        yield _gauge("effects_in_doubt", "Writes that may or may not have happened.", {(): health["in_doubt"]})
        yield _gauge("calls_held", "Refused calls that wait for a decision.", {(): count_held_calls(opened)})
        yield _gauge("records_dropped", "Records of runs that had to be dropped.", {(): health["dropped"]})
        totals: dict[tuple[str, ...], int] = {}
        with suppress(StoreError):
            totals = {(fate,): count for fate, count in open_error_store().totals().items()}
        yield _gauge("error_store_up", "Whether the error records could be read.", {(): bool(totals)})
        yield _gauge("errors", "Unexpired errors: stored, suppressed by a limit, or dropped.", totals, ("fate",))


def _gauge(
    name: str, meaning: str, values: Mapping[tuple[str, ...], int], labels: Iterable[str] = ()
) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"lasthop_{name}", meaning, labels=list(labels))
    for label_values, value in sorted(values.items()):
        gauge.add_metric(label_values, value)
    return gauge
