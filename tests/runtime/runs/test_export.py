"""Verdicts on the application's own spans, and runs as JSON Lines and CSV."""

import asyncio
import csv
import io
import json
from contextlib import suppress

import pytest
from opentelemetry.sdk.trace import TracerProvider

import lasthop
from lasthop._runtime.runs import host_span
from tests.support.processes import cli, cli_json

tracer = TracerProvider().get_tracer("app")


@lasthop.tool(effect="write")
def refund() -> str:
    return "ok"


def work():
    with lasthop.run("helper"):
        refund()
    raise KeyError


def in_a_with():
    with lasthop.run("billing", task="t"):
        work()


def in_an_async_with():
    async def main():
        async with lasthop.run("billing", task="t"):
            work()

    asyncio.run(main())


def in_an_async_stream():
    async def answer():
        yield work()

    async def main():
        await anext(lasthop.stream(answer(), "billing", task="t"))

    asyncio.run(main())


@pytest.mark.parametrize("attempt", [in_a_with, in_an_async_with, in_an_async_stream])
def test_the_verdict_goes_on_the_current_span(attempt, monkeypatch):
    monkeypatch.setattr(host_span, "_WAIT_S", 60)
    lasthop.init(otel=True)
    with tracer.start_as_current_span("request") as span:
        with pytest.raises(KeyError):
            attempt()
        verdict = lasthop.why(span.attributes["lasthop.run_id"])
        assert (verdict.agent, verdict.trace_id) == ("billing", f"{span.get_span_context().trace_id:032x}")
        said = [span.attributes[f"lasthop.{name}"] for name in ("state", "cause", "retry_safety")]
        assert said == ["stopped", "application_error", "resumes"]
        with lasthop.run("billing", task="t"):
            pass
    assert (span.attributes["lasthop.state"], span.attributes["lasthop.cause"]) == ("finished", "")


def test_spans_are_left_alone_unless_asked_for_and_none_is_needed():
    with tracer.start_as_current_span("request") as span, lasthop.run("billing") as run:
        pass
    assert (dict(span.attributes), lasthop.why(run.id).trace_id) == ({}, None)
    lasthop.init(otel=True)
    with lasthop.run("billing") as run:
        pass
    assert lasthop.why(run.id).trace_id is None


def test_without_the_store_the_span_says_unknown(tmp_path):
    (tmp_path / "file").touch()
    lasthop.init(f"sqlite:///{tmp_path}/file/lasthop.db", otel=True)
    with tracer.start_as_current_span("request") as span, lasthop.run("billing") as run:
        pass
    assert (span.attributes["lasthop.run_id"], span.attributes["lasthop.state"]) == (run.id, "unknown")


@pytest.mark.starts_processes
def test_json_lines_hold_what_the_array_does_over_several_pages(store):
    for number in range(230):
        with suppress(KeyError), lasthop.run("billing", session="chat", tags={"note": "a\u2028b"}):
            {0: 0}[number % 2]
    lasthop.flush()
    for options in (["--limit", "500"], ["--limit", "201", "--session", "chat", "--full"]):
        lines = [json.loads(line) for line in cli("runs", "--jsonl", *options).stdout.splitlines()]
        assert lines == cli_json("runs", *options)
        assert [run["number"] for run in lines] == list(range(230, 0, -1))[: int(options[1])]
    assert "Choose one" in cli("runs", "--csv", "--json", status=2).stderr


@pytest.mark.starts_processes
def test_csv_cells_stay_text():
    kept = {"chat-7": "chat-7", 'a,"b"': 'a,"b"', "Müller": "Müller", "a\n=1": "a\\n=1", "a;=1+1": "a;'=1+1"}
    risky = ["=HYPERLINK(1)", "+1", "-a", "@SUM(A1)", " =1", "\uff1d1", "00123", "1e5", "3-4", "TRUE", "MARCH1", "'a"]
    cells = kept | {text: f"'{text}" for text in risky}
    assert len(cli("runs", "--csv").stdout.splitlines()) == 1
    for text in cells:
        with lasthop.run(text, session=text, task=text, tags={"who": text}):
            pass
    lasthop.flush()
    rows = list(csv.DictReader(io.StringIO(cli("runs", "--csv").stdout)))[::-1]
    assert [(row["agent"], row["session"], row["task"]) for row in rows] == [(cell,) * 3 for cell in cells.values()]
    assert (rows[0]["number"], rows[0]["cost_usd"], rows[0]["tags"]) == ("1", "", '{"who": "chat-7"}')
