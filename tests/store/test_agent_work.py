"""What the store says of agents' runs, wakes and dead letters, and what an operator does to them."""

import time

import pytest

import lasthop
from lasthop._facts.wakes import AgentInfo, WakeFilter
from lasthop._operations import agents
from lasthop._operations.access import open_store
from lasthop.testing import Reply
from tests.support.fleets import backlog, declared, working
from tests.support.troubles import Chat
from tests.support.workers import wake


@pytest.fixture
def seen_later(monkeypatch):
    """The queue's and the run's link, and the sessions that get an event, as they will be if nothing moves."""

    def seen(seconds, agent="fleet"):
        store, now = open_store(), time.time() + seconds
        with monkeypatch.context() as patch:
            patch.setattr(store._database, "now", lambda _: now)
            for worker in store.workers.alive_and_lost()[0]:
                store.workers.beat(worker, 0)
            (status,) = (each for each in agents.statuses(store, 30) if each.name == agent)
            late = {session for _, session, _ in store.wakes.all_overdue(30, store.runs.diagnose)[1]}
        return status.chain[2].status, status.chain[4].status, late

    return seen


def all_pages(read):
    rows = []
    while page := read(rows[-1][0] if rows else None):
        rows += page
    return [row for _, row in rows]


def test_a_run_that_stands_still_is_told_from_one_that_is_slow(store, seen_later):
    lasthop.init(lost_after=3600)
    fleet, _ = declared(), declared("other")

    @lasthop.tool(effect="read")
    def export():
        assert [seen_later(40), seen_later(310)] == [("unknown", "unknown", set()), ("unknown", "failed", {"s"})]

    with working(fleet) as run:
        with working(fleet, "newer"):
            pass
        wake()
        lasthop.wake("other", session="s", reason="too")
        assert [seen_later(1), seen_later(40)] == [("ok", "ok", set()), ("unknown", "failed", {"s"})]
        assert seen_later(40, "other")[0] == "failed"
        with lasthop.run("child"):
            export()
        with lasthop.run("helper", task="of its own") as helper, helper.stage("crunching"):
            assert seen_later(40)[1:] == ("unknown", set())
        run._live._clock_offset += 100
        with run.stage("later"):
            pass
        assert seen_later(110) == ("ok", "ok", set())
    with working(fleet):
        # It is now known to be silent for 100 s when all is well.
        assert [seen_later(150)[1], seen_later(250)[1]] == ["unknown", "failed"]
        open_store().workers.remove("fleet")
        assert seen_later(40)[2] == {"s"}


def test_pages_give_each_row_once_and_marks_are_counted(store):
    declared()
    backlog(store, "fleet", 130, letters=30)
    opened, everything = open_store(), WakeFilter()
    for oldest_first in (True, False):
        found = all_pages(lambda at, way=oldest_first: agents.wakes(opened, everything, 30, at, 20, oldest_first=way))
        assert [each.at for each in found] == sorted((each.at for each in found), reverse=not oldest_first)
        assert len({each.id for each in found}) == len(found) == 130
    sessions = all_pages(lambda at: agents.sessions(opened, 30, (None, None), at, 20))
    letters = all_pages(lambda at: agents.dead_letters(opened, ("fleet", None), None, at, 4))
    assert [len(sessions), len({each.session for each in sessions})] == [130, 130]
    assert [len(letters), len({each.id for each in letters})] == [30, 30]

    keyed = wake(key="k")
    assert [agents.mark_wakes(opened, WakeFilter(ids=[keyed]), is_processed=True) for _ in range(2)] == [1, 0]
    assert agents.mark_wakes(opened, WakeFilter(agent="other"), is_processed=False) == 0
    assert (agents.mark_wakes(opened, WakeFilter(agent="fleet"), is_processed=False), wake(key="k")) == (130, keyed)
    (status,) = agents.statuses(opened, 30)
    assert (status.pending, status.processed, opened.agent_tasks.claim(AgentInfo("fleet"), "s", "w", "t")) == (
        0,
        1,
        None,
    )
    states = [wake.state for _, wake in agents.wakes(opened, everything, 30, None, 2, oldest_first=False)]
    assert states == ["marked_processed", "cancelled"]
    list(opened.retention.prune_steps(0))
    assert agents.statuses(opened, 30)[0].processed == 0


def test_a_second_click_changes_nothing_and_a_discard_is_undone(store):
    fleet, opened = declared(), open_store()
    with working(fleet, "waits") as paused:
        paused.pause()
    with working(fleet) as run:
        lasthop.outcome(run.id, ok=False, evaluator="thumbs")
    before = agents.dead_letters(opened, (None, None), None, None, 9)
    assert before[0][1].error == "thumbs: not ok"
    for task in (run.task, paused.task):
        assert [act(opened, task)[1] for act in (agents.discard, agents.restore) for _ in range(2)] == [True, False] * 2
    assert agents.dead_letters(opened, (None, None), None, None, 9) == before
    assert [agents.requeue(opened, run.task, 1)[1] for _ in range(2)] == [True, False]
    assert [each.in_words for each in agents.at_stake(opened, ["s"])["s"]] == ["1 requeued or retried task"]
    with working(fleet, reasons=()):
        raise RuntimeError
    assert [agents.requeue(opened, run.task, attempts)[1] for attempts in (1, 2)] == [False, True]


@pytest.mark.sqlite_only
def test_only_runs_that_ask_a_model_for_nothing_give_a_warning(store, provider):
    fleet, look = declared(), lasthop.tool(effect="read", name="look")(lambda: None)

    def after(times, work):
        for _ in range(times):
            with working(fleet):
                work()
        (status,) = agents.statuses(open_store(), 30)
        return len(status.warnings), len(status.notes)

    assert [after(times, lambda: Chat(provider).turn(Reply("Nothing."))) for times in (4, 1)] == [(0, 0), (1, 0)]
    assert after(1, look) == (0, 1)
    assert after(1, lasthop.tool(effect="write", name="mend")(lambda: None)) == (0, 0)


def test_a_retired_agents_hook_does_not_hold_the_session(store):
    declared(has_reset_hook=True, session="s")
    lasthop.session("s").reset()
    lasthop.wake("other", session="s", reason="too")
    tasks = open_store().agent_tasks
    assert tasks.claim(AgentInfo("other"), "s", "w", "t") is None
    open_store().wakes.retire("fleet")
    assert tasks.claim(AgentInfo("other"), "s", "w", "t").wakes == 1
