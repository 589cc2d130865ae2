"""What earlier releases stored. If one of these fails, write a migration: users have the same data."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import openai
import pytest

import lasthop
from lasthop._facts.operators.investigations import InvestigationFilter
from lasthop._operations.access import open_store
from lasthop._runtime.journal import process
from tests.support.billing import Billing, attempt, bill, model
from tests.support.error_records import records
from tests.support.own_classes import (
    bill_an_unknown_vendor,
    captured,
    classes_in,
    own_errors,
    own_values,
    through_a_tool,
)
from tests.support.processes import cli
from tests.support.releases import FOREVER, RELEASES, ask, late_trace, snapshot
from tests.support.stores import StoreUnderTest
from tests.support.verdicts import statuses, verdicts

pytestmark = [
    pytest.mark.unmade_store,
    pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name),
]


def as_far_as_known(now, then):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return {key: as_far_as_known(now[key], value) for key, value in then.items()}
    return [as_far_as_known(*pair) for pair in zip(now, then, strict=True)] if isinstance(then, list) else now


def test_a_store_opens_whole(release, store, provider):
    if store.is_sqlite:
        store.path.parent.mkdir()
        for name in ("lasthop", "lasthop-errors"):
            with closing(StoreUnderTest(f"sqlite:///{store.path.parent}/{name}.db").connect()) as connection:
                connection.executescript((release / f"{name}.sqlite.sql").read_text())
    else:
        with closing(store.connect()) as connection:
            connection.execute((release / "postgresql.sql").read_text())
    store.sql("INSERT INTO lasthop_investigations VALUES ('case', 'Why', 'open', 'run', 'r', false, 'Ana', '2026')")
    facts = json.dumps({"verdict": {"run_id": "r", "task": "t"}})
    subjects = "" if release.name == "0.1.0" else ", 'r', 't', null, null"
    store.sql(f"INSERT INTO lasthop_evidence VALUES ('case', 0, 'run', 's', '{facts}', null{subjects})")
    lasthop.init(**FOREVER)
    about = InvestigationFilter(run_ids=("r",), task="t")
    assert [case.title for case in open_store().investigations.find(about)] == ["Why"]
    then = json.loads((release / ("sqlite.json" if store.is_sqlite else "postgresql.json")).read_text())
    assert all(then.values())
    assert as_far_as_known(snapshot(), then) == then

    billing = Billing()
    provider.play(model([bill()]))
    with attempt() as retry:
        ask(provider, billing)
    assert (billing.bills, len(provider.requests), retry.attempt) == ([], 1, 2)
    trace = late_trace()
    trace.spans = trace.spans[:1]
    verdict = trace.verdict()
    assert (verdict.cause, verdict.retry_safety, statuses(verdict)) == ("rate_limited", "may_duplicate", ["ok"])


def test_a_spool_is_delivered(release):
    folder = Path(process.recorder().spool.folders[0])
    folder.mkdir(parents=True)
    for file in release.glob("spool-*"):
        shutil.copy(file, folder)
    assert [(verdict.agent, verdict.cause, verdict.tape) for verdict in verdicts()] == [
        ("spooled", "rate_limited", "complete")
    ]


def test_a_recording_replays(release, provider):
    billing = Billing()
    with pytest.raises(openai.RateLimitError), lasthop.replay(release / "recording.json"):
        ask(provider, billing)
    assert (billing.bills, provider.requests) == ([], [])


def test_a_recording_gives_back_lasthops_own_classes(release):
    expected = [*own_errors(), *own_values()]
    with lasthop.replay(release / "own-classes" / "recording.json"):
        replayed = list(through_a_tool([None] * len(expected)))
    assert list(map(classes_in, replayed)) == list(map(classes_in, expected))
    assert (replayed[0].code, replayed[0].applied) == ("not_found", False)


@pytest.mark.starts_processes
def test_this_release_tapes_its_own_classes_under_the_same_names(release):
    things = [*own_errors(), *own_values()]
    with lasthop.run("classes") as run:
        list(through_a_tool(things))
    lasthop.flush()
    cli("replay", run.id, "--export", "now.json")
    then, now = (
        set(re.findall(r"lasthop[\w.]*:\w+", path.read_text()))
        for path in (release / "own-classes" / "recording.json", Path("now.json"))
    )
    assert then == now > {"lasthop._runtime.tools.results:ToolError"}


def test_an_error_stays_in_its_group(release):
    then = json.loads((release / "own-classes" / "fingerprints.json").read_text())
    ids = {type(error).__name__: captured(error) for error in own_errors()}
    stored = {record.id: record.fingerprint for record in records()}
    assert {name: stored[id] for name, id in ids.items()} == then


def test_a_retry_is_served_the_tool_error_of_an_attempt_before_the_upgrade(release, provider):
    with closing(StoreUnderTest("sqlite:///stopped.db").connect()) as connection:
        connection.executescript((release / "own-classes" / "stopped.sqlite.sql").read_text())
    lasthop.init("sqlite:///stopped.db", **FOREVER)
    billing, looked_up = Billing(), []
    with attempt() as retry:
        assert bill_an_unknown_vendor(provider, billing, looked_up) == "Done."
    assert (looked_up, billing.bills, len(provider.requests), retry.attempt) == ([], [], 1, 2)
