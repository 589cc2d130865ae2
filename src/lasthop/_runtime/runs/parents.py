"""A parent in another process: how it is named in W3C trace headers, and how its child finds it."""

import re
import time
from collections.abc import Mapping
from typing import Any

from lasthop._facts.errors import NotFound
from lasthop._facts.records import RunHeader
from lasthop._runtime.catalog.registry import Catalog
from lasthop._runtime.journal import process
from lasthop._runtime.state.attempt import Attempt
from lasthop._runtime.state.live_run import LiveRun, ProcessRole, open_runs

_RUN_ID = re.compile(r"[0-9a-f]{24}")
_OUR_MEMBER = re.compile(r"(?:^|,)[ \t]*lasthop=([0-9a-f]{24})[ \t]*(?:,|$)")
_POLL_S = 0.05


def trace_headers(header: RunHeader) -> dict[str, str]:
    return {"traceparent": f"00-{header.correlation_id}-{header.id[-16:]}-01", "tracestate": f"lasthop={header.id}"}


def named_by(parent: object) -> str | None:
    """The id of the run that `parent=` names. None for the headers of a request that no run has sent."""
    if isinstance(parent, str):
        if match := _RUN_ID.fullmatch(parent) or _OUR_MEMBER.search(parent):
            return match[match.lastindex or 0]
        raise ValueError(f"parent must be a run's whole id, or all of run.trace_headers(); got {parent[:80]!r}")
    if not (isinstance(parent, Mapping) or hasattr(parent, "items")):
        raise TypeError(f"parent must be a run, its id or a request's headers, not {type(parent).__name__}")
    headers: Any = parent
    states = [str(value) for name, value in headers.items() if str(name).lower() == "tracestate"]
    return match[1] if (match := _OUR_MEMBER.search(",".join(states))) else None


def find_parent(run_id: str, catalog: Catalog) -> LiveRun:
    """Waits for the store, unless the run is open in this process. Raises `StoreError` or `NotFound`."""
    recorder = process.recorder()
    if local := open_runs(recorder).get(run_id):
        return local
    timeout = recorder.settings.ledger_timeout
    store, give_up_at = recorder.connector.open(timeout), time.monotonic() + timeout
    # The parent's process stores it in the background.
    while not (lineage := store.runs.lineage(run_id)):
        if time.monotonic() > give_up_at:
            raise NotFound(f"The parent run {run_id} is not in {recorder.settings.url}. Do both use the same store?")
        time.sleep(_POLL_S)
    attempt, run = Attempt(recorder, lineage[0], catalog=catalog), None
    for header in lineage:
        run = LiveRun(header, attempt, run)
        run.join_as(ProcessRole.REMOTE)
    assert run is not None
    return run
