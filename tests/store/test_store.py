"""Migrations, files and retention."""

import stat
import time
from contextlib import suppress
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

import lasthop
from lasthop._runtime.journal import process
from lasthop._store.schema import migrate, tables
from tests.support.billing import Billing
from tests.support.processes import cli, cli_json, eventually, python

pytestmark = pytest.mark.unmade_store


def test_the_migrations_give_the_declared_schema(store):
    lasthop.flush()
    with store.engine().connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": tables.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
    assert ScriptDirectory(migrate.MIGRATIONS).get_current_head() == tables.REVISION


def test_many_processes_may_start_at_once_on_an_empty_store(store, processes):
    source = """
        import sys, alembic.script, psycopg, lasthop, lasthop._store.store
        print("ready")
        sys.stdin.readline()
        lasthop.init(ledger_timeout=60)
        with lasthop.run("app", session="s", task=sys.argv[1]) as run:
            lasthop.tool(effect="write", name="write")(lambda: None)()
            print(run.number)
    """
    starters = [processes.python(source, number) for number in range(8)]
    for starter in starters:
        starter.stdout.readline()
    for starter in starters:
        print(file=starter.stdin, flush=True)
    assert sorted(int(starter.communicate()[0]) for starter in starters) == list(range(1, 9))
    assert store.sql("SELECT count(*) FROM lasthop_effects WHERE status = 'done'") == [(8,)]


@pytest.mark.starts_processes
def test_a_store_from_a_newer_release_is_named_and_left_alone(store):
    cli("demo")
    store.sql("UPDATE lasthop_version SET version_num = '9999'")
    before = store.dump()
    (line,) = cli("runs", status=1).stderr.splitlines()
    assert "newer release" in line
    assert "newer release" in python("import lasthop\nwith lasthop.run('app'): lasthop.flush()").stderr
    assert store.dump() == before


def test_the_files_are_private_to_their_owner(processes):
    agent = processes.python(
        """
        import os, sys, lasthop
        from lasthop._runtime.journal import process
        os.umask(0)
        with lasthop.run("app") as run:
            lasthop.flush()
            process.close_all()
        print("done")
        sys.stdin.readline()
        """
    )
    agent.stdout.readline()
    paths = [Path(".lasthop"), *Path(".lasthop").rglob("*")]
    assert {".db", ".db-wal", ".db-shm", ".json"} <= {path.suffix for path in paths}
    assert {path: stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == dict.fromkeys(paths, 0)


def test_a_change_of_directory_does_not_move_the_store(monkeypatch, tmp_path):
    lasthop.init()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with lasthop.run("app"):
        lasthop.flush()
    assert [path.parent.parent for path in tmp_path.rglob("lasthop.db")] == [tmp_path]


def test_the_wal_is_checkpointed():
    lasthop.init()
    write = lasthop.tool(effect="write", name="write")(lambda number: "x" * 100_000)
    with lasthop.run("app"):
        for number in range(200):
            write(number)
    assert Path(".lasthop/lasthop.db-wal").stat().st_size < 8 << 20 < Path(".lasthop/lasthop.db").stat().st_size


def fail_after_a_write(vendor, is_in_doubt=False, **run_arguments):
    @lasthop.tool(effect="write", summary="Pay {vendor}")
    def pay(vendor):
        if is_in_doubt:
            raise TimeoutError

    with suppress(Exception), lasthop.run("payments", session="s", **run_arguments) as run:
        pay(vendor)
        raise ValueError(f"trouble-{len(vendor)}")
    lasthop.flush()
    return run


@pytest.mark.starts_processes
def test_content_expires_before_facts_and_leaves_no_copy(store):
    lasthop.init(tape_days=1e-5)
    run = fail_after_a_write("Zanzibar")
    assert all(text in store.dump() for text in ("Zanzibar", "trouble-8"))
    time.sleep(1)
    assert "Zanzibar" not in cli("why").stdout
    cli("prune")
    on_disk = b"".join(path.read_bytes() for path in Path(".lasthop").glob("lasthop.db*")).decode("latin-1")
    assert not any(text in store.dump() + on_disk for text in ("Zanzibar", "trouble-8"))
    assert [effect.status for effect in lasthop.why(run.id).side_effects] == ["done"]


@pytest.mark.starts_processes
def test_prune_keeps_doubt_live_tasks_and_rising_numbers(store):
    old, in_doubt = fail_after_a_write("Acme"), fail_after_a_write("Birch", is_in_doubt=True)
    first_attempt = fail_after_a_write("Cedar", task="t")
    with lasthop.run("payments", session="s", task="t") as live:
        lasthop.flush()
        assert cli_json("prune")["runs"] == 0
        assert cli_json("prune", "--keep-days", 0)["runs"] == 1
    assert {run["run_id"] for run in cli_json("runs")} == {in_doubt.id, first_attempt.id, live.id}
    assert old.id not in store.dump()
    lasthop.flush()
    cli("prune", "--keep-days", 0)
    assert "Pay Birch" in cli("why").stdout
    assert fail_after_a_write("Dune").number == 5


@pytest.mark.starts_processes
def test_retention_runs_by_itself_but_not_in_a_command_that_reads(store):
    old = fail_after_a_write("Acme")
    process.close_all()
    store.sql("DELETE FROM lasthop_settings WHERE name = 'pruned_at'")
    assert len(cli_json("runs", env={"LASTHOP_KEEP_DAYS": "0"})) == 1
    lasthop.init(keep_days=0)
    with lasthop.run("app"):
        Billing().create_bill()
        eventually(lambda: old.id not in store.dump())


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ({"url": "mysql://root:hunter2@db/app"}, r"mysql://root:\[redacted\]@db/app.* is not supported"),
        ({"url": "lasthop.db"}, "Use sqlite:///"),
        ({"url": "sqlite:///:memory:"}, "in-memory"),
        ({"mode": "strict"}, "guard, observe or off"),
        ({"tape_days": -1}, "tape_days must be a number"),
        ({"lost_after": "soon"}, "lost_after must be a number"),
    ],
)
def test_a_bad_setting_is_named(setting, problem):
    with pytest.raises(lasthop.SettingsError, match=problem):
        lasthop.init(**setting)
