"""The same call again: after a failure, after a start over, and for another tool with the same name."""

import logging
from contextlib import suppress

import httpx
import httpx2
import pytest
from pydantic_ai import ModelRetry

import lasthop
from lasthop.testing import Call
from tests.support.billing import Billing, attempt, model, statuses
from tests.support.processes import python
from tests.support.service import send
from tests.support.talks import LIMITED, bills, last_result, one_by_one, talk, try_once

pytestmark = pytest.mark.usefixtures("short_catch_up")


def picky(service, **options):
    """The tools of an agent whose service turns down a vendor named 422."""

    def create_bill(vendor: str) -> dict:
        send("httpx", f"{service.url}/{'422' if vendor == '422' else '201'}")
        return {"bill": vendor}

    return {"create_bill": lasthop.tool(effect="write", summary="Bill {vendor}", **options)(create_bill)}


def test_the_model_may_correct_an_unproven_failure_and_a_person_may_resolve_it(store, provider, service):
    run = try_once(provider, bills("422", "422", "Acme", then=LIMITED), picky(service), caught=httpx.HTTPStatusError)
    assert (service.received, statuses(run), lasthop.why(run.id).cause) == (
        ["422", "201"],
        ["failed", "done"],
        "rate_limited",
    )
    notice = run.notice()
    assert (notice.retry_safety, [each.summary for each in notice.unproven]) == ("unknown", ["Bill 422"])
    lasthop.resolve(notice.unproven[0].id, happened=False)
    assert (run.notice().retry_safety, run.notice().unproven) == ("resumes", [])


def test_after_another_write_or_in_a_later_attempt_it_is_a_doubt(store, provider, service):
    run = try_once(provider, bills("422", "Acme", "422"), picky(service), caught=httpx.HTTPStatusError)
    assert (lasthop.why(run.id).cause, statuses(run)) == ("effect_in_doubt", ["in_doubt", "done", "refused"])
    tools = picky(service)
    with pytest.raises(httpx.HTTPStatusError), attempt(task="plain"):
        tools["create_bill"]("422")
    with pytest.raises(lasthop.Halt, match=r"not_applied=, or raise ToolError"), attempt(task="plain") as run:
        tools["create_bill"]("422")
    assert (service.received, len(run.notice().in_doubt)) == (["422", "201", "422"], 1)


@pytest.mark.parametrize(
    ("options", "sent", "status"),
    [
        ({"accepts_key": True}, 2, "in_doubt"),
        ({"reconcile": lambda call: lasthop.NOT_APPLIED}, 2, "failed"),
        ({"reconcile": lambda call: {"bill": "found"}}, 1, "done"),
    ],
)
def test_the_tool_may_settle_that_doubt(store, service, options, sent, status):
    for _ in range(2):
        with suppress(httpx.HTTPStatusError), attempt() as run:
            picky(service, **options)["create_bill"]("422")
    assert (len(service.received), statuses(run)[0]) == (sent, status)


@pytest.mark.parametrize("options", [{}, {"resume": False}, {"tape": False}], ids=str)
@pytest.mark.parametrize("said", ["Error: no such vendor", "Error creating bill: no such vendor", None])
def test_a_refusal_that_is_met_again_is_no_other_path(store, provider, service, options, said):
    made = []

    @lasthop.tool(effect="write")
    def create_bill(vendor: str):
        made.append(vendor)
        if vendor == "Nobody":
            return said or send("httpx", f"{service.url}/422")
        return {"bill": vendor}

    tools, caught = {"create_bill": create_bill}, httpx.HTTPStatusError
    try_once(provider, bills("Nobody", "Acme", then=LIMITED), tools, caught=caught, **options)
    failure = provider.requests[-1].json["messages"][2]["content"]
    run = try_once(provider, bills("Nobody", "Acme", "Birch"), tools, caught=caught, **options)
    assert (lasthop.why(run.id).state, made) == ("finished", ["Nobody", "Acme", "Birch"])
    assert provider.requests[-1].json["messages"][2]["content"] == failure


@pytest.mark.sqlite_only
def test_a_failure_beside_a_write_of_the_same_turn_is_tried_again(store, provider):
    made, busy = [], [lasthop.ToolError("unavailable", "Later.", applied=False)]

    @lasthop.tool(effect="write")
    def create_bill(vendor: str):
        if vendor == "Acme" and busy:
            raise busy.pop()
        made.append(vendor)

    turn = [Call("create_bill", {"vendor": vendor}) for vendor in ("Acme", "Birch")]
    for then in (LIMITED, None):
        try_once(provider, model(turn, then=then), {"create_bill": create_bill}, caught=lasthop.ToolError)
    assert made == ["Birch", "Acme"]


def with_restarts(provider, tools, *scripts, **options):
    """As a framework that starts its task afresh after an error."""
    with suppress(Exception), attempt(**options) as run:
        for script in scripts[:-1]:
            provider.play(script)
            with suppress(Exception):
                talk(provider, tools)
        provider.play(scripts[-1])
        talk(provider, tools)
    return lasthop.why(run.id)


@pytest.mark.parametrize("repeatable", [False, True])
@pytest.mark.parametrize("task", ["message-1", None])
def test_a_start_over_is_served_its_writes(store, provider, repeatable, task):
    billing, limited = Billing(repeatable=repeatable), bills("Acme", "Birch", then=LIMITED)
    tools = {"create_bill": billing.create_bill}
    verdict = with_restarts(provider, tools, limited, limited, bills("Acme", "Birch", "Cedar", then=LIMITED), task=task)
    assert (verdict.cause, verdict.not_done, verdict.findings) == ("rate_limited", [], [])
    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Birch", "Cedar"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("first", "second", "cause", "count"),
    [
        (bills("Acme", then=LIMITED), bills("Acme Inc"), None, 1),
        (bills("Acme", "Birch", then=LIMITED), bills("Acme", "Birch", "Acme"), "repeated_write", 2),
        (bills("Acme"), bills("Birch"), None, 2),
    ],
)
def test_a_start_over_is_held_to_its_path_only_if_it_had_failed(store, provider, first, second, cause, count):
    billing = Billing()
    verdict = with_restarts(provider, {"create_bill": billing.create_bill}, first, second)
    assert (verdict.cause, len(billing.bills)) == (cause, count)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("then", [None, LIMITED])
def test_agents_that_differ_only_in_their_instructions_are_no_start_over(store, provider, then):
    billing = Billing()
    with attempt():
        for vendor in ("Acme", "Birch", "Cedar"):
            provider.play(bills(vendor, then=then))
            with suppress(httpx2.HTTPStatusError):
                talk(provider, {"create_bill": billing.create_bill}, messages=[{"role": "system", "content": vendor}])
    assert [vendor for vendor, _ in billing.bills] == ["Acme", "Birch", "Cedar"]


@pytest.mark.sqlite_only
def test_a_start_over_whose_read_gives_another_result_is_not_served_the_old_decision(store, provider):
    billing, queue = Billing(), ["Acme", "Birch"]
    tools = {
        "create_bill": billing.create_bill,
        "next_vendor": lasthop.tool(effect="read", name="next_vendor")(lambda: queue.pop(0)),
    }
    scripts = [
        one_by_one(Call("next_vendor", {}), Call("create_bill", {"vendor": vendor}), then=LIMITED) for vendor in queue
    ]
    verdict = with_restarts(provider, tools, *scripts)
    assert (verdict.cause, verdict.retry_safety, len(billing.bills)) == ("retry_diverged", "needs_decision", 1)


@pytest.mark.sqlite_only
def test_a_start_over_with_the_time_in_its_instructions_is_served_too(store, provider):
    billing = Billing()
    with attempt() as run:
        for now, then in enumerate((LIMITED, None)):
            provider.play(bills("Acme", "Birch", then=then))
            with suppress(httpx2.HTTPStatusError):
                talk(provider, {"create_bill": billing.create_bill}, messages=[{"role": "system", "content": str(now)}])
    assert (len(billing.bills), len(lasthop.why(run.id).not_done)) == (2, 2)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("has_raised", "count"), [(False, 3), (True, 1)])
def test_a_conversation_that_ends_on_a_result_has_failed_only_if_a_tool_raised(store, provider, has_raised, count):
    billing = Billing(repeatable=True)

    def leave():
        raise EOFError

    tools = {"create_bill": billing.create_bill, "leave": lasthop.tool(effect="read")(leave) if has_raised else leave}
    provider.play(one_by_one(Call("create_bill", {"vendor": "Acme"}), Call("leave", {})))
    with attempt():
        for _ in range(3):
            with suppress(EOFError):
                talk(provider, tools)
    assert len(billing.bills) == count


@pytest.mark.sqlite_only
def test_a_retry_signal_after_an_accepted_request_does_not_repeat_it(store, provider, service):
    @lasthop.tool(effect="write")
    def create_bill(vendor: str):
        send("httpx", f"{service.url}/201")
        raise ModelRetry("The reply has no id.")

    run = try_once(provider, bills("Acme", "Acme", then=LIMITED), {"create_bill": create_bill}, caught=ModelRetry)
    assert (service.received, run.notice().retry_safety, lasthop.why(run.id).cause) == (
        ["201"],
        "unknown",
        "rate_limited",
    )


def test_asked_for_twice_and_done_once_is_said(store, provider, caplog):
    billing = Billing()
    with caplog.at_level(logging.WARNING):
        run = try_once(provider, bills("Acme", "Acme"), {"create_bill": billing.create_bill})
    verdict = lasthop.why(run.id)
    assert (len(billing.bills), verdict.state, last_result(provider)) == (1, "finished", {"bill": 1})
    (skipped,) = verdict.to_dict()["not_done"]
    assert (skipped["tool"], skipped["reason"], skipped["effect_id"]) == (
        "create_bill",
        "asked_twice",
        verdict.side_effects[0].id,
    )
    assert "repeatable=True" in caplog.text
    assert lasthop.session("chat").notice() is None


class Channel:
    def __init__(self):
        self.sent = []

    def send(self, text: str):
        self.sent.append(text)
        return {"by": type(self).__name__}


class Sms(Channel):
    pass


class Email(Channel):
    pass


def test_two_tools_with_one_name_are_never_served_each_others_results(store):
    channels, keys = (Sms(), Email()), set()
    tools = [lasthop.tool(effect="write")(channel.send) for channel in channels]
    for _ in range(2):
        with attempt() as run:
            assert [tool("Paid.") for tool in tools] == [{"by": "Sms"}, {"by": "Email"}]
    assert ([channel.sent for channel in channels], lasthop.why(run.id).findings) == ([["Paid."]] * 2, [])
    with attempt(task="keys"):
        lasthop.tool(effect="write", name="pay")(lambda: keys.add(lasthop.idempotency_key()))()
        lasthop.tool(effect="write", name="pay")(lambda: keys.add(lasthop.idempotency_key()))()
    assert len(keys) == 2


@pytest.mark.starts_processes
@pytest.mark.sqlite_only
def test_a_function_that_has_moved_is_the_same_tool(store):
    with attempt():
        lasthop.tool(effect="write")(Sms().send)("Paid.")
    moved = python("""
        import lasthop

        @lasthop.tool(effect="write")
        def send(text): print("sent again")

        with lasthop.run("billing", session="chat", task="message-1"):
            print(send("Paid."))
    """)
    assert moved.stdout == "{'by': 'Sms'}\n"


@pytest.mark.sqlite_only
def test_effect_may_depend_on_the_arguments(store, provider, caplog):
    ran = []

    @lasthop.tool(effect=lambda command: {"git status": "read", "git add .": "write"}[command])
    def bash(command: str):
        ran.append(command)
        return f"output {len(ran)}"

    commands = ["git status", "git add .", "git status", "make"]
    run = try_once(provider, one_by_one(*(Call("bash", {"command": each}) for each in commands)), {"bash": bash})
    assert (ran, statuses(run), lasthop.why(run.id).state) == (commands, ["done", "done"], "finished")
    assert '\'KeyError\', not "read" or "write", so this call is a write' in caplog.text
