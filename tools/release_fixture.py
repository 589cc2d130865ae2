"""Writes what this release stores to tests/data/releases, for every later release to open."""

import json
import socket
import sqlite3
import tempfile
from contextlib import chdir, closing, suppress
from pathlib import Path

import openai

import lasthop
from lasthop._facts.operators.people import ApiToken
from lasthop._operations.access import open_store
from lasthop._runtime.journal import process
from lasthop._store.db import liveness
from lasthop.testing import Call, ScriptedProvider
from tests.support.billing import RATE_LIMITED, Billing, attempt, bill, model
from tests.support.own_classes import bill_an_unknown_vendor, captured, own_errors, own_values, through_a_tool
from tests.support.postgres import Postgres, find_binaries
from tests.support.processes import cli
from tests.support.releases import API_TOKEN, FOREVER, RELEASES, ask, late_trace, snapshot
from tests.support.traces import conversation, import_text, request_of


def main() -> None:
    folder = RELEASES / lasthop.__version__
    folder.mkdir(parents=True, exist_ok=True)
    socket.gethostname = liveness._host = lambda: "example"
    server = Postgres(find_binaries())
    server.start()
    try:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            _write_sqlite(folder)
            _write_postgresql(folder, server)
            _write_own_classes(folder / "own-classes")
    finally:
        lasthop.init(mode="off")
        server.destroy()


def _write_sqlite(folder: Path) -> None:
    stopped = _fill("sqlite:///lasthop.db")
    (folder / "sqlite.json").write_text(json.dumps(snapshot(), indent=1))
    for name in ("lasthop", "lasthop-errors"):
        with closing(sqlite3.connect(f"{name}.db")) as store:
            (folder / f"{name}.sqlite.sql").write_text("\n".join(store.iterdump()))
    cli("replay", stopped, "--export", "recording.json", "--url", "sqlite:///lasthop.db")
    (folder / "recording.json").write_text(Path("recording.json").read_text())

    lasthop.init("sqlite:///lasthop.db/away.db", spool_dir="spool", **FOREVER)
    with ScriptedProvider([RATE_LIMITED]) as provider, suppress(openai.RateLimitError), lasthop.run("spooled"):
        ask(provider, Billing())
    lasthop.flush()
    for number, path in enumerate(process.recorder().spool.waiting()):
        (folder / f"spool-{number}{''.join(Path(path).suffixes[-2:])}").write_bytes(Path(path).read_bytes())


def _write_postgresql(folder: Path, server: Postgres) -> None:
    url = server.new_database()
    _fill(url)
    (folder / "postgresql.json").write_text(json.dumps(snapshot(), indent=1))
    dump = server.dump(url)
    statements = [line for line in dump.splitlines() if line and not line.startswith(("--", "\\", "SET "))]
    (folder / "postgresql.sql").write_text("\n".join(statements))


def _write_own_classes(folder: Path) -> None:
    """Lasthop's own classes on a tape, in error fingerprints, and in a task that stopped after a `ToolError`."""
    folder.mkdir(exist_ok=True)
    lasthop.init("sqlite:///classes.db", **FOREVER)
    errors, values = own_errors(), own_values()
    ids = {type(error).__name__: captured(error) for error in own_errors()}
    with lasthop.run("classes") as run:
        list(through_a_tool([*errors, *values]))
    lasthop.flush()
    with closing(sqlite3.connect("classes-errors.db")) as store:
        stored = dict(store.execute("SELECT id, fingerprint FROM lasthop_errors"))
    (folder / "fingerprints.json").write_text(json.dumps({name: stored[id] for name, id in ids.items()}, indent=1))
    cli("replay", run.id, "--export", "classes.json", "--url", "sqlite:///classes.db")
    (folder / "recording.json").write_text(Path("classes.json").read_text())

    lasthop.init("sqlite:///stopped.db", **FOREVER)
    script = model([Call("find_vendor", {"vendor": "Acme"})], [bill()], then=RATE_LIMITED)
    with ScriptedProvider(script) as provider, suppress(openai.RateLimitError), attempt():
        bill_an_unknown_vendor(provider, Billing(), [])
    lasthop.flush()
    with closing(sqlite3.connect("stopped.db")) as store:
        (folder / "stopped.sqlite.sql").write_text("\n".join(store.iterdump()))


def _fill(url: str) -> str:
    """Gives the id of the run that stopped after a write."""
    lasthop.init(url, **FOREVER)
    stopped = attempt(tags={"workspace": "acme"}, budget=lasthop.Budget(model_calls=9))
    with ScriptedProvider(model([bill()], then=RATE_LIMITED)) as provider, suppress(openai.RateLimitError), stopped:
        stopped.pin("Never bill twice.")
        ask(provider, Billing())

    @lasthop.tool(effect="write")
    def refund(order: str) -> str:
        return "Error: the request timed out"

    with lasthop.run("support", session="other", task="refund") as answered:
        with lasthop.run("helper"):
            refund("A-1")
        lasthop.acknowledge(answered.block("A").propose("Sorry.").validated().committed().emitted(), "rendered")
    lasthop.outcome(answered.id, ok=False, evaluator="thumbs")
    with lasthop.run("support", session="decided", task="refund") as doubted:
        refund("A-2")
    (effect,) = lasthop.why(doubted.id).side_effects
    lasthop.resolve(effect.id, happened=False, by="operator")
    lasthop.take_back(effect.id, by="operator")
    lasthop.resolve(effect.id, happened=True, by="operator")
    open_store().people.add_token(ApiToken("dashboard", "reader", "operator", "2026-01-01T00:00:00Z"), API_TOKEN)
    lasthop.capture(KeyError("vendor"))
    lasthop.wake("fleet", session="eu-west", reason="node-7 is down", data={"node": 7})
    for document in (request_of(late_trace().spans[1:]), conversation()):
        import_text(json.dumps(document), writes="create_*", **FOREVER)
    lasthop.flush()
    return stopped.id


if __name__ == "__main__":
    main()
