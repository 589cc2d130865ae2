"""The roles that are plain Python programs."""

import os
import random
import threading
import time
import uuid
from contextlib import suppress
from typing import Any

import httpx2

import lasthop
from lasthop._runtime.journal import outbox, recorder
from tests.support.wire import TLS
from tools.chaos.inside.billing import bill
from tools.chaos.inside.model_loop import bill_as_the_model_asks
from tools.chaos.inside.runs import confirm_stored, noted_run
from tools.chaos.notes import note, working

_SMALL_QUEUE = 100
resting = threading.Event()


class Mishap(Exception):
    """The application's own failure, after its writes."""


def work_on_tasks() -> None:
    lasthop.init(mode=os.environ["CHAOS_AGENT_MODE"])
    with httpx2.Client(base_url=os.environ["CHAOS_SERVICE"], verify=TLS, timeout=60) as board:
        while not resting.is_set():
            task = board.post("take_task", json={}).json()
            board.post("report_task", json={"name": task["name"], "is_done": _attempt(task)})
            if random.random() < 0.3:
                confirm_stored()


def _attempt(task: dict[str, Any]) -> bool:
    vendors = [f"{task['name']}-{letter}" for letter in "abc"]
    agent = "sdk" if task["uses_sdk"] else "plain"
    with suppress(lasthop.Halt, Mishap):
        with noted_run(agent, session=task["session"], task=task["name"]):
            if task["uses_sdk"]:
                bill_as_the_model_asks(task["remedy"], vendors)
            else:
                for vendor in vendors:
                    bill(task["remedy"], vendor)
            if task["fails"]:
                raise Mishap
        return True
    return False


def flood_the_queue() -> None:
    """Its queue is made small, so that records are really dropped."""
    outbox.MAX_QUEUED = recorder.MAX_QUEUED = _SMALL_QUEUE
    lasthop.init()
    while not resting.is_set():
        with noted_run("flood", steps=random.choice((5, 20, _SMALL_QUEUE))):
            time.sleep(0.15)
        if random.random() < 0.3:
            confirm_stored()


def send_wakes() -> None:
    lasthop.init()
    key, session = _new_event()
    while not resting.wait(random.uniform(0, 0.1)):
        with suppress(lasthop.StoreError), working("wake", uuid.uuid4().hex):
            note("wake acknowledged", id=lasthop.wake("fleet", session=session, reason="changed", key=key))
            key, session = _new_event()


def _new_event() -> tuple[str, str]:
    return uuid.uuid4().hex, f"region-{random.randrange(5)}"
