"""Stored sums and indexes give the same answers as a scan."""

import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

import lasthop
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import RunFilter
from lasthop._facts.spending import Judgement
from lasthop._facts.wakes import AgentInfo, Sequel, TaskState, WakeRecord
from lasthop._operations.access import open_store
from lasthop._operations.agents import statuses
from lasthop._operations.totals import health_of
from lasthop._runtime.journal import process
from lasthop._store.db.location import Location
from lasthop._store.rollups import folding, totals
from lasthop._store.schema import migrate
from lasthop._store.schema.tables import metadata
from lasthop._store.store import Store
from lasthop.testing import Reply
from tests.support import scenes
from tests.support.arrivals import Arrivals
from tests.support.processes import eventually
from tests.support.scans import cost_figures, scanned_cost_figures
from tests.support.verdicts import outline

ROLLUPS = ("lasthop_folded_tasks", "lasthop_run_counts", "lasthop_cost_sheets")
EVERYTHING = RunFilter(limit=10**6)


@pytest.fixture
def readers(store):
    """One goes by each run's own limit, and the others by a shorter and a longer one."""
    opened = [Store(Location.from_url(store.url), lost_after) for lost_after in (None, 600, 7200)]
    yield opened
    for each in opened:
        each.close()


def fold(store):
    list(store.rollups.fold_steps(wait=True))


def check_counts(reader, everything):
    for step_s, agent in itertools.product((60, 1800, 4 * 3600, DAY_S), (None, "billing")):
        since = (time.time() - 2.5 * DAY_S) // step_s * step_s
        expected = Counter(
            (int((each.run.header.started_at - since) // step_s), each.verdict.agent, *outline(each.verdict))
            for each in everything
            if each.run.header.started_at >= since and not each.verdict.parent_id
            if agent in (None, each.verdict.agent)
        )
        assert {row[:-1]: row.runs for row in reader.rollups.tally(since, step_s, agent)} == expected
    states, health = Counter(each.verdict.state for each in everything), health_of(reader)
    assert (health["runs"], health["running"], health["lost"]) == (len(everything), states["running"], states["lost"])


def check_costs(reader, everything):
    for since, agent in ((0, None), ((time.time() // DAY_S - 1) * DAY_S, "billing"), (time.time() - 2.3 * DAY_S, None)):
        assert cost_figures(reader.rollups.costs(since, agent)) == scanned_cost_figures(everything, since, agent)


def check(reader):
    everything = reader.runs.diagnose(EVERYTHING)
    check_counts(reader, everything)
    check_costs(reader, everything)


@pytest.mark.parametrize("seed", range(3))
def test_the_rollups_equal_a_scan_whatever_arrives_and_whenever_it_is_folded(store, readers, seed, monkeypatch):
    monkeypatch.setattr(folding, "STEP", 3)
    writer = readers[0]
    arrivals = Arrivals(seed, writer)
    for reader in readers * 4:
        for _ in range(25):
            arrivals.step()
            if arrivals.chance.random() < 0.3:
                next(writer.rollups.fold_steps(), None)
        if arrivals.chance.random() < 0.3:
            list(writer.retention.prune_steps(1.5 * DAY_S))
        check(reader)
    fold(writer)
    for reader in readers:
        check(reader)
    for run_id, evaluator in store.sql("SELECT run_id, evaluator FROM lasthop_judgements"):
        writer.runs.judge(run_id, Judgement(evaluator or None, "evaluator_failed"))
    check(writer)
    folded = writer.rollups.costs(0, None)
    writer.rollups.rebuild()
    check(writer)
    assert folded == writer.rollups.costs(0, None)


def test_pruning_everything_leaves_the_rollups_empty(store, readers):
    arrivals = Arrivals(0, readers[0])
    for _ in range(100):
        arrivals.step()
    store.sql("UPDATE lasthop_runs SET lost_after = 0")
    fold(readers[0])
    assert all(store.dump(table) for table in ROLLUPS)
    list(readers[0].retention.prune_steps(-2 * DAY_S))
    assert store.dump(*ROLLUPS) == ""


def test_writers_folds_and_pruning_may_all_run_at_once(store, readers, monkeypatch):
    monkeypatch.setattr(folding, "STEP", 5)

    def write(seed):
        arrivals = Arrivals(seed, readers[seed % 3])
        for _ in range(25):
            for move in (arrivals.new_run, arrivals.judge, *[arrivals.deliver] * 3, arrivals.repeat, arrivals.beat):
                move()

    with ThreadPoolExecutor(8) as pool:
        writers = [pool.submit(write, seed) for seed in range(5)]

        def meanwhile(work):
            while not all(writer.done() for writer in writers):
                work()
                time.sleep(0.01)

        duties = (lambda: fold(readers[0]), lambda: list(readers[1].rollups.fold_steps()))
        for each in [*writers, *(pool.submit(meanwhile, duty) for duty in duties)]:
            each.result()
        for each in [pool.submit(duty) for duty in (*duties, lambda: list(readers[2].retention.prune_steps(DAY_S)))]:
            each.result()
    fold(readers[0])
    check(readers[0])


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_fold_passes_over_a_run_that_a_writer_holds(store):
    """SQLite has one writer at a time."""
    held, _ = scenes.finished(task="a"), scenes.finished(task="b")
    opened = open_store()
    with closing(store.connect()) as writer:
        writer.execute(f"BEGIN; UPDATE lasthop_runs SET heartbeat_at = 1 WHERE id = '{held.id}'")
        fold(opened)
        assert store.sql("SELECT id FROM lasthop_runs WHERE is_folded IS NULL") == [(held.id,)]
        assert health_of(opened)["runs"] == 2


def test_a_reader_folds_a_backlog_and_answers_also_if_it_cannot(store, monkeypatch):
    monkeypatch.setattr(totals, "MOST_LEFT_UNFOLDED", 1)
    monkeypatch.setattr(totals, "_STEP_TIMEOUT_S", 0.2)
    for task in range(3):
        scenes.finished(task=task)
    opened = open_store()
    with closing(store.lock_out_writers()):
        assert (health_of(opened)["runs"], store.dump(*ROLLUPS)) == (3, "")
    monkeypatch.setattr(totals, "_STEP_TIMEOUT_S", 30)
    assert health_of(opened)["runs"] == len(store.sql("SELECT * FROM lasthop_folded_tasks")) == 3


def test_a_recording_process_folds_in_the_background(store):
    scenes.finished()
    lasthop.flush()
    process.recorder()._folding.due_at = 0
    eventually(lambda: store.dump("lasthop_folded_tasks"))


def test_every_filter_finds_what_a_scan_finds_page_by_page(store, readers):
    arrivals = Arrivals(1, readers[0])
    for _ in range(250):
        arrivals.step()
    fold(readers[0])
    arrivals.beat()
    choices = {
        "agent": ["billing"],
        "session": ["chat"],
        "task": ["a"],
        "state": ["finished", "stopped", "lost", "running"],
        "cause": ["process_lost", "rate_limited"],
        "blocker": ["unknown", "provider_dispatch"],
        "tags": [{"tier": "paid"}, {"tier": "free", "region": "eu"}],
        "since": [time.time() - 2 * DAY_S],
        "number": [2],
    }
    single = [(field, value) for field, values in choices.items() for value in values]

    def matches(each, field, value):
        if field == "tags":
            return value.items() <= each.run.header.tags.items()
        if field == "since":
            return each.run.header.started_at >= value
        return getattr(each.verdict, "terminal_blocker" if field == "blocker" else field) == value

    scans = [(reader, reader.runs.diagnose(EVERYTHING)) for reader in readers]
    pairs = itertools.combinations_with_replacement(single, 2)
    for given, (reader, everything) in zip(map(dict, pairs), itertools.cycle(scans)):
        place = RunFilter(**given).cursor_at
        expected = [place(each.run) for each in everything if all(matches(each, *item) for item in given.items())]
        found = []
        while page := reader.runs.diagnose(RunFilter(**given, limit=7, before=found[-1] if found else None)):
            found += [place(each.run) for each in page]
        assert found == sorted(expected, reverse=True), given
        assert reader.runs.count(RunFilter(**given), at_most=20) == min(20, len(expected)), given


def process_wakes(store, session, *times):
    for at in times:
        store.wakes.add(WakeRecord(f"{session}{at}", "triage", session, "timer", "due", None, at), None, 0)
    task = store.agent_tasks.claim(AgentInfo("triage"), session, "worker", f"task-{session}{times[0]}")
    store.agent_tasks.settle(task, Sequel(TaskState.DONE))


def sessions_shown(store):
    (status,) = statuses(store, 30)
    return status.processed, [(each.session, each.processed) for each in status.sessions]


def test_processed_wakes_are_counted_until_they_are_pruned(store):
    opened = open_store()
    opened.wakes.declare(AgentInfo("triage"), None)
    for session, *times in (("a", 9, 8), ("a", 1), ("b", 5), ("c", 7)):
        process_wakes(opened, session, *times)
    assert sessions_shown(opened) == (5, [("a", 3), ("c", 1), ("b", 1)])
    store.sql("UPDATE lasthop_agent_tasks SET ended_at = 1 WHERE id IN ('task-a9', 'task-c7')")
    list(opened.retention.prune_steps(DAY_S))
    assert sessions_shown(opened) == (2, [("b", 1), ("a", 1)])
    opened.rollups.rebuild()
    assert sessions_shown(opened) == (2, [("b", 1), ("a", 1)])


def test_a_store_from_before_the_rollups_gets_them(store):
    earlier = ScriptDirectory(migrate.MIGRATIONS).walk_revisions(head="0006")
    scenes.rate_limited(tags={"tier": "paid"})
    opened = open_store()
    opened.wakes.declare(AgentInfo("triage"), None)
    process_wakes(opened, "a", 1, 2)
    with store.engine().begin() as connection:
        rows = {name: connection.execute(table.select()).mappings().all() for name, table in metadata.tables.items()}
        metadata.drop_all(connection)
        for script in reversed(list(earlier)):
            script.module.upgrade(Operations(MigrationContext.configure(connection)))
        connection.exec_driver_sql("UPDATE lasthop_version SET version_num = '0006'")
        old = sa.MetaData()
        old.reflect(connection)
        for name in old.tables.keys() - {"lasthop_version", "lasthop_settings"}:
            for row in rows.get(name, ()):
                connection.execute(
                    old.tables[name].insert(), {column.name: row[column.name] for column in old.tables[name].c}
                )
    with closing(Store(Location.from_url(store.url))) as migrated:
        fold(migrated)
        assert store.dump("lasthop_cost_sheets")
        check(migrated)
        assert len(migrated.runs.diagnose(RunFilter(tags={"tier": "paid"}, since=1))) == 1
        assert sessions_shown(migrated) == (2, [("a", 2)])


def test_a_tag_does_not_make_a_run_a_replay(store):
    for name in ("replay_of", "replay-of"):
        scenes.play([Reply("Done.")], task=name, tags={name: "ticket-7"})
    replayed = scenes.finished(task="plain")
    with lasthop.replay(replayed.id):
        pass
    report = open_store().rollups.costs(0, None)
    assert (report.total.tasks, report.total.attempts, report.tasks_without_requests) == (2, 2, 1)
