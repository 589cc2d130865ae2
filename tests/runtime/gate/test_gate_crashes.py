"""Real processes are killed, or frozen, at each point around a write to a service that counts calls."""

import os
import signal
import sqlite3
from contextlib import closing

import pytest

import lasthop
from lasthop._operations.access import open_store
from lasthop._store.db.postgresql import PostgreSQL
from lasthop.testing import Call
from tests.support.billing import attempt, model, statuses
from tests.support.outside import POINTS, Biller, Outside
from tests.support.postgres import Postgres
from tests.support.processes import IMPORTABLE, eventually, hear, python, send

VENDORS = ["Acme", "Birch", "Cedar"]
BILLS = [{"bill": number, "vendor": vendor} for number, vendor in enumerate(VENDORS, 1)]
DOUBTFUL = ("after_intent", "after_action")

# It waits at the given point of the second write, and goes on if it is told to.
AGENT = f"""{IMPORTABLE}
import lasthop
from tests.support.outside import Biller
from tests.support.processes import hear, tell

outside_url, provider_url, remedy, stop_at = sys.argv[1:]

def at(point, vendor):
    if (point, vendor) == (stop_at, "Birch"):
        tell(run.id)
        if hear() == "refuse":
            raise lasthop.ToolError("closed", "The books are closed.", applied=False)

lasthop.init()
try:
    with lasthop.run("billing", session="chat", task="message-1") as run:
        Biller(outside_url, remedy, at).follow(provider_url)
except lasthop.Halt as halt:
    tell(halt.cause)
except lasthop.ToolError as error:
    tell(error.code)
else:
    tell("finished")
"""


def billing(*vendors):
    return model(*([Call("create_bill", {"vendor": vendor})] for vendor in vendors))


class Scene:
    def __init__(self, store, provider, processes, outside):
        self.store, self.provider, self.outside = store, provider, outside
        self._processes = processes
        provider.play(billing(*VENDORS))

    def _start(self, point, remedy, env=None):
        self.remedy = remedy
        self.process = self._processes.python(AGENT, self.outside.url, self.provider.url, remedy, point, env=env)
        self.first_id = hear(self.process)

    def kill(self, point, remedy="none"):
        self._start(point, remedy)
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL

    def freeze(self, point, remedy="none", **env):
        self._start(point, remedy, {"LASTHOP_LOST_AFTER": "1", **env})
        eventually(self._freeze_between_transactions)
        eventually(lambda: self.first().state == "lost")

    def _freeze_between_transactions(self):
        """A process that is frozen with the store's lock holds up every writer, which is another matter."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        if self.store.is_sqlite:
            try:
                with closing(sqlite3.connect(self.store.path, timeout=0, isolation_level=None)) as connection:
                    connection.execute("BEGIN IMMEDIATE")
                return True
            except sqlite3.OperationalError:
                pass
        elif not self.store.sql(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
            "AND xact_start IS NOT NULL AND pid != pg_backend_pid()"
        ):
            return True
        self.process.send_signal(signal.SIGCONT)
        return False

    def wake(self, order="go"):
        """How its run ends."""
        self.process.send_signal(signal.SIGCONT)
        send(self.process, order)
        ending = hear(self.process)
        assert self.process.wait() == 0
        return ending

    def first(self):
        return lasthop.why(self.first_id)

    def billed(self):
        return [vendor for vendor, _ in self.outside.calls]

    def doubts(self):
        return [effect.id for effect in self.first().side_effects if effect.status == "in_doubt"]

    def duplicated(self):
        return [each for found in self.first().findings if found.code == "effect_duplicated" for each in found.evidence]

    def retry(self, **options):
        self.biller = Biller(self.outside.url, self.remedy)
        with attempt(**options) as self.run:
            return self.biller.follow(self.provider.url)

    def retry_is_held_by_doubt(self):
        calls, (doubt,) = list(self.outside.calls), self.doubts()
        with pytest.raises(lasthop.Halt, match=doubt) as raised:
            self.retry()
        verdict = lasthop.why(self.run.id)
        assert (raised.value.cause, verdict.cause) == ("effect_in_doubt", "effect_in_doubt")
        assert (verdict.retry_safety, self.doubts(), self.outside.calls) == ("needs_decision", [doubt], calls)
        return doubt


@pytest.fixture
def scene(store, provider, processes, short_catch_up):
    with Outside() as outside:
        yield Scene(store, provider, processes, outside)


@pytest.mark.parametrize(
    ("point", "ledger", "safety"),
    [
        ("before_intent", ["done"], "resumes"),
        ("after_intent", ["done", "in_doubt"], "needs_decision"),
        ("after_action", ["done", "in_doubt"], "needs_decision"),
        ("after_result", ["done", "done"], "resumes"),
    ],
)
def test_after_a_kill_a_retry_finishes_or_waits_for_a_person(scene, point, ledger, safety):
    scene.kill(point)
    verdict = scene.first()
    assert ([effect.status for effect in verdict.side_effects], verdict.retry_safety) == (ledger, safety)
    assert scene.outside.bills == VENDORS[: 1 if point in POINTS[:2] else 2]

    if point in DOUBTFUL:
        for _ in range(2):
            doubt = scene.retry_is_held_by_doubt()
        found = scene.outside.find("Birch")
        lasthop.resolve(doubt, happened=found is not None, result=found, by="ann")
    for _ in range(2):
        assert scene.retry() == BILLS
    assert (scene.outside.called_for, scene.doubts(), scene.duplicated()) == (VENDORS, [], [])
    assert statuses(scene.run).count("done") == 3


@pytest.mark.parametrize("point", POINTS)
def test_after_a_kill_reconcile_settles_the_doubt(scene, point):
    scene.kill(point, "reconcile")
    assert len(scene.doubts()) == (point in DOUBTFUL)
    assert scene.retry() == BILLS
    assert scene.biller.lookups == (["Birch"] if point in DOUBTFUL else [])
    assert (scene.outside.called_for, scene.doubts()) == (VENDORS, [])
    assert statuses(scene.run) == ["done", *["failed"] * (point == "after_intent"), "done", "done"]


@pytest.mark.parametrize("point", POINTS)
def test_after_a_kill_a_write_that_accepts_a_key_is_driven_again_under_it(scene, point):
    scene.kill(point, "key")
    assert len(scene.doubts()) == (point in DOUBTFUL)
    assert scene.retry() == BILLS
    assert scene.outside.called_for == ["Acme", *["Birch"] * (2 if point == "after_action" else 1), "Cedar"]
    assert len(set(scene.outside.calls)) == len({key for _, key in scene.outside.calls}) == 3
    assert (scene.outside.bills, statuses(scene.run)) == (VENDORS, ["done"] * 3)


def test_the_turns_before_a_killed_processs_last_write_are_on_the_tape(scene):
    scene.kill("after_result")
    scene.provider.play(billing("Acme Inc.", "Birch Ltd.", "Cedar"))
    assert scene.retry() == BILLS
    assert [turn.served for turn in lasthop.why(scene.run.id).turns] == [True, True, False, False]
    assert scene.outside.called_for == VENDORS


def test_not_applied_does_not_count_while_a_frozen_process_may_yet_write(scene):
    scene.freeze("after_intent", "reconcile")
    scene.retry_is_held_by_doubt()
    assert scene.biller.lookups == ["Birch"]

    assert scene.wake() == "finished"
    assert scene.retry() == BILLS
    assert (scene.outside.called_for, scene.first().state, scene.doubts()) == (VENDORS, "finished", [])
    assert scene.duplicated() == []


def test_not_applied_counts_once_the_frozen_process_is_dead(scene):
    scene.freeze("after_intent", "reconcile")
    scene.retry_is_held_by_doubt()
    scene.process.kill()
    scene.process.wait()
    assert scene.retry() == BILLS
    assert scene.outside.called_for == VENDORS


@pytest.mark.parametrize(("point", "remedy"), [("after_action", "reconcile"), ("after_intent", "key")])
def test_a_late_waker_that_was_overtaken_repeats_nothing_and_is_not_halted(scene, point, remedy):
    scene.freeze(point, remedy)
    assert scene.retry() == BILLS
    assert scene.wake() == "finished"
    assert (scene.outside.bills, statuses(scene.run), scene.duplicated()) == (VENDORS, ["done"] * 3, [])


def test_a_late_write_that_a_person_had_ruled_out_is_reported_as_duplicated(scene):
    scene.freeze("after_intent")
    doubt = scene.retry_is_held_by_doubt()
    lasthop.resolve(doubt, happened=False)
    assert scene.retry() == BILLS
    assert scene.duplicated() == []

    scene.wake()
    assert (scene.outside.bills, scene.duplicated()) == ([*VENDORS, "Birch"], [doubt])
    assert "effect_duplicated" in [finding.code for finding in lasthop.why(scene.run.id).findings]


def test_a_late_refusal_of_a_write_that_a_person_had_confirmed_is_reported_too(scene):
    scene.freeze("after_intent")
    (doubt,) = scene.doubts()
    lasthop.resolve(doubt, happened=True)
    assert scene.wake("refuse") == "closed"
    assert (scene.outside.bills, scene.duplicated()) == (["Acme"], [doubt])


@pytest.mark.parametrize("point", ["before_intent", "after_result"])
def test_a_late_waker_makes_no_write_that_diverges_from_the_retrys(scene, point):
    scene.freeze(point)
    vendors = ["Acme", "Birch" if point == "after_result" else "Birch Ltd.", "Cedar Ltd."]
    scene.provider.play(billing(*vendors))
    scene.retry()
    scene.provider.play(billing(*VENDORS))
    assert scene.wake() == scene.first().cause == "retry_diverged"
    assert (scene.outside.called_for, statuses(scene.run)) == (vendors, ["done", "done", "done", "refused"])


def test_an_intent_outlasts_a_crash_of_a_database_that_does_not_sync_its_commits(postgres):
    server = Postgres(postgres.binaries)
    # Without these the server's own writer would soon flush the commit, and hide the loss.
    server.start(options="-c synchronous_commit=off -c wal_writer_delay=10000 -c wal_writer_flush_after=1GB")
    try:
        lasthop.init(server.new_database())
        with attempt(task="makes the tables"):
            lasthop.flush()
        server.stop()
        server.start(options="-c synchronous_commit=off -c wal_writer_delay=10000 -c wal_writer_flush_after=1GB")
        with attempt() as run:
            lasthop.flush()
            lasthop.tool(effect="write", name="pay")(lambda: server.stop("immediate"))()
        server.start()
        eventually(lasthop.flush)
        assert [effect.tool for effect in lasthop.why(run.id).side_effects] == ["pay"]
    finally:
        server.destroy()


@pytest.mark.sqlite_only
@pytest.mark.starts_processes
def test_a_fork_that_tears_down_its_parents_admitted_write_does_not_withdraw_it(store):
    source = """
        import asyncio, os, time
        import lasthop

        @lasthop.tool(effect="write")
        async def pay():
            os._exit(0)  # it has paid, and dies before it can say so

        def is_admitted(run):
            return [effect.status for effect in lasthop.why(run.id).side_effects] == ["in_flight"]

        async def main():
            with lasthop.run("billing", task="pay") as run:
                print(run.id, flush=True)
                call = asyncio.create_task(pay())
                while not is_admitted(run):  # one turn of the loop at a time, so that the body has not begun
                    await asyncio.sleep(0)
                    time.sleep(0.05)
                if not (child := os.fork()):
                    call.get_coro().close()  # as the collector does with another thread's tasks
                    os._exit(0)
                os.waitpid(child, 0)
                await call

        asyncio.run(main())
    """
    verdict = lasthop.why(python(source).stdout.strip())
    assert ([effect.status for effect in verdict.side_effects], verdict.retry_safety) == (
        ["in_doubt"],
        "needs_decision",
    )


TYPED_AGAIN = {"task": "message-2", "carry_over": 600}


def test_a_run_that_comes_back_repeats_nothing_of_the_task_typed_while_it_read_lost(scene):
    scene.freeze("before_intent", LASTHOP_CARRY_OVER="600")
    assert scene.retry(**TYPED_AGAIN) == BILLS
    assert lasthop.flush()
    assert (scene.wake(), scene.billed()) == ("finished", VENDORS)


def test_that_task_repeats_nothing_of_the_run_though_it_has_finished_since(scene, monkeypatch):
    scene.freeze("before_intent", LASTHOP_CARRY_OVER="600")
    with attempt(**TYPED_AGAIN):
        assert lasthop.flush()
        # A heartbeat that was sent to PostgreSQL in good time, and arrives only now.
        ((sent_at,),) = scene.store.sql("SELECT min(heartbeat_at) FROM lasthop_runs")
        with monkeypatch.context() as late:
            late.setattr(PostgreSQL, "now", lambda *_: sent_at)
            open_store().journal.beat([scene.first_id])
        assert scene.wake() == "finished"
        assert Biller(scene.outside.url).follow(scene.provider.url) == BILLS
    assert scene.billed() == VENDORS


def test_a_task_typed_after_that_run_has_finished_is_a_new_request(scene):
    scene.freeze("before_intent", LASTHOP_CARRY_OVER="600")
    assert scene.wake() == "finished"
    scene.retry(**TYPED_AGAIN)
    assert scene.billed() == VENDORS * 2


def test_so_is_one_typed_after_its_notice_was_dismissed_though_it_stops_later(scene):
    scene.freeze("before_intent", LASTHOP_CARRY_OVER="600")
    lasthop.session("chat").dismiss()
    with attempt(**TYPED_AGAIN):
        assert lasthop.flush()
        assert scene.wake("refuse") == "closed"
        Biller(scene.outside.url).follow(scene.provider.url)
    assert scene.billed() == ["Acme", *VENDORS]
