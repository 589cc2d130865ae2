"""The TypeScript client, with the real SDKs under Node."""

import itertools
import re

import pytest
from mcp.server import MCPServer

import lasthop
from lasthop.testing import Call, HttpError, Reply
from tests.support.agents import plain_openai
from tests.support.billing import RATE_LIMITED, Billing, asks_for, attempt, bill, model, results_in
from tests.support.gateways import gateway_in_a_thread
from tests.support.node import Driver, bills, chat_request, started_driver
from tests.support.ports import free_port
from tests.support.processes import cli
from tests.support.servers import serving

pytestmark = [pytest.mark.sqlite_only, pytest.mark.starts_processes]
AI = ("ai-chat", "ai-responses", "ai-anthropic", "ai-gemini", "ai-plain")
each_sdk = pytest.mark.parametrize("sdk", [*AI, "run-tools", "run-tools-zod", "agents-chat", "agents-responses"])


@pytest.fixture(scope="module")
def node():
    """One for all tests, since the SDKs take seconds to load."""
    with started_driver() as process:
        yield process
        process.kill()


@pytest.fixture
def do(node, store, gateway, provider):
    return Driver(node, gateway, provider)


def has_a_result(request):
    return results_in(request) or b"functionResponse" in request.body


def billing(call=None, then=None):
    """A model that says a word, asks for one bill, and then answers."""
    return lambda request: (
        (then or Reply("Billed.")) if has_a_result(request) else asks_for(call or bill(), text="Sure. ")
    )


def latest():
    return lasthop.session("chat").status()


def outcome():
    return latest().state, latest().cause


@each_sdk
def test_a_retry_after_a_429_bills_once_though_the_model_would_reword_the_call(do, provider, sdk):
    provider.play(billing(then=RATE_LIMITED))
    assert "error" in do(sdk)
    assert (outcome(), latest().retry_safety, bills()) == (("stopped", "rate_limited"), "resumes", ["Acme"])

    provider.play(billing(bill("ACME Corp.")))
    provider.requests.clear()
    assert do(sdk)["result"].endswith("Billed.")
    assert (outcome(), bills(), len(provider.requests)) == (("finished", None), ["Acme"], 1)
    assert (latest().findings, latest().not_seen, latest().tape) == ([], [], "complete")


@each_sdk
@pytest.mark.parametrize("text", ["", "One moment."])
@pytest.mark.parametrize(
    "cut", [{"cut_after": '"Ac'}, {"cut_after": "1250}"}, {"cut_after": "1250}", "out_of_tokens": True}]
)
def test_no_cut_call_runs_and_the_failure_is_not_silent(do, provider, sdk, text, cut):
    provider.play([asks_for(bill(), text=text, **cut)])
    assert "error" in do(sdk)
    cause = (
        "output_truncated" if "out_of_tokens" in cut else "invalid_json" if sdk == "ai-plain" else "partial_tool_call"
    )
    assert (outcome(), latest().retry_safety, bills(), len(provider.requests)) == (("stopped", cause), "safe", [], 1)


@each_sdk
def test_an_endless_loop_stops_at_its_budget(do, provider, sdk):
    amounts = itertools.count()
    provider.play(lambda request: asks_for(bill(amount=next(amounts))))
    answer = do(sdk, run={"budget": {"modelCalls": 3}})
    assert (answer["error"], answer["code"]) == ("Halt", "budget_exceeded")
    assert (outcome(), len(provider.requests), len(bills())) == (("stopped", "budget_exceeded"), 3, 3)


@each_sdk
def test_a_halt_ends_the_run_although_the_sdk_swallows_a_tools_error(do, provider, sdk):
    provider.play([asks_for(bill())])
    answer = do(sdk, run={"policy": {"atMost": {"create_bill": 0}}})
    assert (answer["error"], answer["code"], outcome()) == ("Halt", "policy_violation", ("stopped", "policy_violation"))
    assert (bills(), len(provider.requests)) == ([], 1)


@each_sdk
def test_an_abort_reads_as_cancelled(do, provider, sdk):
    provider.play(billing())
    do(sdk, abortsInTheWrite=True)
    assert (outcome(), [each.status for each in latest().side_effects]) == (("cancelled", "cancelled"), ["done"])


@pytest.mark.parametrize("sdk", ["ai-chat", "agents-chat", "agents-responses"])
def test_a_write_that_throws_is_in_doubt_and_reconcile_settles_it(do, provider, sdk):
    provider.play([asks_for(bill())])
    assert do(sdk, fails="after")["code"] == "effect_in_doubt"
    provider.play(billing())
    assert do(sdk, reconciles=True, run={"resume": False})["result"].endswith("Billed.")
    assert (bills(), [each.status for each in latest().side_effects if each.status != "refused"]) == (
        ["Acme"],
        ["done"],
    )


def test_a_tool_error_says_that_nothing_was_written(do, provider):
    provider.play(billing(then=HttpError(400)))
    do("ai-chat", fails="before")
    assert "The period is closed." in provider.requests[-1].body.decode()
    assert (latest().retry_safety, [each.status for each in latest().side_effects]) == ("safe", ["failed"])


@pytest.mark.parametrize("sdk", ["ai-chat", "ai-responses", "ai-anthropic", "agents-chat", "run-tools-zod"])
def test_arguments_that_the_sdk_rejects_are_no_unguarded_write(do, provider, sdk):
    provider.play([asks_for(Call("create_bill", {"vendor": 5})), asks_for(bill()), HttpError(400)])
    do(sdk)
    assert "tool_unguarded" not in [each.code for each in latest().findings]
    assert latest().retry_safety == ("resumes" if bills() else "safe")


@pytest.mark.parametrize("scene", ["ai-chat", "text stream"])
def test_a_text_that_just_ends_is_an_error(do, provider, scene):
    provider.play([Reply("The total is 1730.", cut_after="17")])
    answer = do(scene)
    assert (answer["error"], answer["code"]) == ("RunStopped", "stream_interrupted")
    provider.play(billing())
    assert (do(scene), outcome()) == ({"result": "Sure. Billed."}, ("finished", None))


def test_run_waits_for_a_stream_that_it_is_given(do, provider):
    provider.play(billing())
    assert (do("stream in run()"), bills(), outcome()) == ({"result": "Billed."}, ["Acme"], ("finished", None))


def test_a_reader_that_leaves_cuts_no_write(do, provider):
    provider.play(billing())
    assert do("reader leaves during a write") == {}
    assert (outcome(), [each.status for each in latest().side_effects]) == (
        ("cancelled", "client_disconnected"),
        ["done"],
    )
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("again", "expected"),
    [
        ([("m1", "Bill Acme.")], ["Acme"]),
        ([("m1", "Bill Acme."), ("m2", "Bill Acme.")], ["Acme"]),
        ([("m1", "Bill Birch.")], ["Acme", "Birch"]),
    ],
    ids=["regenerated", "typed again", "edited"],
)
def test_use_chat(do, provider, again, expected):
    provider.play(billing(then=RATE_LIMITED))
    parts = do("use chat", given=chat_request(("m1", "Bill Acme.")))["result"]
    assert (parts[-1]["type"], outcome()) == ("error", ("stopped", "rate_limited"))
    provider.play(billing(bill(expected[-1])))
    parts = do("use chat", given=chat_request(*again))["result"]
    assert (parts[-1]["type"], outcome(), bills()) == ("finish", ("finished", None), expected)


def test_a_message_typed_again_below_the_broken_answer_is_a_retry(do, provider):
    provider.play(billing(then=RATE_LIMITED))
    do("use chat", given=chat_request(("m1", "Bill Acme.")))
    again = chat_request(("m1", "Bill Acme."), ("m2", "Bill Acme."))
    made = {"type": "tool-create_bill", "toolCallId": "c", "state": "output-available"}
    made |= {"input": bill().arguments, "output": {"bill": 1, "key": 36}}
    again["messages"].insert(1, {"id": "a1", "role": "assistant", "parts": [made, {"type": "step-start"}]})
    provider.play([asks_for(bill()), Reply("Billed.")])
    do("use chat", given=again)
    assert (outcome(), latest().attempt, bills()) == (("finished", None), 2, ["Acme"])

    again["messages"][1]["parts"].append({"type": "text", "text": "Billed.", "state": "done"})
    provider.play([asks_for(bill()), Reply("Billed.")])
    do("use chat", given=again)
    assert (latest().attempt, bills()) == (1, ["Acme"] * 2)


@pytest.mark.parametrize("fault", ["no key", "bad prompt", "bad step", "timeout"])
def test_what_stream_text_hides_on_the_clients_side_is_seen(do, provider, fault):
    provider.play([Reply("Late.", delay_s=100)] if fault == "timeout" else billing())
    assert ("error" in do("hidden", given=fault), latest().state) == (True, "stopped")
    assert latest().cause == ("unknown" if fault == "timeout" else "application_error")


def test_an_abort_or_a_caught_error_after_the_answer_stops_nothing(do, provider):
    provider.play([asks_for(bill()), Reply("Billed.")])
    assert (do("abort after the answer"), outcome()) == ({"result": "Billed."}, ("finished", None))


def test_a_call_that_needs_approval_pauses_the_run(do, provider):
    provider.play(billing())
    assert (do("approval"), outcome(), bills()) == ({"result": "Sure. "}, ("paused", None), [])


def test_run_names_stream_if_it_is_given_a_streamed_response(do):
    assert "lasthop.stream()" in do("response from run()")["message"]


def test_writes_that_json_would_confuse(do):
    assert do("writes that JSON would confuse") == {"result": [10, 20, "TypeError", 500]}
    assert [each.status for each in latest().side_effects] == ["done", "done", "in_doubt"]


def test_a_timeout_is_a_passing_failure(do):
    assert do("read that times out once") == {"result": 2}


def test_an_mcp_servers_tools_are_guarded(do, provider):
    server, made = MCPServer("erp"), []

    @server.tool()
    def create_bill(vendor: str, amount: int) -> str:
        made.append(vendor)
        return "Bill 1."

    @server.tool()
    def find_vendor(name: str) -> str:
        return "Acme"

    turns = [Call("find_vendor", {"name": "acme"})], [bill()]
    with serving(server.streamable_http_app(json_response=True, stateless_http=True)) as origin:
        provider.play(model(*turns, then=RATE_LIMITED))
        do("mcp", given=f"{origin}/mcp")
        assert (latest().retry_safety, [each.tool for each in latest().side_effects]) == ("resumes", ["create_bill"])
        provider.play(model(*turns))
        assert (do("mcp", given=f"{origin}/mcp"), made) == ({"result": "Billed."}, ["Acme"])


def test_a_subagents_write_is_accounted_for_in_the_retry(do):
    assert do("subagent", given=False)["error"] == "RangeError"
    assert (outcome(), len(latest().children)) == (("stopped", "application_error"), 1)
    assert re.search(r"RangeError.*scenes.js:\d+", cli("why", latest().run_id).stdout)
    assert do("subagent", given=True)["result"]["bill"] == 2
    assert bills() == ["Acme", "Birch"]


def test_a_caller_gets_its_tools_own_values_and_none_leaves_a_doubt(do):
    assert do("odd values") == {"result": [True] * 5}
    assert [each.status for each in latest().side_effects] == ["done"] * 5


def test_runs_at_once_keep_apart(do, provider):
    provider.play(billing())
    assert (do("twenty at once", run={"session": None}), len(bills())) == ({"result": ["Billed."] * 20}, 20)


def test_python_resumes_a_task_that_typescript_began(do, provider):
    provider.play(billing(then=RATE_LIMITED))
    do("ai-chat")
    provider.play(billing(bill("ACME Corp.")))
    provider.requests.clear()
    in_python = Billing()
    with attempt():
        answer = plain_openai(provider, [in_python.create_bill], "Bill Acme.", "stream")
    assert (answer, in_python.bills, bills(), outcome()) == ("Billed.", [], ["Acme"], ("finished", None))
    assert len(provider.requests) == 1


def test_without_a_gateway_nothing_is_written_and_outside_a_run_nothing_is_asked(do):
    do.gateway = f"http://127.0.0.1:{free_port()}"
    answer = do("one write", patience=0)
    assert (answer["error"], bills()) == ("GatewayError", [])
    assert "Is `lasthop gateway` running?" in answer["message"]
    assert do("outside a run")["result"]["bill"] == 1


def test_a_provider_that_is_no_upstream_is_named_and_gets_no_request(node, store, provider):
    with gateway_in_a_thread([f"openai={provider.url}/other"]) as gateway:
        assert "Add it with --upstream" in Driver(node, gateway, provider)("ai-plain")["message"]
    assert (outcome(), provider.requests) == (("stopped", "application_error"), [])
