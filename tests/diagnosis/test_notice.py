"""What the end user is told, and when that clears."""

import asyncio
import json
import re
import threading
from contextlib import suppress

import openai
import pytest

import lasthop
from lasthop._diagnosis.reports.notice_texts import TEXTS
from lasthop._facts.causes import CAUSES
from lasthop._facts.vocabulary import Cause
from lasthop.testing import Call, HttpError, RawResponse, Reply
from tests.support import scenes
from tests.support.billing import Billing, asks_for, attempt, bill, model
from tests.support.ports import free_port
from tests.support.processes import cli, eventually, python

chat = lasthop.session("chat")


def summaries(actions):
    return [action.summary for action in actions]


def test_it_names_the_cause_the_wait_and_what_a_retry_does(store):
    run = scenes.rate_limited(wait_s=900)
    assert str(chat.notice()) == (
        "Stopped: rate limited\n"
        "The model provider is limiting how fast this account may call it.\n"
        "✓ Draft bill for Acme\n"
        "✓ Draft bill for Birch\n"
        "Wait 15 min, then press Retry.\n"
        "A retry continues after these 2 actions and does not repeat them."
    )
    notice = json.loads(json.dumps(run.notice().to_dict()))
    assert (notice["run_id"], notice["advice"], notice["retry_gate"]) == (run.id, "wait", "open")
    assert notice["provider_message"].startswith("Rate limit reached")
    assert [(event["text"], event.get("status")) for event in notice["timeline"]] == [
        ("Started", None),
        ("Model request", "ok"),
        ("Draft bill for Acme", "ok"),
        ("Draft bill for Birch", "ok"),
        ("Model request", "failed"),
        ("Stopped", None),
    ]


@pytest.mark.starts_processes
def test_another_process_sees_the_same_notice(store):
    run = scenes.rate_limited()
    lasthop.flush()
    assert python("import lasthop; print(lasthop.session('chat').notice().run_id)").stdout.strip() == run.id


@pytest.mark.parametrize(
    ("step", "advice", "next_step"),
    [
        (HttpError.out_of_credit(), "ask_admin", "Ask an administrator."),
        (HttpError(401, "Incorrect API key provided.", code="invalid_api_key"), "ask_admin", "Ask an administrator."),
        (HttpError(404, "No such model.", code="model_not_found"), "ask_admin", "Ask an administrator."),
        (
            HttpError(400, "Too long.", code="context_length_exceeded"),
            "change",
            "Start a new conversation, or send less.",
        ),
        (HttpError(500), "retry", "Wait a moment, then press Retry."),
        (HttpError.rate_limited(wait_s=0.001), "retry", "You can press Retry now."),
    ],
)
def test_the_advice_follows_what_can_help(step, advice, next_step):
    scenes.play([step])
    notice = chat.notice()
    assert (notice.advice, notice.next_step) == (advice, next_step)
    assert notice.retry_effect == "Nothing was changed, so a retry does no harm."


def test_every_cause_has_its_texts():
    assert {f"cause.{cause}.{part}" for cause in Cause for part in ("label", "explanation", "step")} <= TEXTS.keys()


def test_every_cause_has_a_next_step_for_the_user_and_for_the_operator():
    assert [cause for cause in Cause if not (TEXTS[f"cause.{cause}.step"] and CAUSES[cause].operator_step)] == []


def test_the_end_user_reads_none_of_lasthops_own_words():
    own_words = re.compile(
        r"\b(?:tape|ledger|fact|gate|effect|halt|doubt|path|served|accounted|write|key|store|spool|worker|schema"
        r"|replay|commit)(?:s|d|ed)?\b(?<!API key)",
        re.IGNORECASE,
    )
    assert {key: text for key, text in TEXTS.items() if own_words.search(text)} == {}


def _in_a_tool():
    @lasthop.tool(effect="read")
    def look_up():
        raise ConnectionError("db-7.internal refused the login")

    scenes.play([asks_for(Call("look_up"))], tool=look_up, tags={"node": "db-7.internal"})


def _unreachable_provider():
    with suppress(openai.APIError), attempt():
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{free_port()}/v1", api_key="none", max_retries=0)
        client.chat.completions.create(model="m", messages=[])


def _proxy():
    page = "<html><title>502 Bad Gateway from db-7.internal</title></html>"
    scenes.play([RawResponse(page, status=502, headers={"content-type": "text/html"})])


def _cut_connection():
    scenes.play([RawResponse('{"choices": [', reset=True)])


@pytest.mark.parametrize("scene", [scenes.crashed, _in_a_tool, _unreachable_provider, _proxy, _cut_connection])
def test_no_internal_text_reaches_the_user(scene):
    scene()
    notice = chat.notice()
    assert (notice.state, notice.provider_message) == ("stopped", None)
    for internal in ("db-7", "127.0.0.1", "Error", ".py", "peer closed", "refused the"):
        assert internal not in json.dumps(notice.to_dict())


def test_the_providers_message_is_redacted_and_the_report_quotes_no_prompt():
    scenes.play(
        [HttpError(400, "Cannot parse 'zebrafish budget' for sk-proj-abcdefghijklmnop1234")], prompt="zebrafish budget"
    )
    notice = chat.notice()
    assert notice.provider_message == "Cannot parse 'zebrafish budget' for [redacted]"
    assert "Cannot parse" in notice.report
    assert "zebrafish" not in notice.report


def test_it_clears_when_the_same_task_finishes_and_not_before(store):
    billing = Billing()
    first = scenes.rate_limited(billing)
    scenes.finished(task="another")
    assert chat.notice().run_id == first.id
    second = scenes.rate_limited(billing)
    assert [notice.run_id for notice in chat.notices()] == [second.id]
    scenes.play(model(scenes.TWO_BILLS), billing)
    assert (chat.notice(), first.notice(), len(billing.bills)) == (None, None, 2)


@pytest.mark.parametrize(
    ("scene", "stays"),
    [
        (lambda: scenes.crashed(task=None), False),
        (lambda: scenes.crashed(), True),
        (lambda: scenes.crashed(task=None, writes=["Acme"]), True),
        (lambda: scenes.in_doubt(task=None), True),
        (lambda: scenes.rate_limited(tool=Billing().undeclared, task=None, tape=False), True),
    ],
)
def test_an_unrelated_success_clears_only_a_run_with_no_task_and_no_writes(store, scene, stays):
    run = scene()
    with attempt(task=None):
        assert chat.notice().run_id == run.id
    assert [notice.run_id for notice in chat.notices()] == ([run.id] if stays else [])


def test_many_later_failures_do_not_bury_a_task_with_writes(store):
    important = scenes.crashed(writes=["Acme"])
    latest = [scenes.crashed(task=None) for _ in range(45)][-1]
    assert [notice.run_id for notice in chat.notices()] == [latest.id, important.id]


def test_dismissing_clears_one_notice_of_this_session(store):
    older, newer = scenes.crashed(task="a", writes=["Acme"]), scenes.crashed(task="b")
    elsewhere = scenes.crashed(session="other")
    assert not chat.dismiss(elsewhere.id)
    assert chat.notice().run_id == newer.id
    assert chat.dismiss()
    assert chat.notice().run_id == older.id
    assert asyncio.run(chat.adismiss(older.id))
    assert (asyncio.run(chat.anotice()), chat.dismiss()) == (None, False)
    again = scenes.crashed(task="a")
    assert asyncio.run(again.anotice()).run_id == again.id
    assert lasthop.session("other").notice().run_id == elsewhere.id


def test_running_slow_and_paused_are_told_apart(store):
    release = threading.Event()
    slow_tool = lasthop.tool(effect="read", name="search")(lambda: release.wait(60))
    with attempt() as run:
        assert (chat.notice().state, chat.notice().retry_gate, chat.dismiss()) == ("running", "closed", False)
        thread = threading.Thread(target=slow_tool)
        thread.start()
        lasthop.init(slow_after=0.2)
        eventually(lambda: lasthop.flush() and "An action has been under way" in (chat.notice().explanation or ""))
        assert chat.notice().state == "slow"
        release.set()
        thread.join()
        run.pause("Approve the refund of $40.")
    lasthop.flush()
    notice = chat.notice()
    assert (notice.state, notice.pause_reason, notice.retry_gate) == ("paused", "Approve the refund of $40.", "closed")
    scenes.finished()
    assert chat.notice() is None


def test_a_dismissed_pause_does_not_hide_a_later_failure():
    with suppress(RuntimeError), attempt() as run:
        run.pause()
        assert chat.dismiss()
        assert chat.notice() is None
        raise RuntimeError
    assert chat.notice().state == "stopped"


@pytest.mark.parametrize(("by", "title"), [("user", "You stopped this"), ("ops@db-7.internal", "Cancelled")])
def test_a_cancellation_is_neutral(by, title):
    with attempt() as run:
        Billing().create_bill("Acme", 1)
        run.cancel(by)
    notice = chat.notice()
    assert (notice.state, notice.title, notice.explanation) == ("cancelled", title, None)
    assert summaries(notice.done) == ["Draft bill for Acme"]
    assert "db-7" not in json.dumps(notice.to_dict())


def test_a_double_click_that_was_refused_clears_when_the_first_attempt_finishes(store):
    second = []
    with attempt() as first:
        lasthop.flush()
        thread = threading.Thread(target=lambda: second.append(scenes.crashed()), name="lasthop-test")
        thread.start()
        thread.join()
        assert (chat.notice().run_id, chat.notice().state) == (first.id, "running")
    assert lasthop.why(second[0].id).attempt == 2
    assert chat.notice() is None


def test_a_childs_failure_is_no_notice_of_its_own():
    with attempt(), suppress(RuntimeError), lasthop.run("helper"):
        raise RuntimeError
    assert chat.notice() is None


@pytest.mark.starts_processes
def test_a_doubt_and_a_held_action_close_the_gate_until_they_are_decided(store):
    scenes.in_doubt(task="a")
    notice = chat.notice()
    assert (summaries(notice.in_doubt), notice.advice, notice.retry_gate) == (["Pay Acme"], "decide", "closed")
    lasthop.resolve(notice.in_doubt[0].id, happened=True)
    assert (summaries(chat.notice().done), chat.notice().retry_gate) == (["Pay Acme"], "open")

    scenes.diverged(task="b")
    notice = chat.notice()
    assert (summaries(notice.done), summaries(notice.held)) == (["Draft bill for Acme"], ["Draft bill for Cedar"])
    assert notice.retry_gate == "closed"
    lasthop.allow(notice.held[0].id)
    assert (summaries(chat.notice().allowed), chat.notice().retry_gate) == (["Draft bill for Cedar"], "open")
    cli("effects", "decline", notice.held[0].id)
    assert (chat.notice().allowed, chat.notice().held) == ([], [])
    assert summaries(chat.notice().declined) == ["Draft bill for Cedar"]


def test_a_doubt_that_holds_the_session_is_asked_in_the_task_that_it_holds(store):
    scenes.in_doubt(task="a", scope="session")
    chat.dismiss()
    scenes.crashed(task="b", writes=["Birch"])
    notice = chat.notice()
    assert (notice.task, summaries(notice.in_doubt), notice.retry_gate) == ("b", ["Pay Acme"], "closed")


@pytest.mark.parametrize(
    ("scene", "gate", "words"),
    [
        (lambda: scenes.rate_limited(task=None), "confirm", "may repeat what was already done"),
        (lambda: scenes.play([asks_for(Call("send")), HttpError(500)], tool=dict), "confirm", "may repeat something"),
        (
            lambda: scenes.rate_limited(tape=False),
            "open",
            "will not repeat what is done, and asks before doing anything else",
        ),
        (lambda: scenes.crashed(writes=["Acme"]), "open", "continues after this action"),
    ],
)
def test_it_says_exactly_what_a_retry_will_do(scene, gate, words):
    scene()
    assert chat.notice().retry_gate == gate
    assert words in chat.notice().retry_effect


def test_texts_can_be_replaced():
    scenes.rate_limited(wait_s=900)
    texts = {
        "title.stopped": "Angehalten: {label}",
        "cause.rate_limited.label": "{zu} viel",
        "unit.minutes": "{count} Min.",
    }
    notice = chat.notice(texts=texts)
    assert (notice.title, notice.next_step) == ("Angehalten: {zu} viel", "Wait 15 Min., then press Retry.")
    with pytest.raises(ValueError, match=r"no text 'titel\.stopped'"):
        chat.notice(texts={"titel.stopped": ""})


def test_the_timeline_has_a_wait_only_if_one_is_known_and_is_bounded():
    run = attempt(queued_at=1_700_000_000)
    with suppress(RuntimeError), run:
        for _ in range(100):
            with run.stage("think"):
                pass
        raise RuntimeError
    timeline = chat.notice().timeline
    assert [event.text for event in timeline[:3]] == ["Queued", "Started", "70 earlier steps"]
    assert (timeline[0].at, len(timeline)) == ("2023-11-14T22:13:20.000Z", 34)
    with pytest.raises(ValueError, match="seconds since 1970"):
        attempt(queued_at=1_700_000_000_000)


def test_a_run_without_a_session_has_a_notice_and_the_off_mode_has_none():
    assert scenes.play([Reply("Fine.")], session=None).notice() is None
    assert scenes.crashed(session=None, task=None).notice().cause == "application_error"
    lasthop.init(mode="off")
    assert (scenes.crashed().notice(), chat.notice(), chat.dismiss()) == (None, None, False)


@pytest.mark.parametrize(
    "message",
    [
        "litellm.BadRequestError: no route",
        "Cannot reach http://vllm-7.corp.internal/v1",
        "upstream 10.0.3.7 refused",
        'Traceback (most recent call last): File "/srv/engine.py"',
    ],
)
def test_a_gateways_insides_are_not_shown_as_the_providers_message(message):
    scenes.play([HttpError(400, message)])
    assert (chat.notice().provider_message, "message:" in chat.notice().report) == (None, False)


def test_a_write_whose_result_is_gone_is_not_the_users_to_allow():
    scenes.crashed(writes=["Acme"])
    chat.forget()
    run = scenes.crashed(writes=["Acme"])
    notice = chat.notice()
    assert (notice.cause, notice.held, notice.advice, notice.retry_gate) == (
        "result_unavailable",
        [],
        "ask_admin",
        "closed",
    )
    lasthop.allow(lasthop.why(run.id).side_effects[-1].id)
    assert "even if it is a repeat" in chat.notice().retry_effect


def test_no_retry_is_offered_while_a_child_outlives_its_parent():
    opened, release = threading.Event(), threading.Event()

    def child():
        with lasthop.run("helper"):
            lasthop.tool(effect="read", name="look")(lambda: "seen")()
            opened.set()
            release.wait(60)

    with suppress(RuntimeError), attempt(task=None):
        (thread := threading.Thread(target=child)).start()
        opened.wait(60)
        raise RuntimeError
    assert (chat.notice().state, chat.notice().retry_gate) == ("stopped", "closed")
    assert "no harm" not in str(chat.notice())
    release.set()
    thread.join()
    assert chat.notice().retry_gate == "open"


def test_the_timeline_shows_a_write_as_the_ledger_has_it():
    scenes.in_doubt()
    assert chat.notice().timeline[1].status == "unknown"
    lasthop.resolve(chat.notice().in_doubt[0].id, happened=True)
    assert chat.notice().timeline[1].status == "ok"


def test_a_cancellation_does_not_clear_a_failure_and_cancellations_do_not_pile_up(store):
    failed = scenes.crashed(task=None)
    for _ in range(3):
        with attempt(task=None) as cancelled:
            cancelled.cancel()
    assert [notice.run_id for notice in chat.notices()] == [cancelled.id, failed.id]


def _rendered(run):
    lasthop.acknowledge(run.block().propose("Billed.").committed().emitted(), "rendered")


def _shown_and_rejected(run):
    revision = run.block().propose("Billed.")
    lasthop.acknowledge(revision.emitted(), "rendered")
    revision.reject("too_short")


@pytest.mark.parametrize(
    ("publish", "words", "advice"),
    [
        (_rendered, "has been shown", "check"),
        (lambda run: run.block().propose("Billed.").committed(), "was saved, but nothing confirms", "check"),
        (lambda run: run.block().propose("Billed.").emitted(), "was sent, but nothing confirms", "check"),
        (lambda run: (_rendered(run), run.block("chart")), "A part of the answer", "retry"),
        (lambda run: run.block().propose("Billed.").previewed(), None, "retry"),
        (_shown_and_rejected, None, "retry"),
    ],
)
def test_a_failure_after_the_answer_says_what_became_of_it(publish, words, advice):
    with suppress(RuntimeError), attempt() as run:
        publish(run)
        raise RuntimeError
    notice = run.notice()
    assert (notice.state, notice.advice) == ("stopped", advice)
    assert words in str(notice) if words else notice.answer is None
    assert advice == "retry" or notice.next_step == "Retry only if something is missing."


def _refusing_tool():
    @lasthop.tool(effect="write", summary="Send the mail", not_applied=(ValueError,))
    def send():
        raise ValueError

    def call():
        with suppress(ValueError):
            send()

    scenes.play([asks_for(Call("send")), Reply("Done, I sent it.")], tool=call)


@pytest.mark.parametrize(
    ("scene", "said"),
    [
        (lambda: scenes.play([Reply("Done, I sent it.")]), ["Nothing was changed."]),
        (lambda: scenes.play(model([bill()])), ["✓ Draft bill for Acme"]),
        (_refusing_tool, ["✗ Send the mail", "Nothing was changed."]),
        (lambda: scenes.play([asks_for(Call("send")), Reply("Sent.")], tool=dict), [TEXTS["changes.unknown"]]),
        (scenes.finished, [TEXTS["changes.unknown"]]),
    ],
)
def test_a_finished_task_says_on_request_what_it_really_did(scene, said):
    scene()
    assert chat.notice() is None
    assert str(chat.notice(finished=True)).splitlines() == ["Finished", *said]


def test_only_the_tags_that_the_application_names_reach_the_user():
    lasthop.init(shown_tags=["workspace", "project"])
    scenes.crashed(tags={"workspace": "acme", "node": "db-7"})
    lasthop.flush()
    lasthop.init()  # as in a server that lacks the application's settings
    notice = chat.notice()
    assert notice.tags == {"workspace": "acme"}
    assert "tags: workspace=acme\n" in notice.report
    assert "db-7" not in json.dumps(notice.to_dict())
