"""Runs that tell the harness what they recorded, so that it can compare that with the store."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import lasthop
from tools.chaos.notes import note, working

STEP = "counted_step"


@contextmanager
def noted_run(agent: str, steps: int = 2, **options: str) -> Iterator[lasthop.Run]:
    with ExitStack() as until_closed, lasthop.run(agent, **options) as run:
        until_closed.enter_context(working("run", run.id))
        with noted_body(run, steps):
            yield run


@contextmanager
def noted_body(run: lasthop.Run, steps: int = 2) -> Iterator[None]:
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
