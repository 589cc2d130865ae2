"""One attempt at a task from the board, in each style of agent. Each returns whether the task is done."""

import asyncio
import os
import random
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, suppress

import httpx2

import lasthop
from tools.chaos.board import Task
from tools.chaos.inside import model_loops
from tools.chaos.inside.billing import ask_service, bill
from tools.chaos.inside.gateway_client import bill_through_the_gateway
from tools.chaos.inside.runs import noted_body, noted_run

_CARRY_OVER_S = 86400
_LOOKS = 5


class Mishap(Exception):
    """The application's own failure, after its writes."""


def attempt(task: Task) -> bool:
    with suppress(lasthop.Halt, Mishap, httpx2.HTTPError):
        return _STYLES[task.style](task)
    return False


def _plain(task: Task) -> bool:
    with noted_run("plain", session=task.session, task=task.name):
        return _then(task, all("bill" in bill(task.remedy, vendor) for vendor in task.vendors))


def _threads(task: Task) -> bool:
    with noted_run("threads", session=task.session, task=task.name):
        return _then(task, model_loops.bill_in_threads(task.remedy, task.vendors))


def _async(task: Task) -> bool:
    async def main() -> bool:
        with ExitStack() as until_closed:
            async with lasthop.run("async", session=task.session, task=task.name) as run:
                with noted_body(run, until_closed):
                    return _then(task, await model_loops.bill_in_tasks(task.remedy, task.vendors))

    return asyncio.run(main())


def _stream(task: Task) -> bool:
    def answer() -> Iterator[str]:
        with noted_body(lasthop.current_run(), until_closed):
            yield from model_loops.stream_and_bill(task.remedy, task.vendors)
            _then(task, True)

    with ExitStack() as until_closed:
        pieces = list(lasthop.stream(answer(), "stream", session=task.session, task=task.name))
    return "".join(pieces).endswith(model_loops.ALL_DONE)


def _async_stream(task: Task) -> bool:
    async def answer() -> AsyncIterator[str]:
        with noted_body(lasthop.current_run(), until_closed):
            async for piece in model_loops.astream_and_bill(task.remedy, task.vendors):
                yield piece
            _then(task, True)

    async def read() -> list[str]:
        return [each async for each in lasthop.stream(answer(), "async stream", session=task.session, task=task.name)]

    with ExitStack() as until_closed:
        return "".join(asyncio.run(read())).endswith(model_loops.ALL_DONE)


def _typed_again(task: Task) -> bool:
    """A user who sees that the last try has stopped mostly types the request again. Else they press Retry."""
    given_up = _seen_to_stop(task) if task.attempts > 1 and random.random() < 0.8 else None
    message = task.attempts if given_up else task.message
    options = {"session": task.name, "task": f"{task.name}.{message}", "tags": {"try": task.attempts}}
    with noted_run("typed again", carry_over=_CARRY_OVER_S, **options) as run:
        is_stored = given_up and lasthop.flush()
        earlier = ask_service("add_run", name=task.name, run_id=run.id)
        if given_up:
            is_the_same_request = is_stored and all(_has_no_answer(each, each == given_up) for each in earlier)
            if not (is_the_same_request and ask_service("type_again", name=task.name, attempts=task.attempts)):
                raise Mishap
        return _then(task, model_loops.bill_in_threads(task.remedy, task.vendors))


def _seen_to_stop(task: Task) -> str | None:
    # SQLite's processes share one clock, but here each has its own. A step makes a healthy run read lost to some.
    stops = ("stopped",) if os.environ["LASTHOP_URL"].startswith("sqlite") else ("stopped", "lost")
    for _ in range(_LOOKS):
        with suppress(lasthop.StoreError):
            notice = lasthop.session(task.name).notice()
            if notice and notice.state in stops and lasthop.why(notice.run_id).tags["try"] == task.attempts - 1:
                return notice.run_id
        time.sleep(0.1)
    return None


def _has_no_answer(run_id: str, was_given_up: bool) -> bool:
    """After an answer, or beside a retry that is under way, a second message is a second request."""
    try:
        return lasthop.why(run_id).state in ("stopped", "lost", *(["running"] if was_given_up else []))
    except lasthop.NotFound:
        return True
    except lasthop.StoreError:
        return False


def _then(task: Task, is_done: bool) -> bool:
    if task.fails:
        raise Mishap
    return is_done


_STYLES: dict[str, Callable[[Task], bool]] = {
    "plain": _plain,
    "threads": _threads,
    "async": _async,
    "stream": _stream,
    "async stream": _async_stream,
    "typed again": _typed_again,
    "gateway": bill_through_the_gateway,
}
