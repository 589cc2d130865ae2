"""Every claim past the model rests on an identity and a receipt."""

import asyncio
import json
import sys
from contextlib import suppress

import httpx2
import pytest

import lasthop
from lasthop.testing import Call, HttpError, Reply
from tests.support.agents import AGENTS
from tests.support.billing import attempt, model
from tests.support.processes import cli, cli_json, python, write_script
from tests.support.troubles import Chat

FEEDBACK = 'Add the "total",\nin €.'


def blocks(run):
    return {block.id: (block.proven, block.repair_outcome) for block in lasthop.why(run.id).blocks}


def ending(run):
    verdict = lasthop.why(run.id)
    return verdict.state, verdict.terminal_blocker, verdict.cause, verdict.delivery


def draft(chat, text, feedback=None):
    if feedback:
        chat.messages.append({"role": "user", "content": f"Please fix this: {feedback}"})
    return chat.turn(Reply(text)).content


@pytest.mark.starts_processes
def test_a_rejected_answer_stops_at_validation_and_the_provider_is_not_blamed(store, provider):
    with attempt() as run:
        run.block("A").propose(draft(Chat(provider), "Two bills.")).reject("total_missing", feedback=FEEDBACK)
    assert ending(run) == ("stopped", "publication_validation", "rejected", "none")
    assert blocks(run) == {"A": ([], "not_repaired")}
    printed = cli("why").stdout
    assert printed.startswith("billing #1 stopped at publication_validation: answer rejected (block A: total_missing)")
    for line in (
        "✓ provider_dispatch",
        "✓ response_parse",
        "✓ proposed by turn 1 ── ✗ rejected (total_missing) ┄┄ ? feedback",
    ):
        assert line in printed
    assert cli_json("runs", "--blocker", "publication_validation")[0]["run_id"] == run.id
    assert (run.notice().title, run.notice().provider_message) == ("Stopped: answer rejected", None)
    assert "total" not in cli("report").stdout.replace("total_missing", "")


def test_committing_another_block_repairs_nothing(store, provider):
    with attempt() as run:
        chat = Chat(provider)
        run.block("A").propose(draft(chat, "Two bills.")).reject("total_missing", feedback=FEEDBACK)
        run.block("C").propose(draft(chat, "The total is 3.", FEEDBACK)).validated().committed()
    assert blocks(run) == {"A": ([], "not_repaired"), "C": (["validated", "committed"], None)}
    assert ending(run) == ("finished", None, None, "partial")


@pytest.mark.parametrize(
    ("sent", "proposed", "steps", "outcome"),
    [
        (FEEDBACK, "second", ("validated", "committed"), "repaired"),
        (" ".join(FEEDBACK.split()), "<p>Second!</p>", ("committed", "validated"), "repaired"),
        (FEEDBACK, "2nd", ("validated", "committed"), "repaired"),
        (None, "second", ("validated", "committed"), "unknown"),
        (FEEDBACK[:-3], "second", ("validated", "committed"), "unknown"),
        (FEEDBACK, "second", ("validated", "emitted"), "unknown"),
        (FEEDBACK, "second", ("committed",), "unknown"),
        (FEEDBACK, "first", ("validated", "committed"), "unknown"),
    ],
)
def test_a_repair_needs_the_whole_chain(store, provider, sent, proposed, steps, outcome):
    with attempt() as run:
        chat = Chat(provider)
        run.block("A").propose(draft(chat, "first")).reject("total_missing", feedback=FEEDBACK)
        draft(chat, "second", sent)
        revision = run.block("A").propose(proposed)
        for step in steps:
            getattr(revision, step)()
    assert blocks(run)["A"][1] == outcome
    first, second = lasthop.why(run.id).blocks[0].revisions
    assert (first.proposed_by_turn, second.proposed_by_turn) == (1, 1 if proposed == "first" else 2)
    assert first.consumed_by_turn == (2 if sent and sent.endswith("€.") else None)
    assert second.is_turn_inferred == (proposed == "2nd")


def test_feedback_in_another_turn_or_for_an_earlier_rejection_proves_nothing(provider):
    with attempt(task="side") as side:
        side.block().propose(draft(Chat(provider), "first")).reject("bad", feedback=FEEDBACK)
        draft(Chat(provider), "a log line", FEEDBACK)
        side.block().propose(draft(Chat(provider), "second")).validated().committed()
    with attempt(task="twice") as twice:
        chat = Chat(provider)
        twice.block().propose(draft(chat, "first")).reject("bad", feedback=FEEDBACK)
        twice.block().propose(draft(chat, "second", FEEDBACK)).reject("worse", feedback="user")
        twice.block().propose(draft(chat, "third")).validated().committed()
    with attempt(task="fallback") as fallback:
        chat = Chat(provider)
        fallback.block().propose(draft(chat, "first")).reject("bad", feedback=FEEDBACK)
        draft(chat, "second", FEEDBACK)
        fallback.block().propose("Sorry.", by_model=False).validated().committed()
    assert [blocks(run)["answer"][1] for run in (side, twice, fallback)] == ["unknown"] * 3


@pytest.mark.parametrize(
    ("writer", "proposed", "later"),
    [
        ("No", "No", "Nothing to object to."),
        ("A new draft", "A new draft", 'The draft "A new draft" is fine.'),
        ("Here: a new draft", "a new draft", 'The draft "a new draft" is fine.'),
        ("A new **draft**", "Reworded by our code", "OK"),
        ('{"vendor": "Acme", "total": 3}', {"vendor": "Acme", "total": 3.0}, '{"vendor": "Acme", "total": 99}'),
        ("other", "first", "I think that first was wrong."),
    ],
)
def test_a_later_turn_that_saw_the_feedback_is_not_credited_with_anothers_work(provider, writer, proposed, later):
    with attempt() as run:
        run.block().propose(draft(Chat(provider), "first")).reject("bad", feedback=FEEDBACK)
        draft(Chat(provider), writer)
        draft(Chat(provider), later, FEEDBACK)
        run.block().propose(proposed).validated().committed()
    assert blocks(run)["answer"][1] == "unknown"


def test_a_turn_that_was_asked_about_two_blocks_repairs_only_the_one_that_it_wrote(provider):
    with attempt() as run:
        for name in "AB":
            run.block(name).propose(draft(Chat(provider), name)).reject("bad", feedback=FEEDBACK)
        second = draft(Chat(provider), "second", FEEDBACK)
        for name, text in (("A", "mended in code"), ("B", second)):
            run.block(name).propose(text).validated().committed()
    assert [outcome for _, outcome in blocks(run).values()] == ["unknown", "repaired"]


@pytest.mark.parametrize(
    ("feedback", "sent", "is_found"),
    [
        ("total", "the subtotal", False),
        ("total", "totals", False),
        ("加上总数", "请加上总数吧", True),
        (FEEDBACK, f"Errors: {json.dumps({'fix': FEEDBACK})}", True),
        ("Add it", f"Errors: {[chr(10) + 'Add it']}", True),
    ],
)
def test_feedback_is_found_as_whole_words_however_it_is_escaped(provider, feedback, sent, is_found):
    with attempt() as run:
        run.block().propose("first").reject("bad", feedback=feedback)
        draft(Chat(provider), "second", sent)
    assert (lasthop.why(run.id).blocks[0].revisions[0].consumed_by_turn == 1) is is_found


@pytest.mark.starts_processes
def test_a_child_in_another_process_may_publish_what_its_parent_rejected(store):
    source = """
        import json, sys, lasthop
        with lasthop.run("editor", parent=json.loads(sys.argv[1])) as run:
            run.block().propose("better").committed()
    """
    with attempt() as run:
        run.block().propose("text").reject("bad")
        python(source, json.dumps(run.trace_headers()))
    assert (ending(run)[0], run.notice(), cli_json("runs", "--state", "stopped")) == ("finished", None, [])


@pytest.mark.starts_processes
def test_a_receipt_outranks_an_error_of_the_send_and_the_report_has_no_content():
    with suppress(OSError), attempt() as run, run.block().propose("Private diagnosis").sending() as receipt:
        raise TimeoutError("cannot send 'Private diagnosis'")
    lasthop.acknowledge(receipt, "rendered")
    assert cli_json("why", "--questions")["questions"][7]["answer"] == "yes"
    assert "Private" not in cli("report").stdout


def test_what_is_not_content_yet_is_refused_and_no_fact_is_lost():
    with attempt() as run:
        for wrong in (iter("text"), len):
            with pytest.raises(TypeError, match="text or data"):
                run.block().propose(wrong)
            with pytest.raises(TypeError, match="text or data"):
                run.block().propose("text").committed(readback=wrong)
    assert lasthop.why(run.id).facts_missing == 0


@pytest.mark.parametrize("name", AGENTS)
def test_feedback_and_results_are_found_in_every_format(provider, name):
    with attempt() as run:

        @lasthop.tool(effect="read")
        def submit(text: str) -> dict:
            revision = run.block().propose(text)
            if text == "first":
                revision.reject("total_missing", feedback=FEEDBACK)
                return {"fix": FEEDBACK}
            return {"saved": revision.validated().committed().is_saved}

        provider.play(model([Call("submit", {"text": "first"})], [Call("submit", {"text": "second"})]))
        AGENTS[name](provider, [submit], "Write it.", "async-stream")
    assert blocks(run)["answer"][1] == "repaired"
    assert [(call.proposed_by_turn, call.consumed_by_turn) for call in lasthop.why(run.id).tool_calls] == [
        (1, 2),
        (2, 3),
    ]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1beta/models/m:generateContent", {"contents": [{"role": "user", "parts": [{"text": FEEDBACK}]}]}),
        ("/api/chat", {"model": "m", "stream": False, "messages": [{"role": "user", "content": FEEDBACK}]}),
        ("/v1/responses", {"model": "m", "input": FEEDBACK, "previous_response_id": "resp_1"}),
        ("/v1/messages", {"model": "m", "system": FEEDBACK, "messages": []}),
    ],
)
def test_feedback_is_found_wherever_a_request_may_hold_it(provider, path, body):
    with attempt() as run:
        run.block().propose("first").reject("bad", feedback=FEEDBACK)
        httpx2.post(provider.url + path, json=body)
    assert lasthop.why(run.id).blocks[0].revisions[0].consumed_by_turn == 1


def test_a_result_that_was_replaced_or_never_sent_is_not_consumed(provider):
    look_up = lasthop.tool(effect="read", name="look_up")(lambda name: {"balance": 1250})
    with attempt() as run:
        chat = Chat(provider)
        for name, sent in (("a", "{'balance': 1250}"), ("b", "ok"), ("c", "never sent")):
            chat.look_up(name, sent)
            look_up(name)
    calls = lasthop.why(run.id).tool_calls
    assert [(call.proposed_by_turn, call.consumed_by_turn) for call in calls] == [(1, 2), (2, None), (3, None)]


@pytest.mark.starts_processes
def test_a_later_attempt_in_another_process_continues_the_block(store, provider):
    with attempt() as first:
        first.block("A").propose(draft(Chat(provider), "first")).reject("total_missing", feedback=FEEDBACK)
    lasthop.flush()
    source = """
        import sys, openai, lasthop
        with lasthop.run("billing", session="chat", task="message-1") as run:
            client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
            reply = client.chat.completions.create(model="m", messages=[{"role": "user", "content": sys.argv[2]}])
            run.block("A").propose(reply.choices[0].message.content).validated().committed()
    """
    python(source, provider.base_url, FEEDBACK)
    assert blocks(first) == {"A": (["validated", "committed"], "repaired")}
    one, two = lasthop.why(first.id).blocks[0].revisions
    assert (one.digest == two.digest, one.id == two.id, one.consumed_in_run == two.run_id != first.id) == (
        True,
        False,
        True,
    )
    assert ending(first)[0] == "stopped"
    assert "first" not in store.dump("lasthop_facts")


@pytest.mark.parametrize(
    ("content", "readback", "is_saved"),
    [
        ("new", "old", False),
        ("new", None, False),
        ("new", "new ", False),
        ("né", "né".encode(), True),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, True),
    ],
)
def test_a_readback_that_differs_means_that_the_revision_was_never_saved(content, readback, is_saved):
    with attempt() as run:
        revision = run.block().propose(content).validated().committed(readback=readback)
        revision.emitted()
    assert revision.is_saved is is_saved
    if not is_saved:
        assert ending(run) == ("stopped", "publication_commit", "readback_mismatch", "emitted")
        assert blocks(run)["answer"][0] == ["validated", "emitted"]
        assert "The revision was never saved" in run.notice().explanation


def test_a_failed_send_is_delivery_unless_a_later_one_works():
    for task, (is_swallowed, sends_again) in enumerate([(False, False), (True, False), (True, True)]):
        with suppress(ConnectionError), attempt(task=task) as run:
            revision = run.block().propose("text").committed()
            with suppress(*[ConnectionError] * is_swallowed), revision.sending():
                raise ConnectionResetError("the socket is closed")
            if sends_again:
                with revision.sending() as receipt:
                    lasthop.acknowledge(receipt, "received")
        assert ending(run) == (
            ("finished", None, None, "received") if sends_again else ("stopped", "delivery", "send_failed", "committed")
        )


def test_what_comes_after_a_rejection_decides_the_ending(provider):
    def end(after):
        with suppress(Exception), attempt(task=None) as run:
            revision = run.block().propose("text")
            revision.emitted()
            revision.reject("bad")
            after(run)
        return ending(run)[:2]

    def swallowing_an_outage(run):
        with suppress(Exception):
            Chat(provider).turn(HttpError.out_of_credit())

    def in_a_child(run):
        with lasthop.run("editor") as child:
            child.block().propose("better").committed()

    assert end(lambda run: None) == end(lambda run: 1 / 0) == ("stopped", "publication_validation")
    assert end(lambda run: run.block().propose("better").validated()) == ("stopped", "publication_validation")
    assert end(lambda run: run.block().propose("better").validated() and 1 / 0) == ("stopped", "orchestration")
    assert end(swallowing_an_outage) == ("stopped", "provider_dispatch")
    assert (end(lambda run: run.pause()), end(lambda run: run.cancel())) == (("paused", None), ("cancelled", None))
    assert end(lambda run: run.finish()) == end(in_a_child) == ("finished", None)


def test_a_childs_rejection_is_no_failure_of_the_child():
    with attempt() as run:
        with lasthop.run("validator") as child:
            child.block().propose("text").reject("bad")
        run.block().propose("better").committed()
    assert (ending(child)[0], lasthop.why(run.id).findings) == ("finished", [])


@pytest.mark.starts_processes
def test_a_script_under_exec_stops_at_its_rejection():
    script = write_script("import lasthop\nlasthop.current_run().block().propose('text').reject('bad')")
    assert "stopped at publication_validation" in cli("exec", "--", sys.executable, script).stderr


@pytest.mark.starts_processes
def test_the_block_without_a_receipt_is_named(store):
    with attempt() as run:
        a, b, _ = (run.block(name).propose(name).committed().emitted() for name in "ABC")
    for receipt in (a, b, b):
        lasthop.acknowledge(receipt, "received")
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.delivery, verdict.lacking_receipt) == ("finished", "emitted", ["C"])
    assert "No receipt for C: it may or may not have been delivered." in cli("why").stdout
    assert cli_json("why", "--questions")["questions"][7]["answer"] == "unknown"
    assert "1. proposed > [validated?] > committed > emitted > [received?] > [rendered?]" in cli("report").stdout


def test_an_expected_block_that_never_came_holds_delivery_back():
    with attempt() as run:
        run.block("B")
        lasthop.acknowledge(run.block("A").propose("text").emitted(), "rendered")
    assert (ending(run)[3], blocks(run)) == ("partial", {"B": ([], None), "A": (["emitted", "rendered"], None)})


@pytest.mark.starts_processes
def test_a_receipt_speaks_of_its_own_revision_only_and_may_come_late_from_anywhere(store):
    with attempt() as run:
        first = run.block().propose("one").committed().emitted()
        second = run.block().propose("two").emitted()
    lasthop.acknowledge(first, "rendered")
    assert (ending(run)[3], blocks(run)["answer"][0]) == ("emitted", ["emitted"])
    python("import sys, lasthop; lasthop.acknowledge(sys.argv[1], 'rendered')", json.loads(json.dumps(second)))
    assert (ending(run)[3], blocks(run)["answer"][0]) == ("rendered", ["emitted", "rendered"])
    assert cli_json("why", "--questions")["questions"][7]["answer"] == "yes"


def test_a_forged_receipt_is_refused(store):
    with attempt() as run:
        real, other = (run.block(name).propose(name).emitted() for name in "AB")
    lasthop.flush()
    prefix, run_id, _, secret = real.split(".")
    stored = json.loads(store.sql("SELECT body FROM lasthop_facts WHERE body LIKE '%proof%' ORDER BY seq")[0][0])[
        "proof"
    ]
    forgeries = (f"{prefix}.{run_id}.2.{secret}", f"{prefix}.{run_id}.1.{stored}", f"{prefix}.{run_id}.3.{secret}")
    for forged in (*forgeries, real + "0", lasthop.why(run.id).blocks[0].revisions[0].id, "", None):
        with pytest.raises(lasthop.InvalidReceipt):
            lasthop.acknowledge(forged, "received")
    with pytest.raises(ValueError, match="received"):
        lasthop.acknowledge(other, "committed")
    assert lasthop.why(run.id).lacking_receipt == ["A", "B"]


def test_one_receipt_may_stand_for_all_before_it(store):
    with attempt() as run:
        with suppress(OSError), run.block("failed").propose("text").sending():
            raise OSError
        revisions = [run.block(name).propose(name) for name in "ABCD"]
        receipts = [revision.emitted() for revision in revisions]
    with pytest.raises(lasthop.InvalidReceipt, match="from 1 to this receipt's own, 4"):
        lasthop.acknowledge(receipts[2], "received", up_to=5)
    asyncio.run(lasthop.aacknowledge(receipts[2], "received", up_to=revisions[2].sequence))
    assert lasthop.why(run.id).lacking_receipt == ["failed", "D"]


@pytest.mark.parametrize("code", ["The total is missing", "", "x" * 65, "sk-proj-abcdefghijklmnop1234", 7, None])
def test_free_text_is_no_reason_code(code):
    with attempt() as run, pytest.raises(ValueError, match="short identifier"):
        run.block().propose("text").reject(code)
    assert (ending(run)[0], lasthop.why(run.id).facts_missing) == ("finished", 0)


@pytest.mark.starts_processes
def test_the_repair_rate_counts_proven_chains_with_the_unknowns_beside_it(store, provider):
    for task, (sent, is_accepted) in enumerate([(FEEDBACK, True), (FEEDBACK, False), (None, True), (None, True)]):
        with attempt(task=task) as run:
            chat = Chat(provider)
            run.block().propose(draft(chat, "first")).reject("bad", feedback=FEEDBACK)
            second = run.block().propose(draft(chat, "second", sent))
            second.validated().committed() if is_accepted else second.reject("bad")
    with lasthop.replay(run.id) as again:
        chat = Chat(provider)
        again.block().propose(draft(chat, "first")).reject("bad", feedback=FEEDBACK)
        again.block().propose(draft(chat, "second")).validated().committed()
    lasthop.flush()
    assert cli_json("cost")["repairs"] == {"repaired": 1, "not_repaired": 1, "unknown": 2, "rate": 0.5}
    assert "50% (1 of 2 proven), beside 2 unknown" in cli("cost").stdout
    assert cli_json("cost", "--agent", "other")["repairs"] is None


def test_blocks_work_unrecorded_in_off_mode(tmp_path):
    lasthop.init(mode="off")
    with attempt() as run:
        receipt = run.block().propose("text").reject("bad", feedback="Fix it.").committed(readback="text").emitted()
    lasthop.acknowledge(receipt, "rendered")
    assert not (tmp_path / ".lasthop").exists()
