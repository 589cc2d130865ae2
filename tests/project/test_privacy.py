"""Content stays out of facts and reports, and secrets stay out of the store."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

import lasthop
from lasthop._diagnosis.reports.report import report_of, report_text
from lasthop._diagnosis.reports.wording import error_line
from lasthop._facts.echoes import without_echoes
from lasthop._facts.redaction import redact, redact_text
from lasthop._operations import runs as run_operations
from lasthop._operations.access import open_store
from lasthop.testing import Call, HttpError, RawResponse, Reply
from tests.support.agents import AGENTS
from tests.support.billing import Billing
from tests.support.processes import cli
from tests.support.wire import post

MARKER = "ZEBRAMARK7731"
KEY = "sk-proj-" + "a1B2" * 10
JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.c2lnbmF0dXJl"


def runs_that_handle_the_marker(provider, effect):
    @lasthop.tool(effect=effect, summary="Look up {name}")
    def look_up(name: str) -> str:
        if name.endswith("!"):
            raise LookupError(f"no vendor called {name!r}")
        return f"found {name}"

    call = Reply(f"Looking {MARKER} up.", [Call("look_up", {"name": MARKER})])
    echo = {"error": {"code": "tool_use_failed", "message": f"Cannot read x{{{MARKER}}}", "failed_generation": MARKER}}
    scripts = [
        [call, Reply(f"It is {MARKER}.")],
        [call, HttpError(400, f"Invalid value: 'find {MARKER.lower()}' is not allowed", code=MARKER)],
        [call, RawResponse(json.dumps(echo), status=400)],
        [Reply(calls=[Call("look_up", {"name": f"{MARKER}!"})])],
        [Reply(calls=[Call("look_up", {"name": MARKER})], cut_after=MARKER)],
    ]
    for script, (agent, style) in zip(
        scripts * 2, [("openai", "stream")] * 5 + [("anthropic", "sync")] * 5, strict=True
    ):
        provider.play(script)
        with suppress(Exception), lasthop.run("finder") as run:
            answer = AGENTS[agent](provider, [look_up], f"Find {MARKER}.", style)
            raise ValueError(f"unexpected answer: {answer}")
        yield run
    lasthop.flush()


@pytest.mark.starts_processes
def test_content_is_in_no_fact_no_json_and_no_report(store, provider):
    runs = list(runs_that_handle_the_marker(provider, "write"))
    reports = [report_text(report_of(run_operations.diagnose(open_store(), run.id))) for run in runs]
    printed = [
        cli("runs", "--json", "--full").stdout,
        cli("why", runs[3].id, "--json").stdout,
        cli("report", runs[1].id).stdout,
    ]
    facts = store.dump("lasthop_facts", "lasthop_runs", "lasthop_tags", "lasthop_effects")
    assert MARKER not in "".join([*reports, *printed, facts]).upper()
    assert "Invalid value: '…' is not allowed" in reports[1]
    assert f"Look up {MARKER}" in cli("why", runs[0].id).stdout


def test_with_no_tape_and_only_reads_content_is_nowhere_in_the_store(store, provider, tmp_path):
    lasthop.init(tape_days=0)
    assert {lasthop.why(run.id).state for run in runs_that_handle_the_marker(provider, "read")} == {"stopped"}
    files = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert MARKER not in (store.dump() + files.decode("latin-1")).upper()


@pytest.mark.starts_processes
def test_secrets_are_redacted_wherever_they_enter(store, provider):
    @lasthop.tool(effect="write", summary="Connect {user} with {password} to {url}")
    def connect(user: str, password: str, url: str, options: dict) -> dict:
        return {"access_token": "opaque-one", "note": f"use {KEY}"}

    provider.play([HttpError(401, f"Incorrect API key provided: {KEY}")])
    with (
        suppress(Exception),
        lasthop.run("app", session=JWT, tags={"apiKey": "opaque-two", "link": f"x?key={KEY}"}) as run,
    ):
        run.pause(f"waiting for {JWT}")
        connect(
            "ann", "opaque-three", "postgresql://ann:opaque-four@db/app", {"headers": {"Authorization": "opaque-five"}}
        )
        AGENTS["openai"](provider, [], "Hello", "sync")

    assert lasthop.session(JWT).status().cause == "auth_invalid"
    assert lasthop.session(JWT + "x").status() is None
    stored = store.dump() + "".join(path.read_text("latin-1") for path in Path().rglob("*") if path.is_file())
    assert [secret for secret in (KEY, JWT, "opaque-") if secret in stored] == []
    assert "Connect ann with [redacted] to postgresql://ann:[redacted]@db/app" in cli("why").stdout


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("key sk-ant-api03-{}", "Zx9_" * 8),
        ("Incorrect API key provided: sk-proj-********{}.", "EXMP"),
        ("AIza{}", "Sy" * 17),
        ("id AKIA{}", "EXAMPLE0" * 2),
        ("gsk_{}", "q1" * 20),
        ("Authorization: Bearer {}", "abc.def-123"),
        ("authorization: Basic {}", "YW5uOnB3"),
        ("redis://:{}@cache:6379", "p@ss:word"),
        ("host=db password={} user=ann", "hunter"),
        ("password: {}", "hunter"),
        ('{{"client_secret": "{}"}}', "two words"),
        ("{{'refresh_token': '{}'}}", "opaque"),
        ('"{{\\"api_key\\": \\"{}\\"}}"', "opaque"),
        ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow"),
    ],
)
def test_secret_values(text, secret):
    assert secret not in redact_text(text.format(secret))


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=4096",
        "invalid token: expired",
        "task-management-service-v2",
        "https://example.com:8443/a@b",
        "the bearer of news",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact_text(text) == text


def test_ordinary_keys_are_left_alone():
    data = {
        "max_tokens": 5,
        "token_count": 2,
        "author": "Ann",
        "key": "A-1",
        "next_page_token": "p2",
        "has_password": True,
    }
    assert redact(data) == data


def test_an_errors_own_words_survive_a_prompt_that_shares_them():
    message = "Rate limit reached for tokens: Lisbon invoice"
    assert (
        without_echoes(message, ["What rate limit applies to the Lisbon invoice?"])
        == "Rate limit reached for tokens: …"
    )


@pytest.mark.parametrize(
    ("reply", "echo"),
    [
        (Reply(calls=[Call("look_up", {"name": "Müllerstraße"})]), "Müllerstraße"),
        (Reply(calls=[Call("look_up", {"fields": {MARKER: 1}})]), MARKER),
        (Reply("Call Bob Lee on 415 555 019."), "Bob Lee on 415 555 019"),
        (Reply(f"Half of {MARKER} and more", cut_after=MARKER), MARKER),
    ],
)
@pytest.mark.parametrize("api", ["openai-chat", "anthropic-messages"])
def test_whatever_the_model_said_is_masked_in_the_report_and_shown_by_why(provider, reply, echo, api):
    provider.play([reply])
    with suppress(ValueError), lasthop.run("app") as run:
        with suppress(lasthop.BrokenTurn):
            post(provider, api, stream=reply.cut_after is not None)
        raise ValueError(f"cannot use {echo}")
    diagnosis = run_operations.diagnose(open_store(), run.id)
    assert error_line(diagnosis).endswith(echo)
    assert error_line(diagnosis, shareable=True).endswith("cannot use …")


def test_a_tool_name_that_the_model_made_up_is_not_a_fact(store, provider):
    provider.play([Reply(calls=[Call(MARKER)])])
    with suppress(KeyError), lasthop.run("app") as run:
        AGENTS["openai"](provider, [Billing().create_bill], "Hello", "sync")
    assert [call.tool for call in lasthop.why(run.id).tool_calls] == ["unlisted"]


def test_objects_that_all_refer_to_each_other_do_not_hang_the_host(store):
    @dataclass
    class Node:
        others: list

    nodes = [Node([]) for _ in range(30)]
    for node in nodes:
        node.others = nodes
    with suppress(ValueError), lasthop.run("app") as run:
        lasthop.tool(effect="write", name="link")(lambda graph: graph)(nodes)
        raise ValueError("after the write")
    assert lasthop.why(run.id).side_effects[0].status == "done"
