"""Autonomous agents' work, put into the store with no worker."""

import time
from contextlib import contextmanager, suppress

import sqlalchemy as sa

import lasthop
from lasthop._diagnosis.reports.waking import after_run
from lasthop._facts.records import RunFilter
from lasthop._facts.wakes import AgentInfo, WorkerRecord
from lasthop._operations.access import open_store
from lasthop._public.run import Run
from lasthop._runtime.base import timers
from lasthop._runtime.base.ids import new_id
from lasthop._store.schema.tables import agent_tasks, wakes

LONG = "reconciliation-of-supplier-invoices-" * 3


def declared(name="fleet", **options):
    """With a worker that counts as alive."""
    info = AgentInfo(name, debounce={}, max_attempts=1, **options)
    open_store().wakes.declare(info, timers.first_slot)
    open_store().workers.beat(WorkerRecord(name, [name], "host", "elsewhere 1 1", 0, 600), 0)
    return info


@contextmanager
def working(info, session="s", reasons=("changed",)):
    """One attempt, as a worker makes it."""
    for reason in reasons:
        lasthop.wake(info.name, session=session, reason=reason)
    tasks = open_store().agent_tasks
    task = tasks.claim(info, session, info.name, new_id())
    options = lasthop.run(info.name, session=session, task=task.id)._life.options._replace(claim=task.claim)
    with suppress(RuntimeError), Run(options) as run:
        tasks.begin(task, run.id)
        yield run
    tasks.settle(task, after_run(task, info, open_store().runs.diagnose(RunFilter(id_prefix=run.id))[0], 0))


def backlog(store, agent, count, *, letters=0):
    """One overdue wake in each of `count` sessions, the first the oldest. Many have the same time."""
    now = time.time()
    pending = [
        {"id": new_id(), "session": f"{LONG}{n}", "reason": f"Invoice {n} changed", "at": now - 9000 + (n + 6) // 7}
        for n in range(count)
    ]
    dead = [{"id": new_id(), "session": f"{LONG}{n}", "ended_at": now - 9000 + n // 7} for n in range(letters)]
    with store.engine().begin() as connection:
        same = {"agent": agent, "priority": "state", "created_at": now - 9000, "has_data": False, "expires_at": now}
        connection.execute(sa.insert(wakes), [same | each for each in pending])
        same = {"agent": agent, "state": "dead", "attempts": 3, "cause": "process_lost", "diagnosis": "It was lost."}
        same |= dict.fromkeys(("epoch", "wakes", "forgiven", "created_at", "due_at"), 0)
        same |= dict.fromkeys(("is_reset", "is_for_human", "is_for_state"), False)
        if dead:
            connection.execute(sa.insert(agent_tasks), [same | each for each in dead])
