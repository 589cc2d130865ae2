"""Runs that tell the harness what they recorded, so that it can compare that with the store."""

import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import lasthop
from tools.chaos.notes import note, working

STEP = "counted_step"
_JUDGED_SHARE = 0.2


@contextmanager
def noted_run(agent: str, steps: int = 2, **options: Any) -> Iterator[lasthop.Run]:
    with ExitStack() as until_closed, lasthop.run(agent, **options) as run, noted_body(run, until_closed, steps):
        yield run


@contextmanager
def noted_body(run: lasthop.Run, until_closed: ExitStack, steps: int = 2) -> Iterator[None]:
    """`until_closed` must outlast the run."""
    if random.random() < _JUDGED_SHARE:
        until_closed.callback(_note_the_verdict, run)
    until_closed.enter_context(working("run", run.id, session=run.session, task=run.task))
    for _ in range(steps):
        with run.stage(STEP):
            pass
    has_raised = True
    try:
        yield
        has_raised = False
    finally:
        note("closing", id=run.id, steps=steps, has_raised=has_raised)


def confirm_stored() -> None:
    asked_at = time.monotonic()
    if lasthop.flush():
        note("flushed", up_to=asked_at)


def _note_the_verdict(run: lasthop.Run) -> None:
    """As an application asks before it offers a retry."""
    asked_at = time.monotonic()
    with suppress(lasthop.StoreError, lasthop.NotFound):
        note("judged", task=run.task, retry_safety=lasthop.why(run.id).retry_safety, asked_at=asked_at)
