"""The index of findings. Sweeps keep it up, and a reader first adds what they have not reached."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from lasthop._diagnosis.reports import events
from lasthop._facts.errors import StoreError
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import RunFilter

if TYPE_CHECKING:
    from lasthop._store.store import Store
    from lasthop._store.sweeps import UnsweptRun

NEWS_FOR_S = DAY_S
_AT_ONCE = 200


def sweep(store: "Store", runs: "Sequence[UnsweptRun]") -> bool:
    """Stores the runs' findings and events. True if there are any."""
    found = store.runs.diagnose(RunFilter.of_ids([run.id for run in runs]))
    codes = {each.verdict.run_id: {finding.code for finding in each.verdict.findings} for each in found}
    since = max(store.sweeps.events_since(), time.time() - NEWS_FOR_S)
    news = [event for each in found if (event := events.of_run(each)) and event.at >= since]
    store.sweeps.note_runs(runs, codes, news)
    return bool(news) or any(codes.values())


def catch_up(store: "Store", since: float | None, patience_s: float) -> bool:
    """For the runs that started since then. False if the time ran out first."""
    give_up_at, before = time.monotonic() + patience_s, None
    while page := store.sweeps.unswept_since(since, before, _AT_ONCE):
        if time.monotonic() > give_up_at:
            return False
        runs, before = [run for _, run in page], page[-1][0]
        if ended := [run for run in runs if run.has_ended]:
            sweep(store, ended)
        # Whether one of these is lost is left to a sweep, which looks twice.
        if ids := tuple(run.id for run in runs if not run.has_ended):
            verdicts = (each.verdict for each in store.runs.diagnose(RunFilter.of_ids(ids)))
            store.sweeps.note_findings({each.run_id: {finding.code for finding in each.findings} for each in verdicts})
    return True


def require_for(store: "Store", wanted: RunFilter, patience_s: float) -> None:
    """A list that silently lacked runs would say that they are healthy."""
    if wanted.finding is not None and not catch_up(store, wanted.since, patience_s):
        raise StoreError("Older runs are still being examined for findings. Ask again shortly, or for a shorter time.")
