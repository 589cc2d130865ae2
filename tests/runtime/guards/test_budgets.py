"""One budget for a whole task: every framework, retry layer, attempt, thread and process."""

import asyncio
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import openai
import pytest

import lasthop
from lasthop import Budget
from lasthop._runtime.catalog.registry import declared_tools
from lasthop.testing import Call, RawResponse, Reply
from tests.support import scenes
from tests.support.agents import AGENTS, EVERY_WAY, MODEL, plain_openai
from tests.support.billing import RATE_LIMITED, Billing, asks_for, attempt, bill, model
from tests.support.processes import cli, cli_json, python

ENDLESS = [asks_for(Call("look_up", {"name": "Acme"}))]


def counting_tool(*, is_declared=True, **options):
    calls = []

    def look_up(name: str) -> dict:
        calls.append(name)
        return {"found": len(calls)}

    return (lasthop.tool(effect="read", **options)(look_up) if is_declared else look_up), calls


def ask(provider, text="Hello", model=MODEL, **options):
    with openai.OpenAI(base_url=provider.base_url, api_key="none") as client:
        return client.chat.completions.create(model=model, messages=[{"role": "user", "content": text}], **options)


def numbers(halt):
    return halt.cause, halt.rule, halt.limit, halt.used


@pytest.mark.parametrize(("name", "style"), EVERY_WAY)
def test_an_endless_loop_stops_at_exactly_its_budget(provider, name, style):
    provider.play(ENDLESS)
    for rule, is_declared, requests in (("model_calls", True, 3), ("tool_calls", True, 4), ("tool_calls", False, 4)):
        declared_tools._named.clear()
        provider.requests.clear()
        tool, calls = counting_tool(is_declared=is_declared)
        with pytest.raises(lasthop.Halt) as halt, lasthop.run("looping", budget=Budget(**{rule: 3})) as run:
            AGENTS[name](provider, [tool], "Find Acme.", style)
        assert numbers(halt.value) == ("budget_exceeded", rule, 3, 3)
        assert (len(calls), len(provider.requests)) == (3, requests)
        assert lasthop.why(run.id).cause == "budget_exceeded"


@pytest.mark.starts_processes
def test_a_halt_that_is_swallowed_still_ends_the_task(store, provider):
    with pytest.raises(lasthop.Halt) as halt, attempt(budget=Budget(model_calls=1)) as run:
        for _ in range(3):
            with suppress(Exception), lasthop.run("helper"):
                ask(provider)
        with suppress(Exception):
            Billing().create_bill("Acme", 1)
    verdict = lasthop.why(run.id).to_dict()
    assert (len(provider.requests), verdict["side_effects"], verdict["retry"]) == (1, [], "after_change")
    assert verdict["breach"] == {
        "cause": "budget_exceeded",
        "rule": "model_calls",
        "owner": run.id,
        "limit": 1,
        "used": 1,
    }
    assert numbers(pickle.loads(pickle.dumps(halt.value))) == ("budget_exceeded", "model_calls", 1, 1)
    assert "budget exceeded (1 of 1 model calls are used)" in cli("why").stdout


def test_a_task_that_uses_exactly_its_budget_finishes(store):
    budget = Budget(model_calls=2, tool_calls=2, tokens=280, retries=0, depth=0, children=0, cost_usd=1)
    verdict = lasthop.why(scenes.play(model(scenes.TWO_BILLS), budget=budget).id)
    assert (verdict.state, verdict.findings) == ("finished", [])


def test_attempts_share_the_budget_and_what_is_served_is_free(store):
    billing, script = Billing(), model(scenes.TWO_BILLS)
    scenes.rate_limited(billing, budget=Budget(model_calls=2, tool_calls=2))
    assert lasthop.why(scenes.play(script, billing, budget=Budget(model_calls=2)).id).breach.used == 2
    assert lasthop.why(scenes.play(script, billing, budget=Budget(model_calls=3, tool_calls=2)).id).state == "finished"
    assert len(billing.bills) == 2
    assert lasthop.why(scenes.play(script, task="other", budget=Budget(model_calls=2)).id).state == "finished"


def test_a_write_over_budget_is_refused_and_a_suppressed_one_counts(store):
    billing = Billing()
    run = scenes.play([asks_for(bill("Acme")), asks_for(bill("Birch"))], billing, budget=Budget(tool_calls=1))
    verdict = lasthop.why(run.id)
    assert ([each.status for each in verdict.side_effects], verdict.retry_safety) == (["done", "refused"], "resumes")
    run = scenes.play([asks_for(bill("Acme"))], billing, task="b", budget=Budget(tool_calls=5))
    assert (len(lasthop.why(run.id).tool_calls), len(billing.bills)) == (5, 2)


def test_every_retry_layer_draws_on_one_allowance(provider):
    tries = []

    @lasthop.tool(effect="read", retries=1)
    def flaky():
        tries.append(1)
        if len(tries) == 1:
            raise TimeoutError

    provider.play([Reply(""), Reply("Fine."), RATE_LIMITED])
    with pytest.raises(lasthop.Halt) as halt, attempt(budget=Budget(retries=5), generation_retries=1) as run:
        flaky()  # a step retry
        ask(provider)  # a generation retry
        for _ in range(10):  # two of the SDK's, and then one of this loop's
            with suppress(openai.RateLimitError):
                ask(provider, "Again")
    assert (numbers(halt.value), len(provider.requests)) == (("budget_exceeded", "retries", 5, 5), 6)
    assert "provider_dispatch:rate_limited" in lasthop.why(run.id).contributing_failures


@pytest.mark.parametrize("style", ["sync", "async-stream"])
def test_tokens_overshoot_by_one_request_and_no_tool_runs_after_that(store, provider, style):
    provider.play(ENDLESS)
    tool, calls = counting_tool()
    with pytest.raises(lasthop.Halt) as halt, attempt(budget=Budget(tokens=300)):
        AGENTS["anthropic"](provider, [tool], "Find Acme.", style)
    assert (numbers(halt.value), len(provider.requests), len(calls)) == (("budget_exceeded", "tokens", 300, 420), 3, 2)


def test_cost_is_counted_at_list_prices_over_attempts(store, provider):
    provider.play([Reply("Done.", input_tokens=1_000_000, output_tokens=0)])
    for _ in range(3):
        with attempt(budget=Budget(cost_usd=1)):
            ask(provider)
    with pytest.raises(lasthop.Halt, match=r"\$1\.2 of \$1 is spent"), attempt(budget=Budget(cost_usd=1)):
        ask(provider)


@pytest.mark.parametrize(
    ("limit", "tokens", "words"),
    [(0.00001, 100, "$0.00004 of $0.00001 is spent"), (10_000, 25_030_000_000, "$10,012 of $10,000 is spent")],
)
def test_a_cost_is_never_written_with_an_exponent(store, provider, limit, tokens, words):
    provider.play([Reply("Done.", input_tokens=tokens, output_tokens=0)])
    with pytest.raises(lasthop.Halt) as halted, attempt(budget=Budget(cost_usd=limit)):
        ask(provider)
        ask(provider)
    assert words in str(halted.value)


@pytest.mark.parametrize(
    ("budget", "step", "words"),
    [
        (Budget(cost_usd=1), Reply("Done.", model="house-model-7"), "cost_usd cannot be enforced: a model's price"),
        (Budget(tokens=10), RawResponse('{"choices": [{"message": {"content": "Hi"}}]}'), "tokens cannot be enforced"),
    ],
)
def test_what_is_unknown_is_said_and_not_counted_as_zero(provider, caplog, budget, step, words):
    provider.play([step])
    with attempt(budget=budget) as run, lasthop.run("helper"):
        ask(provider, model="house-model-7"), ask(provider, model="house-model-7")
    (finding,) = lasthop.why(run.id).findings
    assert finding.code == "limit_unenforceable"
    assert words in finding.detail
    assert caplog.text.count(words) == 1


def test_without_the_store_the_limit_holds_in_this_process_and_says_so(store, provider):
    lasthop.init(ledger_timeout=0.2)
    with pytest.raises(lasthop.Halt), lasthop.run("billing", budget=Budget(model_calls=3)) as run:
        ask(provider)
        lock = store.lock_out_writers()
        try:
            for _ in range(5):
                ask(provider)
        finally:
            lock.close()
    assert len(provider.requests) == 3
    assert [finding.code for finding in lasthop.why(run.id).findings] == ["limit_unenforceable"]


def test_a_childs_own_budget_ends_only_that_child(provider):
    with attempt(budget=Budget(model_calls=10)) as run:
        for _ in range(2):
            with pytest.raises(lasthop.Halt), lasthop.run("helper", budget=Budget(model_calls=2)):
                while True:
                    ask(provider)
    assert (len(provider.requests), lasthop.why(run.id).state) == (4, "finished")


def test_depth_is_checked_before_a_child_opens_in_every_way():
    async def steps():
        yield

    async def nested(opening):
        async with attempt(budget=Budget(depth=1)), lasthop.run("child"):
            await opening()

    async def with_block():
        async with lasthop.run("grandchild"):
            pytest.fail("it opened")

    for opening in (with_block, lambda: anext(lasthop.stream(steps(), "grandchild"))):
        with pytest.raises(lasthop.Halt) as halt:
            asyncio.run(nested(opening))
        assert numbers(halt.value) == ("budget_exceeded", "depth", 1, 2)


def test_a_reply_in_memory_is_withheld_too():
    reply = {"choices": [{"message": {"tool_calls": [{"id": "1", "function": {"name": "send", "arguments": "{}"}}]}}]}
    client = httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200, json=reply)))
    with pytest.raises(lasthop.Halt), attempt(budget=Budget(tool_calls=0)) as run:
        client.post("http://127.0.0.1/v1/chat/completions", json={"model": "m", "messages": []})
        pytest.fail("the caller got the call")
    assert lasthop.why(run.id).retry_safety == "safe"


def test_observe_mode_only_says_what_it_would_have_stopped(provider):
    lasthop.init(mode="observe")
    with attempt(budget=Budget(model_calls=1)) as run:
        for number in range(3):
            ask(provider, str(number))
    verdict = lasthop.why(run.id)
    assert (verdict.state, [finding.code for finding in verdict.findings]) == ("finished", ["budget_exceeded"])


def test_a_halted_run_replays_to_the_same_halt(provider):
    provider.play(ENDLESS)
    tool, _ = counting_tool()
    with pytest.raises(lasthop.Halt), attempt(budget=Budget(model_calls=2)) as run:
        plain_openai(provider, [tool], "Find Acme.", "sync")
    with pytest.raises(lasthop.Halt) as halt, lasthop.replay(run.id):
        plain_openai(provider, [tool], "Find Acme.", "sync")
    assert numbers(halt.value) == ("budget_exceeded", "model_calls", 2, 2)


FAN_OUTS = [({"children": 24}, "children"), ({"model_calls": 17}, "requests"), ({"tool_calls": 31}, "tools")]


@pytest.mark.parametrize(("limit", "counted"), FAN_OUTS)
def test_a_fan_out_across_threads_never_passes_a_limit(store, provider, limit, counted):
    opened, (tool, calls) = [], counting_tool()

    def work(widths):
        with suppress(lasthop.Halt), lasthop.run("helper"):
            opened.append(1)
            tool("Acme"), ask(provider)
            fan_out(widths)

    def fan_out(widths):
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(work, [widths[1:]] * widths[0])) if widths else None

    with pytest.raises(lasthop.Halt), attempt(budget=Budget(**limit)):
        fan_out([5, 3, 3])
    reached = {"children": len(opened), "requests": len(provider.requests), "tools": len(calls)}
    assert reached[counted] == next(iter(limit.values()))


@pytest.mark.parametrize("store", ["postgresql"], indirect=True)
@pytest.mark.parametrize(("limit", "counted"), FAN_OUTS)
def test_a_fan_out_across_processes_never_passes_a_limit(store, provider, processes, limit, counted):
    """Five processes, each of which forks three, each of which has three threads."""
    source = """
        import json, os, sys, threading, contextlib, httpx2, lasthop

        def note(what):
            with open("log", "a") as log:
                log.write(what + "\\n")

        tool = lasthop.tool(effect="read", name="look_up")(lambda: note("tools"))
        client = lambda: httpx2.Client(verify=False)

        def work(level, parent=None):
            with contextlib.suppress(lasthop.Halt), lasthop.run("helper", parent=parent):
                note("children")
                tool()
                client().post(sys.argv[2] + "/chat/completions", json={"model": "m", "messages": []})
                if level == 1:
                    forks = [os.fork() or (work(2), os._exit(0)) for _ in range(3)]
                    assert [os.waitpid(pid, 0)[1] for pid in forks] == [0, 0, 0]
                elif level == 2:
                    threads = [threading.Thread(target=work, args=(3,)) for _ in range(3)]
                    [thread.start() for thread in threads], [thread.join() for thread in threads]

        lasthop.init(ledger_timeout=60)
        lasthop.flush()
        print("ready")
        sys.stdin.readline()
        work(1, json.loads(sys.argv[1]))
    """
    with pytest.raises(lasthop.Halt), attempt(budget=Budget(**limit)) as run:
        started = [processes.python(source, json.dumps(run.trace_headers()), provider.base_url) for _ in range(5)]
        assert [each.stdout.readline() for each in started] == ["ready\n"] * 5
        for each in started:
            print(file=each.stdin, flush=True)
        assert [each.wait() for each in started] == [0] * 5
    with open("log") as log:
        lines = log.read().split()
    reached = {"children": lines.count("children"), "requests": len(provider.requests), "tools": lines.count("tools")}
    assert reached[counted] == next(iter(limit.values()))
    assert lasthop.why(run.id).cause == "budget_exceeded"
    assert store.sql("SELECT count(*), count(DISTINCT task_key) FROM lasthop_runs") == [(reached["children"] + 1, 1)]


@pytest.mark.starts_processes
def test_a_child_in_another_process_belongs_to_the_task(store):
    source = """
        import sys, lasthop
        with lasthop.run("helper", parent=sys.argv[1]) as child:
            lasthop.tool(effect="write", name="send")(lambda: "sent")()
            print(child.id, child.correlation_id, child.attempt, *child.pins())
    """
    with attempt(tags={"workspace": "acme"}) as run:
        run.pin("Be-brief.")
        child, *inherited = python(source, run.id).stdout.split()
    verdict = lasthop.why(run.id)
    assert inherited == [run.correlation_id, "1", "Be-brief."]
    assert ([each.run_id for each in verdict.children], len(verdict.side_effects)) == ([child], 1)
    assert (lasthop.why(child).session, lasthop.why(child).tags, verdict.facts_missing) == ("chat", verdict.tags, 0)


def test_headers_are_w3c_and_those_of_a_stranger_name_no_parent():
    from opentelemetry.trace import get_current_span
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    with attempt() as run:
        headers = run.trace_headers()
        span = get_current_span(TraceContextTextMapPropagator().extract(headers)).get_span_context()
        assert (f"{span.trace_id:032x}", span.trace_state["lasthop"]) == (run.correlation_id, run.id)
    with lasthop.run("helper", parent={"TraceState": f"vendor=1, {headers['tracestate']}"}) as late:
        pass
    with lasthop.run("helper", parent={"traceparent": headers["traceparent"]}) as stranger:
        pass
    assert [lasthop.why(each.id).parent_id for each in (late, stranger)] == [run.id, None]
    lasthop.init(ledger_timeout=0.1)
    with pytest.raises(lasthop.NotFound, match="the same store"), lasthop.run("helper", parent="0" * 24):
        pass


def test_bad_limits_are_named():
    for value in (-1, 1.5, float("nan"), "5", True):
        with pytest.raises((ValueError, TypeError), match="tokens must be"):
            Budget(tokens=value)
    assert Budget(tokens=1e6, cost_usd=float("inf")) == Budget(tokens=1_000_000)
    with pytest.raises(TypeError, match=r"budget must be a lasthop\.Budget"):
        attempt(budget={"tokens": 5})
    with pytest.raises(ValueError, match="trace_headers"):
        attempt(parent="00-abc-def-01")


@pytest.mark.starts_processes
def test_a_request_that_was_not_waited_for_is_unknown_and_not_free(provider):
    provider.play([Reply("Late.", delay_s=30), Reply("Done.")])
    with attempt(budget=Budget(tokens=1000)) as run:
        ask(provider, timeout=httpx2.Timeout(30, read=1))
    assert [finding.code for finding in lasthop.why(run.id).findings] == ["limit_unenforceable"]
    assert cli_json("cost")["total"]["unknown_tokens_share"] == 0.5


def test_a_named_parent_wins_over_a_task():
    with pytest.raises(lasthop.Halt), attempt(budget=Budget(children=0)) as run:
        lasthop.run("helper", parent=run.trace_headers(), task="job-1").__enter__()


def test_the_headers_are_given_only_once_a_new_pin_is_stored(store):
    with attempt() as run:
        run.pin("Be brief.")
        run.trace_headers()
        assert "Be brief." in store.dump("lasthop_pins")
