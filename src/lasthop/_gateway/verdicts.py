"""The verdicts of runs that have just ended. All that wait share one flush and one query."""

from contextlib import suppress

from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._facts.errors import StoreError
from lasthop._facts.records import RunFilter
from lasthop._runtime.base.batching import Job
from lasthop._runtime.journal.recorder import Recorder

_WAIT_S = 5.0


class _Asking(Job):
    def __init__(self, recorder: Recorder, run_id: str) -> None:
        self.recorder, self.run_id = recorder, run_id


async def verdict_of(recorder: Recorder, run_id: str) -> Verdict | None:
    """None if the store is away."""
    verdict: Verdict | None = await recorder.batcher(_read).ado(_Asking(recorder, run_id))
    return verdict


def _read(batch: list[_Asking], all_waiting: object) -> None:
    recorder, ids, found = batch[0].recorder, tuple(job.run_id for job in batch), {}
    with suppress(StoreError):
        if not recorder.hangs and recorder.flush(_WAIT_S):
            diagnoses = recorder.connector.open().runs.diagnose(RunFilter.of_ids(ids))
            found = {each.verdict.run_id: each.verdict for each in diagnoses}
    for job in batch:
        job.finish(found.get(job.run_id))
