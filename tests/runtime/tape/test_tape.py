"""What the tape holds, and replays of it."""

import asyncio
import json
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import openai
import pytest

import lasthop
from lasthop._runtime.tape import writer
from lasthop.testing import Call, RawResponse, Reply
from tests.support.agents import AGENTS
from tests.support.billing import RATE_LIMITED, Billing, asks_for, attempt, bill, model
from tests.support.processes import cli, cli_json, eventually, finish, write_script
from tests.support.sdk import ask, chat
from tests.support.verdicts import ending
from tests.support.wire import MESSAGES, SSE, TLS, post, rendered


def tape_size(store):
    lasthop.flush()
    return sum(
        store.sql(f"SELECT coalesce(sum(length(body)), 0) FROM lasthop_{table}")[0][0] for table in ("tape", "blobs")
    )


def test_the_tape_grows_linearly_with_a_conversation_also_across_its_tasks(store, provider):
    messages, sizes = [], []
    client = httpx2.Client(verify=TLS)
    for half in range(2):
        for turn in range(30):
            messages.append({"role": "user", "content": f"Message {half} {turn} " + "word " * 100})
            with attempt(task=f"{half}-{turn}"):
                client.post(
                    f"{provider.base_url}/chat/completions",
                    json={"messages": [{"role": "system", "content": turn}, *messages]},
                )
        sizes.append(tape_size(store))
    assert sizes[0] > 30 * 500
    assert sizes[1] < 2.1 * sizes[0]


@pytest.fixture
def redacted(monkeypatch):
    """All that the tape's writer has redacted, as text."""
    seen, plain = [], writer.redact
    monkeypatch.setattr(writer, "redact", lambda value: seen.append(str(value)) or plain(value))
    return seen


@pytest.mark.sqlite_only
def test_a_clean_message_is_redacted_once_and_one_with_a_secret_in_every_run(store, provider, redacted):
    clean, key = f"A question from {time.time()}.", "sk-proj-" + "a1B2" * 10
    history = [{"role": "user", "content": text} for text in (clean, f"Use {key}.")]
    for task in range(3):
        with attempt(task=task):
            httpx2.post(f"{provider.base_url}/chat/completions", json={"model": "m", "messages": history}, verify=TLS)
        lasthop.flush()
    assert [sum(text in each for each in redacted) for text in (clean, key)] == [1, 3]
    assert key not in store.dump()


@pytest.mark.sqlite_only
def test_a_result_that_is_too_large_for_the_tape_is_not_redacted_first(store, redacted):
    with attempt() as run:
        lasthop.tool(effect="read", name="export")(lambda: {"rows": ["word " * 1_000_000] * 2})()
    assert lasthop.why(run.id).tape == "partial"
    assert max(map(len, redacted)) < 100


def test_the_tape_holds_no_credential_from_headers_or_urls(store, provider):
    provider.play([RawResponse(rendered(Reply("Hello."), stream=False).body, headers={"set-cookie": "opaque-one"})])
    url = provider.base_url.replace("://", "://ann:opaque-two@")
    with attempt() as run:
        httpx2.post(
            f"{url}/chat/completions?k=opaque-three",
            json={"messages": MESSAGES},
            headers={"x-k": "opaque-four"},
            verify=TLS,
        )
    assert lasthop.why(run.id).tape == "complete"
    assert "Hello." in store.dump()
    assert "opaque" not in store.dump()


@pytest.mark.starts_processes
def test_a_run_says_whether_its_tape_is_complete_partial_expired_or_off(store, provider):
    with attempt(tape=False) as off:
        post(provider)
    with attempt() as unstorable:
        lasthop.tool(effect="read", name="connect")(lambda: object())()
    provider.play([asks_for(Call("undeclared"))])
    with attempt() as unwatched:
        post(provider)
    lasthop.init(tape_days=1e-5)
    with attempt(session="other") as expired:
        post(provider)
    lasthop.flush()
    time.sleep(1)
    assert [lasthop.why(run.id).tape for run in (off, unstorable, unwatched, expired)] == [
        "off",
        "partial",
        "partial",
        "expired",
    ]
    for run, problem in [(off, "calls were not recorded"), (expired, "expired")]:
        with pytest.raises(lasthop.RecordingError, match=problem):
            lasthop.replay(run.id)
    cli("prune")
    assert store.sql("SELECT count(*) FROM lasthop_blobs WHERE conversation = 'session:other'") == [(0,)]


def test_forget_deletes_one_sessions_content_and_what_comes_late(store, provider):
    for session in ("kept", "forgotten"):
        provider.play(model([bill(f"vendor-{session}")]))
        with suppress(ValueError), attempt(session=session) as run:
            AGENTS["openai"](provider, [Billing().create_bill], f"prompt-{session}", "sync")
            if session == "forgotten":
                lasthop.session(session).forget()
                ask(provider, [{"role": "user", "content": f"late-{session}"}])
            raise ValueError(f"error-{session}")
    verdict = lasthop.why(run.id)
    everything = store.dump() + "".join(path.read_text("latin-1") for path in Path().glob(".lasthop/lasthop.db*"))
    assert [kind for kind in ("vendor", "prompt", "error") if f"{kind}-kept" not in everything] == []
    assert "-forgotten" not in everything
    assert (verdict.tape, verdict.cause, verdict.side_effects[0].status) == ("expired", "application_error", "done")


@pytest.mark.parametrize("agent", ["openai", "anthropic", "pydantic-ai-chat", "agents-responses", "langchain-chat"])
@pytest.mark.parametrize("style", ["sync", "async-stream"])
def test_a_replay_reproduces_a_run_and_its_failure_with_no_network_and_no_tool(store, provider, agent, style):
    billing = Billing()
    provider.play(model([bill(), bill("Birch")], [bill("Cedar")], then=RATE_LIMITED))
    with pytest.raises(Exception, match="Rate limit") as original, attempt() as run:
        AGENTS[agent](provider, [billing.tool_for(style)], "Bill them.", style)
    with pytest.raises(original.type), lasthop.replay(run.id) as replayed:
        AGENTS[agent](provider, [billing.tool_for(style)], "Bill them.", style)
    assert (len(billing.bills), len(provider.requests)) == (3, 5)
    assert ending(replayed) == ending(run) == ("stopped", "provider_dispatch", "rate_limited")
    assert (lasthop.why(replayed.id).side_effects, lasthop.session("chat").status().run_id) == ([], run.id)


class ErpError(Exception):
    def __init__(self, *, status):
        super().__init__(f"status {status}")
        self.status = status


@pytest.mark.parametrize("failure", ["cut", "reset", "timeout", "tool", "deadline", "gate"])
def test_every_kind_of_stop_is_reproduced(store, provider, failure):
    cut = rendered(asks_for(bill(), cut_after="12")).body
    scripts = {
        "cut": RawResponse(cut, headers=SSE),
        "reset": RawResponse(cut, headers=SSE, reset=True),
        "timeout": Reply(delay_s=3600),
    }
    provider.play([scripts.get(failure, Reply("Fine."))])
    ran, billing = [], Billing()

    @lasthop.tool(effect="read")
    def look_up():
        ran.append(failure)
        raise ErpError(status=503)

    def agent():
        list(chat(provider, stream=True, timeout=0.5 if failure == "timeout" else 60, max_retries=0))
        for vendor in ("open", "close", "open") if failure == "gate" else ():
            billing.create_bill(vendor)
        look_up()

    with (
        pytest.raises((lasthop.LasthopError, openai.APITimeoutError, ErpError)) as original,
        attempt(deadline=0 if failure == "deadline" else None) as run,
    ):
        agent()
    if failure == "timeout":  # the client may give up before a busy provider has noted its request
        eventually(lambda: provider.requests)
    before = (len(ran), len(provider.requests), len(billing.bills))
    with pytest.raises(original.type) as again, lasthop.replay(run.id) as replayed:
        agent()
    assert (ending(replayed), (len(ran), len(provider.requests), len(billing.bills))) == (ending(run), before)
    assert getattr(again.value, "status", None) == getattr(original.value, "status", None)


def test_parallel_children_are_replayed_in_any_order(store, provider):
    billing = Billing()
    provider.play(lambda request: model([bill(request.json["messages"][0]["content"])])(request))

    async def helper(vendor):
        async with lasthop.run("helper"):
            return await asyncio.to_thread(AGENTS["openai"], provider, [billing.create_bill], vendor, "sync")

    async def lead(opening, vendors):
        async with opening as run:
            assert await asyncio.gather(*map(helper, vendors)) == ["Billed."] * 3
        return run

    run = asyncio.run(lead(attempt(), ["Acme", "Birch", "Cedar"]))
    replayed = asyncio.run(lead(lasthop.replay(run.id), ["Cedar", "Acme", "Birch"]))
    assert (len(billing.bills), len(provider.requests), len(lasthop.why(replayed.id).children)) == (3, 6, 3)


def test_a_replay_halts_at_the_first_difference(store, provider):
    billing = Billing()

    def agent(prompt="Bill Acme 1250.", amount=1250, then=lambda: None):
        ask(provider, [{"role": "user", "content": prompt}])
        if amount:
            billing.create_bill("Acme", amount)
        then()

    with attempt() as run:
        agent()
    for changed, difference in [
        (
            lambda: agent(prompt="Bill Acme 1300."),
            r'request.messages\[0\].content: recorded "Bill Acme 1250.", now "Bill Acme 1300."',
        ),
        (lambda: agent(amount=12), "arguments.amount: recorded 1250, now 12"),
        (lambda: agent(amount=0), "the recording goes on with a call of create_bill"),
        (lambda: agent(then=lambda: post(provider)), "the recording ends here"),
        (lambda: agent(then=lambda: httpx2.get(provider.url, verify=TLS)), "uses no network"),
    ]:
        with pytest.raises(lasthop.Halt, match=difference), lasthop.replay(run.id) as replayed:
            changed()
        assert lasthop.why(replayed.id).cause == "replay_diverged"
    assert (len(billing.bills), len(provider.requests)) == (1, 1)


def test_a_replay_refuses_a_tool_that_it_cannot_intercept(store, provider):
    billing = Billing()
    provider.play(model([bill()]))
    with attempt() as run:
        AGENTS["openai"](provider, [billing.undeclared], "Bill.", "sync")
    with pytest.raises(lasthop.Halt, match="cannot intercept"), lasthop.replay(run.id):
        AGENTS["openai"](provider, [billing.undeclared], "Bill.", "sync")
    assert len(billing.bills) == 1


AGENT = """
    import json, sys, openai, lasthop

    @lasthop.tool(effect="write")
    def create_bill(vendor: str, amount: int) -> dict:
        print(vendor, file=open("bills.txt", "a"))
        return {"bill": 1}

    def agent(base_url, prompt):
        client, messages = openai.OpenAI(base_url=base_url, api_key="none"), [{"role": "user", "content": prompt}]
        while call := (client.chat.completions.create(model="m-1", messages=messages).choices[0].message.tool_calls)[0]:
            result = create_bill(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})

    if __name__ == "__main__":
        with lasthop.run("billing", session="chat", task="message-1"):
            agent(*sys.argv[1:])
"""
REGRESSION_TEST = """
import openai, pytest
from billing import agent

def test_incident(lasthop_replay):
    with pytest.raises(openai.RateLimitError), lasthop_replay("incident.json"):
        agent("http://127.0.0.1:9/v1", "Bill.")
"""


@pytest.mark.starts_processes
@pytest.mark.sqlite_only
def test_an_incident_is_replayed_by_command_exported_and_made_a_regression_test(store, provider):
    provider.play(model([bill()], then=RATE_LIMITED))
    command = [sys.executable, write_script(AGENT, "billing.py"), provider.base_url]
    finish([*command, "Bill."], status=1)
    run_id = cli_json("why")["run_id"]

    assert "ended the same way" in cli("replay", run_id, "--", *command, "Bill.", status=1).stderr
    cli("replay", run_id, "--export", "incident.json")
    assert (
        'recorded "Bill.", now "Pay."'
        in cli("replay", "incident.json", "--", *command, "Pay.", status=3).stderr.splitlines()[-1]
    )
    assert [read["purpose"] for read in cli_json("replay", run_id, "--reads")] == ["replay", "export"]

    Path("test_incident.py").write_text(REGRESSION_TEST)
    finish(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_incident.py"],
        env={"LASTHOP_URL": "nowhere"},
    )
    assert (Path("bills.txt").read_text(), len(provider.requests)) == ("Acme\n", 4)


@pytest.mark.starts_processes
def test_no_replay_starts_under_a_python_that_would_ignore_lasthop(provider):
    with attempt() as run:
        post(provider)
    lasthop.flush()
    script = write_script("open('ran.txt', 'w').close()", "agent.py")
    for start in (
        [sys.executable, "-I"],
        [sys.executable, "-uE"],
        [sys.executable, "-W", "ignore", "-Xutf8", "-S"],
        ["env", "A=1", sys.executable, "-I"],
    ):
        assert "would really run" in cli("replay", run.id, "--", *start, script, status=2).stderr
    assert not Path("ran.txt").exists()
    cli("replay", run.id, "--", sys.executable, script, "-S", status=None)
    assert Path("ran.txt").exists()


@pytest.mark.starts_processes
def test_a_recording_is_read_as_editors_save_it_and_a_bad_one_is_named(provider):
    with attempt() as run:
        post(provider)
    lasthop.flush()
    cli("replay", run.id, "--export", "run.json")
    text = Path("run.json").read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        Path("saved.json").write_text(text, encoding=encoding, newline="\r\n")
        with lasthop.replay("saved.json"):
            assert post(provider).json()["choices"][0]["message"]["content"] == "Done."
    for content, problem in [
        (text[:200], "not valid JSON"),
        ("[]", "not a Lasthop recording"),
        (json.dumps(json.loads(text) | {"version": 2}), "newer release"),
        (json.dumps(json.loads(text) | {"entries": [1]}), "damaged"),
    ]:
        Path("bad.json").write_text(content)
        with pytest.raises(lasthop.RecordingError, match=problem):
            lasthop.replay("bad.json")
    assert len(provider.requests) == 1


def test_a_tool_that_is_only_declared_is_not_taken_as_intercepted_in_a_loop_of_ones_own(store, provider):
    lasthop.declare("create_*", effect="write")
    provider.play([asks_for(bill())])
    with attempt() as run:
        post(provider)
    assert (lasthop.why(run.id).retry_safety, lasthop.why(run.id).tape) == ("unknown", "partial")
    with pytest.raises(lasthop.Halt, match="cannot intercept"), lasthop.replay(run.id):
        post(provider)


def test_a_handler_that_reads_an_http_errors_status_works_in_a_retry_and_a_replay(store, provider):
    provider.play([RawResponse("{}", status=404)])
    billing = Billing()
    find = lasthop.tool(effect="read", name="find")(lambda: httpx2.get(provider.url, verify=TLS).raise_for_status())

    def agent():
        with pytest.raises(httpx2.HTTPStatusError) as raised:
            find()
        assert raised.value.response.status_code == 404
        billing.create_bill()

    for _ in range(2):
        with attempt() as run:
            agent()
    with lasthop.replay(run.id):
        agent()
    assert (len(billing.bills), len(provider.requests)) == (1, 2)
