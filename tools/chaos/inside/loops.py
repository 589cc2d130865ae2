"""The roles that are plain Python programs."""

import os
import random
import threading
import time
import uuid
from contextlib import suppress

import lasthop
from lasthop._runtime.journal import outbox, recorder
from tools.chaos.board import Task
from tools.chaos.inside.attempts import attempt
from tools.chaos.inside.billing import ask_service
from tools.chaos.inside.runs import confirm_stored, noted_run
from tools.chaos.notes import note, working

SESSIONS = [f"region-{number}" for number in range(5)]
SESSIONS_TO_RESET = SESSIONS[:2]
"""A reset excuses the loss of every wake before it, so the others are spared."""
_SMALL_QUEUE = 100
resting = threading.Event()


def work_on_tasks() -> None:
    lasthop.init(mode=os.environ["CHAOS_AGENT_MODE"])
    while not resting.is_set():
        task = Task(**ask_service("take_task", is_far="CHAOS_FAR_HOST" in os.environ))
        ask_service("report_task", name=task.name, is_done=attempt(task))
        if random.random() < 0.3:
            confirm_stored()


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
    key, session, asked_at = _new_event()
    while not resting.wait(random.uniform(0, 0.1)):
        with suppress(lasthop.StoreError), working("wake", uuid.uuid4().hex):
            wake = lasthop.wake("fleet", session=session, reason="changed", key=key)
            note("wake acknowledged", id=wake, session=session, asked_at=asked_at)
            key, session, asked_at = _new_event()


def reset(session: str, fault: str) -> None:
    """One that raises may have taken effect all the same."""
    asked_at = time.monotonic()
    note("reset asked", session=session, fault=fault)
    with suppress(lasthop.StoreError):
        lasthop.session(session).reset()
        note("reset", session=session, fault=fault, asked_at=asked_at)


def _new_event() -> tuple[str, str, float]:
    return uuid.uuid4().hex, random.choice(SESSIONS), time.monotonic()
