"""The error store: filters, storms, outages, processes and expiry."""

import itertools
import string
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from msgspec.structs import replace

import lasthop
from lasthop._facts.error_records import ErrorBatch, ErrorFilter, ErrorRecord, ErrorTally
from lasthop._runtime.errors import backlog, capturing
from lasthop._runtime.errors.api import capture, flush_errors, forget_errors, open_error_store
from lasthop._runtime.errors.fingerprint import Identity
from lasthop._runtime.errors.writers import error_writer
from lasthop._store.errors import tables
from tests.support.billing import Billing
from tests.support.error_records import dump, error_database, flushed_store, groups, lock_out_error_writers, records
from tests.support.ports import free_port
from tests.support.processes import cli, cli_json, eventually, python
from tests.support.relay import Relay

WORDS = ["".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=3)]
IMPORTS = """
        import logging, os, sys, lasthop
        from lasthop._runtime.errors.api import capture, flush_errors
        from lasthop._runtime.errors.handler import ErrorHandler
"""


def stored(*changes, tallies=None):
    plain = ErrorRecord("", 100, "f", "error", "capture", expires_at=time.time() + 3600)
    batch = ErrorBatch("writer", 1, [replace(plain, **change) for change in changes], tallies=tallies or {})
    open_error_store().append(batch)
    return batch


@pytest.mark.unmade_store
def test_the_migrations_give_the_declared_schema(store):
    open_error_store()
    history = tables.HISTORY
    with error_database().engine().connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": history.version_table})
        assert compare_metadata(context, tables.metadata) == []
    assert ScriptDirectory(history.folder).get_current_head() == history.revision


def test_each_filter_narrows_records_and_groups(store):
    known = {"run_id": "r", "session": "s", "task": "t", "request_id": "q", "tags": {"node": "1", "team": "x"}}
    stored(
        {"id": "a", "at": 1, "fingerprint": "a", "level": "warning", "message": "100% of a_b", **known},
        {"id": "b", "at": 2, "fingerprint": "b", "message": "100 of axb", "traceback": "ÜBER", "tags": {"node": "1"}},
        {"id": "c", "at": 3, "fingerprint": "c", "level": "critical", "error_type": "KeyError", "run_id": "r2"},
        {"id": "d", "at": 4, "fingerprint": "d", "expires_at": time.time(), **known},
    )
    for wanted, expected in [
        ({}, "abc"),
        *(({name: known[name]}, "a") for name in ("session", "task", "request_id", "tags")),
        ({"id": "b"}, "b"),
        ({"fingerprint": "c"}, "c"),
        ({"run_ids": ("r", "r2")}, "ac"),
        ({"tags": {"node": "1"}}, "ab"),
        ({"level": "error"}, "bc"),
        ({"text": "0%"}, "a"),
        ({"text": "A_B"}, "a"),
        ({"text": "über"}, "b"),
        ({"text": "keyerr"}, "c"),
        ({"since": 2}, "bc"),
        ({"until": 2}, "ab"),
        ({"session": "\0\ud800"}, ""),
    ]:
        assert "".join(each.id for each in records(**wanted)) == expected, wanted
        assert "".join(each.fingerprint for each in groups(**wanted)) == expected[::-1], wanted


def test_a_group_is_described_by_its_latest_match(store):
    batch = stored(
        *({"id": str(at), "at": at, "message": f"at {at}", "session": "s" if at < 3 else None} for at in (1, 2, 3)),
        tallies={"f": ErrorTally(600, time.time() + 3600, suppressed=5, dropped=2)},
    )
    open_error_store().append(batch)  # as after a commit whose answer was lost
    (group,) = groups(session="s")
    assert (group.message, group.count, group.first_at, group.last_at) == ("at 2", 2, 1, 2)
    assert (group.suppressed, group.suppressed_unmatched) == (0, 5)
    assert [group.suppressed for group in groups(until=599)] == [0]
    assert open_error_store().totals() == {"stored": 3, "suppressed": 5, "dropped": 2}


def test_pages_skip_nothing_among_equal_times(store):
    stored(*({"id": word, "fingerprint": word[1:], "at": 0.1 + at // 9} for at, word in enumerate(WORDS[:25])))
    errors = open_error_store()
    for find, cursor in [
        (errors.records, lambda record: (record.at, record.id)),
        (errors.groups, lambda group: (group.last_at, group.fingerprint)),
    ]:
        seen = []
        while page := find(ErrorFilter(limit=4, before=cursor(seen[-1]) if seen else None)):
            seen += page
        assert (len(seen), seen) == (25, find(ErrorFilter()))


def test_a_storm_is_counted_exactly_and_a_rare_error_gets_through(store, monkeypatch):
    formatted = []
    monkeypatch.setattr(capturing, "traceback_text", lambda error: formatted.append(1))
    with ThreadPoolExecutor(4) as pool:
        given = list(pool.map(lambda number: capture(ValueError(f"row {number}")), range(4000)))
        given += pool.map(lambda word: capture(OSError(word)), WORDS[:4000])
    assert capture(RuntimeError("rare"))
    kept = len(list(filter(None, given))) + 1
    assert flushed_store().totals() == {"stored": kept, "suppressed": 8001 - kept, "dropped": 0}
    assert kept == len(formatted) < 500
    (group,) = groups(text="ValueError")
    assert group.count + group.suppressed == 4000


def test_the_limits_hold_refill_and_keep_room_for_rare_errors():
    limits = backlog.Limiter()

    def admitted(identities, now=0):
        return sum(limits.admits(identity, now) for identity in identities)

    assert admitted([Identity("f", "p")] * 999) == 50
    assert admitted(Identity(word, "p") for word in WORDS) == 150
    assert admitted(Identity(f"storm{n}", f"place{n}") for _ in range(99) for n in range(30)) == 300
    assert admitted([Identity("rare", "elsewhere")] * 9) == 1
    assert admitted(Identity(word, word) for word in WORDS) == 499
    assert admitted([Identity("f", "p")] * 999, now=400) == 40
    admitted_later = sum(limits.admits(Identity(word, word), 1000 + at) for at, word in enumerate(WORDS))
    assert admitted_later > len(limits._buckets)


def test_a_locked_database_holds_up_neither_the_caller_nor_the_ledger(store, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_QUEUED", 5)
    monkeypatch.setattr(backlog, "_MAX_TALLIES", 3)
    open_error_store()
    with closing(lock_out_error_writers()):
        given = [capture(message=WORDS[0])]
        eventually(lambda: error_writer().backlog._offered)  # tallies are bounded per batch, so the rest must share one
        given += [capture(message=word) for word in WORDS[1:20]]
        assert not flush_errors(0.3)
        with lasthop.run("billing") as run:
            Billing().create_bill()
        assert [effect.status for effect in lasthop.why(run.id).side_effects] == ["done"]
    assert [record.id for record in records()] == given[:5]
    assert open_error_store().totals() == {"stored": 5, "suppressed": 0, "dropped": 15}
    assert len(error_database().sql("SELECT DISTINCT fingerprint FROM lasthop_error_tallies")) == 4


def test_an_outage_starts_no_loop_and_loses_nothing(processes):
    Path("errors").write_text("A file where the folder should be.")
    source = """
        logging.basicConfig(level=logging.DEBUG, handlers=[ErrorHandler(logging.DEBUG), logging.StreamHandler()])
        logging.getLogger("sqlalchemy").setLevel(logging.DEBUG)
        logging.error("during the outage")
        print(flush_errors(60), flush_errors(60))
        sys.stdin.readline()
        print(flush_errors(60), flush_errors(60))
    """
    app = processes.python(IMPORTS + source, env={"LASTHOP_ERRORS_URL": "sqlite:///errors/errors.db"})
    assert app.stdout.readline() == "False False\n"
    Path("errors").unlink()
    assert app.communicate("\n")[0] == "True True\n"
    logged = Path("stderr_0.txt").read_text()
    assert (logged.count("error records are kept in memory"), "INSERT INTO lasthop_errors" in logged) == (1, True)
    lasthop.init(errors_url="sqlite:///errors/errors.db")
    assert [record.message for record in records()] == ["during the outage"]


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
def test_a_server_that_hangs_gets_the_records_later_and_lets_a_process_end(store, postgres):
    with Relay(postgres.port) as relay:
        url = store.url.replace(str(postgres.port), str(relay.port))
        lasthop.init(errors_url=url)
        open_error_store()
        relay.flowing.clear()
        given = capture(ValueError("meanwhile"))
        assert not flush_errors(0.3)
        script = python(IMPORTS + "        capture(message='lost')", env={"LASTHOP_ERRORS_URL": url})
        assert "could not store 1 error records" in script.stderr
        relay.flowing.set()
        eventually(lambda: flush_errors(60))
        assert [record.id for record in records()] == [given]


@pytest.mark.starts_processes
def test_reading_a_store_that_is_away_raises():
    url = f"postgresql://127.0.0.1:{free_port()}/app"
    lasthop.init(errors_url=url)
    with pytest.raises(lasthop.StoreError):
        open_error_store()
    assert "failed  errors" in cli("doctor", status=1, env={"LASTHOP_ERRORS_URL": url}).stdout


@pytest.mark.starts_processes
def test_a_short_script_and_its_forks_store_each_error_once(store):
    source = """
        capture(message="before")
        for is_open in (False, True):
            if os.fork() == 0:
                capture(message=f"child {is_open}")
                os._exit(0)
            os.wait()
            flush_errors(60)
        capture(message="last")
    """
    python(IMPORTS + source)
    python(IMPORTS + "        capture(message='only')")
    assert sorted(record.message for record in records()) == ["before", "child False", "child True", "last", "only"]


@pytest.mark.starts_processes
def test_a_script_that_ends_at_once_creates_the_store(store):
    python(IMPORTS + "        logging.getLogger().addHandler(ErrorHandler()); logging.error('only')")
    assert [record.message for record in records()] == ["only"]


def test_without_threads_a_flush_stores_the_errors(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    given = capture(message="late")
    assert [record.id for record in records()] == [given]


@pytest.mark.starts_processes
def test_forgetting_a_session_leaves_no_copy(store):
    forget_errors("s")
    assert not Path(".lasthop/lasthop-errors.db").exists()
    assert store.is_sqlite or store.sql("SELECT to_regclass('lasthop_error_version')") == [(None,)]
    python(IMPORTS + "        capture(message='Zanzibar', session='s', tags={'city': 'Zanzibar'})")
    assert "Zanzibar" in dump()
    capture(message="Zanzibar, still queued", session="s")
    kept = capture(message="another's", session="other")
    forget_errors("s")
    on_disk = b"".join(path.read_bytes() for path in Path(".lasthop").glob("lasthop-errors.db*")).decode("latin-1")
    assert "zanzibar" not in (dump() + on_disk).lower()
    assert [record.id for record in records()] == [kept]


def leave_expired_errors():
    lasthop.init(errors_days=1)
    error_writer().close()  # or it would prune them
    tallies = {"f": ErrorTally(0, 1, suppressed=1)}
    stored(
        *({"id": word, "message": "Old", "tags": {"a": "Old"}, "expires_at": 1} for word in WORDS[:600]),
        tallies=tallies,
    )
    assert "Old" in dump()


@pytest.mark.starts_processes
def test_prune_deletes_expired_errors_and_doctor_counts_the_rest(store):
    leave_expired_errors()
    assert open_error_store().totals() == {"stored": 0, "suppressed": 0, "dropped": 0}
    assert cli_json("prune")["errors"] == 600
    assert "Old" not in dump()
    assert error_database().sql("SELECT * FROM lasthop_error_tallies") == []
    lasthop.init()
    capture(message="new")
    flushed_store()
    (check,) = [check for check in cli_json("doctor") if check["name"] == "errors"]
    assert (check["status"], check["detail"].partition(", in")[0]) == ("ok", "1 record, 0 rate-limited, 0 dropped")


def test_a_process_that_records_errors_prunes_by_itself(store):
    leave_expired_errors()
    lasthop.init()
    capture(message="new")
    eventually(lambda: "Old" not in dump())
    assert [record.message for record in records()] == ["new"]
