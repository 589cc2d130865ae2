"""The user asks again instead of pressing Retry."""

import asyncio
import threading
import time
from contextlib import suppress

import pytest

import lasthop
from lasthop._rules.links import RootRun, gaps_to_linked
from lasthop.testing import ScriptedProvider
from tests.support.billing import Billing, attempt, statuses
from tests.support.processes import cli
from tests.support.talks import LIMITED, bills, talk, try_once

pytestmark = pytest.mark.usefixtures("short_catch_up")
chat = lasthop.session("chat")


class Chat:
    def __init__(self, provider, tool=None, **tool_options):
        self.provider, self.billing = provider, Billing(**tool_options)
        self.tools = {"create_bill": tool or self.billing.create_bill}

    def ask(self, task, *vendors, then=None, messages=None, **options):
        after = sum(message["role"] == "tool" for message in messages or ())
        script = bills(*vendors, then=then, after=after)
        return try_once(
            self.provider, script, self.tools, task, messages, **{"task": task, "carry_over": 600, **options}
        )

    @property
    def billed(self):
        return [vendor for vendor, _ in self.billing.bills]


def codes(run):
    return [finding.code for finding in lasthop.why(run.id).findings]


def skips(run):
    return [each.reason for each in lasthop.why(run.id).not_done]


def test_without_carry_over_the_duplicate_is_found_and_the_old_retry_asks_first(store, provider):
    user = Chat(provider)
    stopped = user.ask("bill them", "Acme", then=LIMITED, carry_over=None)
    assert (stopped.notice().retry_gate, "press Retry" in stopped.notice().next_step) == ("open", True)
    again = user.ask("try again", "Acme", "Birch", carry_over=None)
    assert (user.billed, codes(again)) == (["Acme", "Acme", "Birch"], ["possible_duplicate"] * 2)
    notice = stopped.notice()
    assert (notice.retry_gate, notice.retry_safety) == ("confirm", "may_duplicate")
    assert notice.retry_effect == "A later request has done some work since, so a retry may repeat it."


def test_with_it_nothing_is_made_twice_in_either_direction(store, provider):
    user = Chat(provider)
    user.ask("bill them", "Acme", then=LIMITED)
    again = user.ask("try again", "Acme", "Birch")
    assert (skips(again), codes(again), chat.notices()) == (["done_in_linked_task"], [], [])
    retry = user.ask("bill them", "Acme", "Birch")
    assert (user.billed, skips(retry), lasthop.why(retry.id).state) == (["Acme", "Birch"], skips(again), "finished")
    user.ask("once more, on purpose", "Acme")
    assert user.billed == ["Acme", "Birch", "Acme"]


def test_a_notice_clears_only_when_all_its_writes_were_served(store, provider):
    user = Chat(provider)
    user.ask("first", "Acme", "Birch", then=LIMITED)
    user.ask("second", "Acme", then=LIMITED)
    user.ask("nothing yet", then=LIMITED)
    user.ask("third", "Acme")
    assert (user.billed, [notice.task for notice in chat.notices()]) == (["Acme", "Birch"], ["nothing yet", "first"])


@pytest.mark.parametrize("carry_over", [0, 600])
def test_a_write_that_the_model_was_shown_is_asked_for_anew(store, provider, carry_over):
    user, history = Chat(provider), []
    user.ask("bill Acme", "Acme", then=LIMITED, messages=history)
    again = user.ask("and once more", "Acme", messages=history, carry_over=carry_over)
    assert (user.billed, codes(again), skips(again)) == (["Acme", "Acme"], [], [])


@pytest.mark.sqlite_only
def test_an_older_call_in_the_history_does_not_pass_for_it(store, provider):
    made, history = [], []
    user = Chat(provider, lasthop.tool(effect="write", name="create_bill")(lambda vendor: made.append(vendor) or "ok"))
    user.ask("for May", "Acme", messages=history)
    user.ask("for June", "Acme", then=LIMITED, messages=list(history))
    user.ask("try again", "Acme", messages=list(history))
    assert made == ["Acme", "Acme"]


@pytest.mark.parametrize(
    ("between", "options", "tool_options"),
    [
        (chat.dismiss, {}, {}),
        (lambda: time.sleep(0.05), {"carry_over": 0.01}, {}),
        (list, {"session": "another"}, {}),
        (list, {}, {"repeatable": True}),
    ],
    ids=["dismissed", "too late", "another session", "repeatable"],
)
def test_what_is_not_carried_over(store, provider, between, options, tool_options):
    user = Chat(provider, **tool_options)
    user.ask("first", "Acme", then=LIMITED)
    between()
    user.ask("second", "Acme", **options)
    assert user.billed == ["Acme", "Acme"]


@pytest.mark.sqlite_only
def test_nor_is_plain_code_or_a_task_that_began_before_the_stop(store, provider):
    user = Chat(provider)
    with attempt(task="earlier", carry_over=600):
        user.ask("meanwhile", "Acme", then=LIMITED)
        provider.play(bills("Acme"))
        talk(provider, user.tools)
    with attempt(task="plain", carry_over=600):
        user.billing.create_bill("Acme")
    assert user.billed == ["Acme"] * 3


def test_a_link_outlasts_a_later_dismissal_and_needs_no_task(store, provider, monkeypatch):
    monkeypatch.setenv("LASTHOP_CARRY_OVER", "600")
    lasthop.init()
    user = Chat(provider)
    try_once(provider, bills("Acme", then=LIMITED), user.tools, task=None)
    with attempt(task=None):
        chat.dismiss()
        provider.play(bills("Acme"))
        talk(provider, user.tools)
    assert user.billed == ["Acme"]


@pytest.mark.parametrize("behind_s", [3, 3600])
def test_a_clock_that_is_behind_does_not_undo_a_link(store, provider, monkeypatch, behind_s):
    user, true_time = Chat(provider), time.time
    user.ask("first", "Acme", then=LIMITED)
    assert lasthop.flush()
    monkeypatch.setattr(time, "time", lambda: true_time() - behind_s)
    user.ask("second", "Acme")
    assert user.billed == ["Acme"]


def test_a_task_straight_after_a_finished_retry_is_a_new_request(store, provider):
    user = Chat(provider)
    user.ask("first", "Acme", then=LIMITED)
    user.ask("first", "Acme")
    again = user.ask("once more, on purpose", "Acme")
    assert (user.billed, codes(again)) == (["Acme", "Acme"], [])


def failing_once(error, **options):
    keys, errors = [], [error]

    @lasthop.tool(effect="write", summary="Bill {vendor}", **options)
    def create_bill(vendor: str):
        keys.append(lasthop.idempotency_key())
        if errors and isinstance(error, Exception):
            raise errors.pop()
        return errors.pop() if errors else {"bill": 1}

    return create_bill, keys


@pytest.mark.parametrize("error", [TimeoutError(), "Error creating bill: 'id'"], ids=["in doubt", "unproven"])
def test_a_doubt_holds_the_new_task_and_is_asked_there(store, provider, error):
    tool, keys = failing_once(error)
    user = Chat(provider, tool)
    user.ask("first", "Acme", then=LIMITED)
    notice = user.ask("second", "Acme").notice()
    assert (notice.cause, notice.retry_gate, len(keys)) == ("effect_in_doubt", "closed", 1)
    lasthop.resolve(notice.in_doubt[0].id, happened=True)
    retry = user.ask("second", "Acme")
    assert (lasthop.why(retry.id).state, len(keys), chat.notices()) == ("finished", 1, [])


@pytest.mark.parametrize(
    ("options", "sends"), [({"accepts_key": True}, 2), ({"reconcile": lambda call: {"bill": 1}}, 1)]
)
def test_the_tool_may_settle_a_linked_tasks_doubt(store, provider, options, sends):
    tool, keys = failing_once(TimeoutError(), **options)
    user = Chat(provider, tool)
    stopped = user.ask("first", "Acme")
    again = user.ask("second", "Acme")
    assert (lasthop.why(again.id).state, statuses(stopped), chat.notices()) == ("finished", ["done"], [])
    assert (len(keys), len(set(keys))) == (sends, 1)


def test_the_old_retry_and_the_new_task_may_race(store, provider):
    user, together = Chat(provider), threading.Barrier(2)
    vendors = [f"Vendor {number}" for number in range(8)]
    user.ask("first", then=LIMITED)
    user.ask("second", then=LIMITED)

    def in_step(vendor):
        together.wait(30)
        return user.billing.create_bill(vendor)

    def retry(task):
        with ScriptedProvider(bills()) as own:
            try_once(own, bills(*vendors), {"create_bill": in_step}, task=task, carry_over=600)

    threads = [threading.Thread(target=retry, args=(task,)) for task in ("first", "second")]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert user.billed == vendors


@pytest.mark.parametrize("carry_over", [0, 600])
def test_fit_and_the_briefing_tell_the_model(store, provider, carry_over):
    Chat(provider).ask("first", "Acme", then=LIMITED)
    messages = [{"role": "user", "content": "Try again."}]
    with suppress(RuntimeError), attempt(task="second", carry_over=carry_over) as run:
        told = [run.fit(messages, 5000), asyncio.run(run.afit(messages, 5000)), run.briefing()]
    assert ["Draft bill for Acme" in str(each) for each in told] == [bool(carry_over)] * 3


@pytest.mark.parametrize(
    ("value", "error"), [(True, TypeError), ("1h", TypeError), (-1, ValueError), (float("nan"), ValueError)]
)
def test_carry_over_is_a_number_of_seconds(value, error):
    with pytest.raises(error, match="carry_over must be"):
        lasthop.run("billing", carry_over=value)


def test_a_task_that_was_only_served_resumes(store, provider):
    user = Chat(provider)
    user.ask("bill them", "Acme", then=LIMITED)
    again = user.ask("try again", "Acme", then=LIMITED)
    assert (again.notice().retry_safety, again.notice().retry_gate) == ("resumes", "open")
    assert "this action" in cli("why", again.id).stdout
    user.ask("try again", "Acme", "Birch")
    assert user.billed == ["Acme", "Birch"]


def test_each_new_try_that_stops_starts_the_count_again():
    first, second, finished = (
        RootRun("1", 0, 1, True, 10),
        RootRun("2", 50, 2, True, 60),
        RootRun("2", 50, 2, False, 60),
    )
    assert gaps_to_linked("3", [first, second, RootRun("3", 90)]) == {"1": 40, "2": 30}
    assert gaps_to_linked("1", [first, second, RootRun("3", 90)]) == {"2": 40, "3": 40}
    assert gaps_to_linked("3", [first, finished, RootRun("3", 90)]) == {"1": 80}
