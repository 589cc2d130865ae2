"""Lasthop is never quietly unguarded."""

from types import ModuleType

import pytest

import lasthop
from lasthop._runtime import hooks
from lasthop._runtime.base.patching import patch
from tests.support import scenes
from tests.support.billing import RATE_LIMITED, Billing, bill, model

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("store")]


def findings(run):
    return [finding.code for finding in lasthop.why(run.id).findings]


def test_the_plain_function_in_place_of_the_decorated_one_is_found(caplog):
    run = scenes.play(model([bill()], [bill("Birch")], then=RATE_LIMITED), tool=Billing().undeclared)
    verdict = lasthop.why(run.id)
    assert (findings(run), verdict.retry_safety) == (["tool_unguarded"], "unknown")
    assert [(gap.kind, gap.name) for gap in verdict.not_seen] == [("unguarded_tool", "create_bill")]
    assert run.notice().unseen == ["create_bill"]
    assert caplog.text.count("create_bill is declared, but it ran without passing Lasthop") == 1


@pytest.mark.parametrize(
    "answer",
    [
        "The tool call was denied.",
        "Tool execution was not approved.",
        "User rejected the tool call",
        "The user said no.",
        "1 validation error: amount",
        {"status": "skipped"},
        {"approved": False},
        {"denied": True},
        {"error": "bad arguments"},
    ],
    ids=str,
)
def test_a_call_that_was_answered_without_running_is_no_finding(answer, caplog):
    Billing()
    assert "tool_unguarded" not in findings(scenes.play(model([bill()]), tool=lambda **given: answer))
    assert "tool_unguarded" not in caplog.text


@pytest.mark.parametrize(
    "answer", ["Booking confirmed.", {"id": 7, "error": None, "skipped": 0}, {"approved": True}], ids=str
)
def test_a_success_that_has_such_words_is_one(answer):
    Billing()
    assert findings(scenes.play(model([bill()]), tool=lambda **given: answer)) == ["tool_unguarded"]


def test_a_hook_whose_target_is_gone_is_warned_of(caplog):
    class Client: ...

    patch(Client, "send", lambda plain: plain)
    hooks._install("integrations.smolagents", ModuleType("smolagents"))
    assert "no hook for Lasthop at tests.runtime.traffic.test_unguarded.Client.send" in caplog.text
    assert "smolagents (module 'smolagents' has no attribute 'Tool')" in caplog.text
