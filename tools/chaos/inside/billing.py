"""The guarded writes: bills at the outside service, with each way out of doubt, sync and async."""

import asyncio
import functools
import os
import random
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import httpx2

import lasthop
from tests.support.wire import TLS
from tools.chaos.inside.forks import fork
from tools.chaos.inside.runs import confirm_stored, noted_run
from tools.chaos.notes import note, working

REMEDIES = ("none", "reconcile", "key")
Bill = dict[str, Any]
fork_requests: deque[str] = deque(maxlen=1)
_asking_run: ContextVar[str] = ContextVar("asking_run")
"""A fork's write may outlast its run."""


def bill(remedy: str, vendor: str) -> Bill:
    """If a fork was ordered, the child races its parent for this very write."""
    _asking_run.set(lasthop.current_run().id)
    with suppress(IndexError):
        fork(lambda: _bill_unless_halted(remedy, vendor), fork_requests.pop())
    with noted_write(vendor, _asking_run.get()) as answered:
        time.sleep(_a_moment())
        return answered(_tool(remedy)(vendor))


async def abill(remedy: str, vendor: str) -> Bill:
    _asking_run.set(lasthop.current_run().id)
    with noted_write(vendor, _asking_run.get()) as answered:
        await asyncio.sleep(_a_moment())
        return answered(await _tool(remedy, is_async=True)(vendor))


def bill_in_a_new_run() -> None:
    vendor = f"fork-{uuid.uuid4().hex[:12]}"
    with suppress(lasthop.Halt), noted_run("fork", task=vendor) as run:
        _asking_run.set(run.id)
        _bill_unless_halted("none", vendor)
    confirm_stored()


@contextmanager
def noted_write(vendor: str, run_id: str) -> Iterator[Callable[[Bill], Bill]]:
    """Gives a function that notes what the caller got."""
    write_id = uuid.uuid4().hex

    def answered(result: Bill) -> Bill:
        note("answered", id=write_id, vendor=result.get("vendor"), halt=result.get("halt"))
        return result

    with working("write", write_id, vendor=vendor, run=run_id):
        try:
            yield answered
        except lasthop.Halt as halt:
            answered({"halt": halt.cause})
            raise


def ask_service(path: str, **arguments: object) -> Any:
    with httpx2.Client(verify=TLS, timeout=60) as client:
        return client.post(f"{os.environ['CHAOS_SERVICE']}/{path}", json=arguments).raise_for_status().json()


def _bill_unless_halted(remedy: str, vendor: str) -> None:
    with suppress(lasthop.Halt, httpx2.HTTPError):
        _tool(remedy)(vendor)


@functools.cache
def _tool(remedy: str, *, is_async: bool = False) -> Callable[[str], Any]:
    def order_for(vendor: str) -> dict[str, str | None]:
        key = lasthop.idempotency_key() if remedy == "key" else None
        return {"vendor": vendor, "key": key, "run": _asking_run.get()}

    def create_bill(vendor: str) -> dict:
        time.sleep(_a_moment())
        try:
            return ask_service("create", **order_for(vendor))
        except httpx2.HTTPError as error:
            return _admit_or_hide(error)
        finally:
            time.sleep(_a_moment())

    async def acreate_bill(vendor: str) -> dict:
        await asyncio.sleep(_a_moment())
        try:
            async with httpx2.AsyncClient(verify=TLS, timeout=60) as client:
                response = await client.post(f"{os.environ['CHAOS_SERVICE']}/create", json=order_for(vendor))
            return response.raise_for_status().json()
        except httpx2.HTTPError as error:
            return _admit_or_hide(error)
        finally:
            await asyncio.sleep(_a_moment())

    options = {"none": {}, "reconcile": {"reconcile": _find_bill}, "key": {"accepts_key": True}}[remedy]
    declare = lasthop.tool(
        effect="write", summary="Bill {vendor}", name=tool_name(remedy, is_async=is_async), **options
    )
    return declare(acreate_bill if is_async else create_bill)


def tool_name(remedy: str, *, is_async: bool = False) -> str:
    return f"bill_with_{remedy}" + "_async" * is_async


def _admit_or_hide(error: httpx2.HTTPError) -> Bill:
    """Many tools catch every error, and say that nothing was done."""
    if random.random() < 0.5:
        raise error
    return {"error": "The bill was not created."}


def _find_bill(call: Any) -> Any:
    return ask_service("find", **call.arguments) or lasthop.NOT_APPLIED


def _a_moment() -> float:
    """So that faults fall on each side of the intent, the action and the result."""
    return random.uniform(0, 0.02)
