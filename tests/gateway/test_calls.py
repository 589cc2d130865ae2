"""The gate, over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import jsonschema
import pytest

import lasthop
from lasthop._operations.access import open_store
from lasthop._operations.runs import diagnose
from lasthop._operations.viewer_tokens import viewer_of
from tests.support.billing import Billing, attempt
from tests.support.gateways import (
    ACME,
    CLIENT_TOKEN,
    CREATE_BILL,
    RemoteRun,
    gateway_in_a_thread,
    post,
    statuses_in,
    upstreams_of,
)
from tests.support.processes import eventually

pytestmark = pytest.mark.sqlite_only
BIRCH = {"vendor": "Birch", "amount": 480}
TIMEOUT = {"type": "TimeoutError", "message": "The ERP did not answer."}


def in_doubt(gateway, **tool):
    """Gives the instruction on which the write ran."""
    run = RemoteRun(gateway, tools=[CREATE_BILL | tool])
    run.tell(told := run.ask(), error=TIMEOUT)
    assert statuses_in(run.end(error=TIMEOUT)) == ["in_doubt"]
    return told


@pytest.mark.parametrize(
    ("left", "cause"), [(TIMEOUT, "tool_failed"), (TIMEOUT | {"location": "agent.ts:40"}, "application_error")]
)
def test_a_tools_error_that_ends_the_run_is_the_tools_failure(store, gateway, left, cause):
    run = RemoteRun(gateway)
    run.tell(run.ask(), error=TIMEOUT)
    assert run.end(error=left)["cause"] == cause


def test_a_retry_is_served_the_write_and_goes_on(store, gateway):
    bills, first = [], RemoteRun(gateway)
    assert first.write(bills) == {"action": "serve", "result": {"bill": 1}}
    verdict = first.end(error={"type": "TypeError", "message": "x is undefined", "location": "agent.ts:12"})
    assert (verdict["state"], verdict["cause"], verdict["retry_safety"]) == ("stopped", "application_error", "resumes")
    failure = diagnose(open_store(), first.id).ending.failure
    assert (failure.error_type, failure.location) == ("TypeError", "agent.ts:12")
    assert [each.summary for each in lasthop.session("chat").notice().done] == ["Draft bill for Acme"]

    retry = RemoteRun(gateway)
    assert [retry.write(bills, each)["result"] for each in (ACME, BIRCH)] == [{"bill": 1}, {"bill": 2}]
    assert (retry.end()["state"], bills) == ("finished", ["Acme", "Birch"])


@pytest.mark.usefixtures("short_catch_up")
def test_a_client_is_told_of_a_declined_call_and_its_run_finishes(store, gateway):
    bills = []
    for arguments in (ACME, BIRCH):
        run = RemoteRun(gateway)
        run.write(bills, arguments)
        verdict = run.end(error=TIMEOUT)
    lasthop.decline(verdict["side_effects"][-1]["id"])
    retry = RemoteRun(gateway)
    assert retry.write(bills, BIRCH)["result"]["error"] == "declined_by_person"
    assert (retry.end()["state"], bills) == ("finished", ["Acme"])


def test_every_request_may_be_sent_twice(store, gateway):
    with ThreadPoolExecutor(4) as pool:
        (run, *same) = pool.map(
            lambda _: RemoteRun(gateway, id="mine", tools=[CREATE_BILL | {"repeatable": True}]), range(4)
        )
        assert {each.id for each in same} == {run.id}
        (told, *again) = pool.map(lambda _: run.ask(id="one"), range(4))
        assert (told["action"], again) == ("run", [told] * 3)
        assert [run.tell(told, result=n) for n in (1, 2)] == [{"action": "serve", "result": 1}] * 2
        assert run.ask(id="one") == {"action": "serve", "result": 1}
        (verdict, *again) = pool.map(lambda _: run.end(), range(4))
    assert again == [verdict] * 3 == [run.end(error=TIMEOUT)] * 3
    assert (verdict["state"], statuses_in(verdict)) == ("finished", ["done"])


def test_an_id_cannot_stand_for_two_things(store, gateway):
    run = RemoteRun(gateway, id="mine")
    assert post(f"{gateway}/v1/runs", CLIENT_TOKEN, {"id": "mine", "agent": "other"}, 422)["code"] == "id_reused"
    run.ask(id="one")
    assert run.ask(BIRCH, id="one", status=422)["code"] == "id_reused"


def test_an_id_whose_answer_is_forgotten_is_not_run_again(store, gateway, monkeypatch):
    monkeypatch.setattr("lasthop._gateway.held_run._MAX_ANSWERS_KEPT", 2)
    run, bills = RemoteRun(gateway, tools=[CREATE_BILL | {"repeatable": True}]), []
    for number in range(6):
        run.write(bills, id=str(number))
    assert run.ask(id="0", status=422)["code"] == "id_reused"
    assert run.ask(id="5") == {"action": "serve", "result": {"bill": 6}}


@pytest.mark.parametrize(
    ("tool", "outcome", "status", "advice"),
    [
        ({}, {"error": TIMEOUT}, "in_doubt", "It is unknown"),
        ({}, {"error": TIMEOUT | {"applied": False}}, "failed", "Nothing was written"),
        ({}, {"error": TIMEOUT | {"applied": True}}, "done", "This failed, but may"),
        ({"not_applied": ["TimeoutError"]}, {"error": TIMEOUT}, "failed", "Nothing was written"),
        ({}, {"result": {"error": "The period is closed."}}, "in_doubt", "It is unknown"),
        ({}, {"result": {"error": "The period is closed."}, "applied": False}, "failed", "Nothing was written"),
        ({}, {"result": {"content": [{"type": "text", "text": "No."}], "isError": True}}, "in_doubt", "It is unknown"),
    ],
)
@pytest.mark.parametrize("is_late", [False, True])
def test_a_failure_is_in_doubt_unless_the_client_says_otherwise(store, gateway, tool, outcome, status, advice, is_late):
    run = RemoteRun(gateway, tools=[CREATE_BILL | tool])
    told = run.ask()
    if is_late:
        assert statuses_in(run.end()) == ["in_doubt"]
        if tool:  # a gateway that does not hold the run does not know its tools
            status, advice = "in_doubt", "It is unknown"
    assert run.tell(told, **outcome)["result"]["advice"].startswith(advice)
    assert statuses_in(run.end()) == [status]


def test_a_doubt_halts_the_retry_and_all_that_it_asks_afterwards(store, gateway):
    in_doubt(gateway)
    retry = RemoteRun(gateway)
    halt = retry.ask()
    assert (halt["action"], halt["cause"]) == ("halt", "effect_in_doubt")
    assert "Draft bill for Acme" in halt["message"]
    assert retry.ask(BIRCH) == halt
    assert retry.post("heartbeat") == {"stop": True, "cause": "effect_in_doubt", "message": halt["message"]}
    assert (retry.chat().status_code, retry.chat().json()["error"]["code"]) == (400, "effect_in_doubt")
    verdict = retry.end()
    assert (verdict["state"], verdict["cause"], verdict["retry_safety"]) == (
        "stopped",
        "effect_in_doubt",
        "needs_decision",
    )


@pytest.mark.parametrize("again_as", ["same", "new"])
@pytest.mark.parametrize(
    ("found", "action"),
    [
        ({"result": {"bill": 7}}, "serve"),
        ({"error": {"applied": False}}, "run"),
        ({"result": None}, "halt"),
        ({"error": TIMEOUT}, "halt"),
    ],
)
def test_reconcile_settles_a_doubt(store, gateway, found, action, again_as):
    first = in_doubt(gateway, reconcile=True)
    retry = RemoteRun(gateway, tools=[CREATE_BILL | {"reconcile": True}])
    asked = retry.ask(id="same")
    assert asked == first | {"action": "reconcile", "tool": "create_bill", "arguments": ACME} == retry.ask(id="same")
    assert retry.tell(asked, **found) == {"action": "ask_again"}
    told = retry.ask(id=again_as)
    assert (told["action"], told.get("result")) == (action, found.get("result"))


@pytest.mark.parametrize("repeatable", [False, True])
def test_two_calls_are_never_told_to_run_as_one(store, gateway, repeatable):
    in_doubt(gateway, reconcile=True, repeatable=repeatable)
    retry = RemoteRun(gateway, tools=[CREATE_BILL | {"reconcile": True, "repeatable": repeatable}])
    asked = retry.ask(id="one")
    retry.tell(asked, error={"applied": False})
    retry.tell(other := retry.ask(id="two"), result=1)
    assert retry.tell(asked, error={"applied": False}) == {"action": "ask_again"}
    told = retry.ask(id="one")
    assert (other["action"], told["action"]) == ("run", "run" if repeatable else "serve")
    assert told.get("id") != other["id"]


def test_a_call_that_was_withdrawn_before_it_arrived_does_not_run(store, gateway):
    run = RemoteRun(gateway)
    run.post("calls/overtaken", {"error": {"applied": False}}, 404)
    assert run.ask(id="overtaken", status=422)["code"] == "id_reused"


def test_null_is_as_good_as_absent(store, gateway):
    run = RemoteRun(gateway, tags=None, tape=None, tools=[CREATE_BILL | {"not_applied": None}])
    run.tell(run.ask(None, key=None), result=None, error=TIMEOUT | {"applied": False, "type": None})
    assert run.tell(run.ask({"vendor": None}), result={"bill": None}, error=None)["result"] == {"bill": None}
    assert statuses_in(run.end(error=None, handled=None)) == ["failed", "done"]


def test_only_the_clients_word_proves_that_a_write_has_ended(store, provider):
    reconciling = [CREATE_BILL | {"reconcile": True}]
    with gateway_in_a_thread(upstreams_of(provider)) as gateway:
        first = RemoteRun(gateway, tools=reconciling)
        open_write = first.ask()
    with gateway_in_a_thread(upstreams_of(provider)) as first.url:
        first.end(error=TIMEOUT)
        retry = RemoteRun(first.url, tools=reconciling)
        retry.tell(retry.ask(id="one"), error={"applied": False})
        assert retry.ask(id="one")["cause"] == "effect_in_doubt"
        retry.end()
        first.tell(open_write, result={"bill": 1})
        assert RemoteRun(first.url).ask() == {"action": "serve", "result": {"bill": 1}}


def test_a_write_with_a_key_is_sent_again_with_it_and_the_first_sends_word_is_still_taken(store, gateway):
    keyed = [CREATE_BILL | {"accepts_key": True}]
    first = RemoteRun(gateway, tools=keyed)
    one = first.ask()
    first.end(error=TIMEOUT)
    retry = RemoteRun(gateway, tools=keyed)
    two = retry.ask()
    assert (two["action"], two["idempotency_key"], two["id"]) == ("run", one["idempotency_key"], f"{one['id']}-2")
    first.tell(one, error=TIMEOUT | {"applied": False})
    assert first.post(f"calls/{two['id']}", {"result": 1}, 404)["code"] == "no_such_call"
    assert statuses_in(retry.end()) == ["in_doubt"]
    retry.tell(two, result=1)
    assert statuses_in(retry.end()) == ["done"]


def test_a_passing_failure_is_answered_with_another_run(store, gateway):
    run = RemoteRun(gateway, tools=[CREATE_BILL | {"retries": 1}])
    busy = {"code": "rate_limited", "applied": False, "retry_after_s": 0.01}
    second = run.tell(first := run.ask(), error=busy)
    assert (second["action"], run.tell(first, error=busy)) == ("run", second)
    assert run.tell(second, result=1)["result"] == 1
    assert statuses_in(run.end()) == ["failed", "done"]


def test_a_key_and_a_summary_come_with_the_call_and_python_has_the_same_key(store, gateway):
    run, bills = RemoteRun(gateway), []
    run.write(bills, key="Acme", summary="Bill {Acme}")
    run.end(error=TIMEOUT)
    assert [each.summary for each in lasthop.session("chat").notice().done] == ["Bill {Acme}"]
    billing = Billing(key=lambda vendor, amount: vendor)
    with attempt():
        assert billing.create_bill("Acme", 1250) == {"bill": 1}
    assert billing.bills == []


def test_a_client_that_never_heard_run_says_so_under_its_own_id_at_any_gateway(store, provider):
    with gateway_in_a_thread(upstreams_of(provider)) as gateway:
        run = RemoteRun(gateway)
        run.ask(id="unheard")
    with gateway_in_a_thread(upstreams_of(provider)) as run.url:
        assert run.ask(id="unheard")["cause"] == "process_lost"
        refused = run.chat()
        assert (refused.status_code, refused.json()["error"]["code"]) == (400, "process_lost")
        run.tell({"id": "unheard"}, error={"applied": False})
        verdict = run.end(error={"type": "APIError", "of_model": True})
    assert (verdict["state"], statuses_in(verdict), provider.requests) == ("lost", ["failed"], [])


def test_a_lease_lapses_unless_it_is_renewed(store, provider):
    lasthop.init(lost_after=2)
    with gateway_in_a_thread(upstreams_of(provider)) as gateway:
        alive, silent = RemoteRun(gateway, task="other"), RemoteRun(gateway)
        told = silent.ask()
        eventually(lambda: alive.post("heartbeat") == {"stop": False} and lasthop.why(silent.id).state == "lost")
        assert (silent.opened["lease_s"], lasthop.why(alive.id).state) == (2, "running")
        assert [effect.status for effect in lasthop.why(silent.id).side_effects] == ["in_doubt"]
        assert silent.post("heartbeat")["cause"] == silent.ask(BIRCH)["cause"] == "process_lost"
        silent.tell(told, result={"bill": 1})
        verdict = silent.end()
    assert (verdict["state"], statuses_in(verdict)) == ("finished", ["done"])


def test_rules_and_budgets_hold_over_attempts_and_children(store, gateway):
    limits, bills = {"policy": {"at_most": {"create_bill": 1}}, "budget": {"children": 1}}, []
    run = RemoteRun(gateway, **limits)
    child = RemoteRun(gateway, task=None, parent=run.id)
    child.write(bills)
    assert child.end()["parent_id"] == run.id
    assert run.write(bills, BIRCH)["cause"] == "policy_violation"
    assert run.end()["cause"] == "policy_violation"
    retry = RemoteRun(gateway, **limits)
    assert (
        post(f"{gateway}/v1/runs", CLIENT_TOKEN, {"agent": "a", "parent": retry.id}, 403)["code"] == "budget_exceeded"
    )


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ({"cancelled_by": "user"}, ("cancelled", "cancelled")),
        ({"disconnected": True}, ("cancelled", "client_disconnected")),
        ({"paused": "Approve it."}, ("paused", None)),
        ({"error": {"type": "Halt", "code": "ledger_unavailable"}}, ("stopped", "ledger_unavailable")),
    ],
)
@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_other_endings(store, gateway, provider, ending, expected, is_elsewhere):
    run = RemoteRun(gateway)
    with gateway_in_a_thread(upstreams_of(provider)) as other:
        run.url = other if is_elsewhere else gateway
        verdict = run.end(**ending)
    assert (verdict["state"], verdict["cause"]) == expected


def test_while_the_store_is_away_no_write_runs_and_the_end_is_kept(store, provider, monkeypatch):
    monkeypatch.setattr("lasthop._gateway.verdicts._WAIT_S", 0.1)
    lasthop.init(ledger_timeout=0.3)
    with gateway_in_a_thread(upstreams_of(provider)) as gateway:
        run = RemoteRun(gateway)
        with closing(store.lock_out_writers()):
            assert run.ask()["cause"] == "ledger_unavailable"
            assert run.chat().status_code == 200
            assert run.post("end", {}, 202) == {"run_id": run.id, "state": "unknown"}
    assert lasthop.why(run.id).cause == "ledger_unavailable"


def test_a_token_opens_one_run_and_after_its_end_only_results(store, gateway):
    one, other = RemoteRun(gateway), RemoteRun(gateway, task="other")
    told = other.ask()
    for token in (other.token, CLIENT_TOKEN, one.token[:-1], "", "lhr1.."):
        assert (
            httpx.post(
                f"{gateway}/v1/runs/{one.id}/end", headers={"authorization": f"Bearer {token}".strip()}
            ).status_code
            == 401
        )
    for path in ("runs", "sessions/chat/viewer-token"):
        assert post(f"{gateway}/v1/{path}", one.token, {"agent": "a"}, 401)["code"] == "wrong_token"
    assert one.post(f"calls/{told['id']}", {"result": 1}, 404)["code"] == "no_such_call"
    one.end()
    assert (one.ask()["action"], one.chat().status_code, one.post("heartbeat")["stop"]) == ("halt", 400, True)


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"agent": ""}, "agent is empty"),
        ({"sesion": "s"}, "sesion"),
        ({"budget": {"dollars": 1}}, "A budget has no dollars"),
        ({"budget": {"tokens": -1}}, "tokens must be"),
        ({"policy": {"allow": 5}}, "allow takes"),
        ({"parent": "nobody"}, "parent must be"),
        ({"tools": [{"name": "a"}]}, "effect"),
        ({"tools": [{"name": "a", "effect": "read", "accepts_key": True}]}, "a: accepts_key applies to writes only"),
        ({"tools": [CREATE_BILL | {"summary": "{vendor:>999999999}"}]}, "too wide"),
    ],
)
def test_bad_input_is_named_and_opens_no_run(store, gateway, given, named):
    assert named in post(f"{gateway}/v1/runs", CLIENT_TOKEN, {"agent": "billing", **given}, 422)["message"]
    assert lasthop.flush()
    assert store.sql("SELECT count(*) FROM lasthop_runs") == [(0,)]


def test_a_tool_must_be_declared_and_can_be_later(store, gateway):
    run = RemoteRun(gateway, tools=[])
    assert run.ask(status=422)["code"] == "undeclared_tool"
    run.post("tools", {"tools": [CREATE_BILL]})
    told = run.ask()
    assert "Give either" in run.post(f"calls/{told['id']}", {}, 422)["message"]
    assert run.tell(told, result=None) == {"action": "serve", "result": None}


def test_open_runs_are_bounded(store, provider):
    with gateway_in_a_thread(upstreams_of(provider), max_runs=2) as gateway:
        first, _ = RemoteRun(gateway), RemoteRun(gateway)
        assert post(f"{gateway}/v1/runs", CLIENT_TOKEN, {"agent": "a"}, 503)["code"] == "too_many_runs"
        first.end()
        RemoteRun(gateway)


def test_a_viewer_token_is_for_the_session_as_it_was_named(store, gateway):
    token = post(f"{gateway}/v1/sessions/a%2Fb%20%7Bc%7D%2541/viewer-token", CLIENT_TOKEN, {"may_decide": False})[
        "token"
    ]
    viewer = viewer_of(open_store(), token)
    assert (viewer.session, viewer.may_decide) == ("a/b {c}%41", False)


def test_the_answers_are_as_the_openapi_document_says(store, gateway):
    document, run = httpx.get(f"{gateway}/openapi.json").json(), RemoteRun(gateway)
    told = run.ask()
    answers = {"": run.opened, "/{run}/calls": told, "/{run}/calls/{id}": run.tell(told, error=TIMEOUT)}
    answers |= {"/{run}/heartbeat": run.post("heartbeat"), "/{run}/end": run.end()}
    for path, answer in answers.items():
        schema = document["paths"][f"/v1/runs{path}"]["post"]["responses"]["200"]["content"]["application/json"][
            "schema"
        ]
        jsonschema.validate(answer, schema | {"components": document["components"]})
        assert not jsonschema.Draft202012Validator(schema | {"components": document["components"]}).is_valid({})
