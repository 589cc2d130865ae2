"""What a model was not shown: a prompt that the provider cut, and a history that lost something between runs."""

import base64
import json
import random

import pytest

import lasthop
from lasthop._facts.facts import Usage
from lasthop._rules.prompt_size import PromptSizes, may_be_cut
from lasthop.testing import Reply
from tests.support.agents import pydantic_ai_model
from tests.support.billing import Billing, attempt, bill, model
from tests.support.histories import assistant, turn, user, words
from tests.support.traces import Trace
from tests.support.troubles import QUESTION, SYSTEM, Chat, findings
from tests.support.verdicts import codes

LONG = words(9000)
BYTES = base64.b64encode(random.Random(1).randbytes(150_000)).decode()
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BYTES}}
CHINESE = "这张发票的金额与订单一致请在月底之前付款" * 1500
TOOLS = [{"type": "function", "function": {"name": f"tool_{n}", "description": words(300)}} for n in range(30)]
TALK = [message for n in range(9) for message in (user(words(900)), assistant(f"Noted {n}."))]
CUT = {
    "at the window": ({"messages": [user(LONG)]}, 4096),
    "at half of it": ({"messages": [user(words(3500))]}, 2050),
    "by whole messages": ({"messages": [*TALK, user("And now?")]}, 3811),
    "in a result": ({"messages": [QUESTION, *turn("chat", [("1", LONG)])]}, 2051),
    "in a separate prompt": ({"system": LONG, "messages": [QUESTION]}, 2048),
    "in the tools": ({"messages": [QUESTION], "tools": TOOLS}, 4096),
    "a completion": ({"prompt": LONG}, 4095),
    "Chinese": ({"messages": [user(CHINESE)]}, 4096),
    "Russian": ({"messages": [user("счёт оплачен вовремя " * 3000)]}, 4096),
    "beside an image": ({"messages": [user([IMAGE, {"type": "text", "text": LONG}])]}, 4096),
}
WHOLE = {
    "one token a word": ({"messages": [user(LONG)]}, 9000),
    "no count": ({"messages": [user(LONG)]}, 0),
    "a script's count": ({"messages": [user(LONG)]}, 120),
    "an unstated cache": ({"messages": [*TALK, user(words(1400))]}, 1500),
    "a cached system prompt": ({"system": LONG, "messages": [user(words(1400))]}, 1500),
    "an image": ({"messages": [user([IMAGE])]}, 1024),
    "an image in a result": ({"messages": [QUESTION, *turn("anthropic", [("1", [IMAGE])])]}, 1024),
    "Ollama's images": ({"messages": [{**QUESTION, "images": [BYTES]}]}, 1024),
    "thinking": ({"messages": [assistant([{"type": "thinking", "thinking": LONG}]), QUESTION]}, 1024),
    "thinking as text": ({"messages": [assistant(f"<think>{LONG}</think>Yes."), QUESTION]}, 1024),
    "deferred tools": ({"messages": [QUESTION], "tools": [{**each, "defer_loading": True} for each in TOOLS]}, 1024),
    "a held history": ({"input": [user(LONG)], "previous_response_id": "resp_1"}, 2048),
    "on request": ({"input": [user(LONG)], "truncation": "auto"}, 2048),
    "cleared by the provider": ({"messages": [user(LONG)], "context_management": {"edits": [{}]}}, 2048),
    "compacted": ({"messages": [user(LONG), assistant([{"type": "compaction", "content": "Bills."}])]}, 2048),
    "Chinese": ({"messages": [user(CHINESE)]}, len(CHINESE) // 3),
    "Hindi": ({"messages": [user("किताबें मिलीं " * 2000)]}, 4096),
    "one character": ({"messages": [user("=" * 60_000 + " " * 60_000 + "a" * 60_000 + "0" * 60_000)]}, 2048),
}


def is_cut(request, usage):
    body = json.dumps(request).encode()
    return may_be_cut(len(body), usage) and PromptSizes().cut_from(body, usage) is not None


def test_a_prompt_is_cut_only_if_nothing_else_explains_the_count():
    assert [name for name, (request, count) in CUT.items() if not is_cut(request, Usage(count))] == []
    assert [name for name, (request, count) in WHOLE.items() if is_cut(request, Usage(count))] == []
    assert not is_cut({"messages": [user(LONG)]}, Usage(1024, cache_read_tokens=8000))


def test_ollama_past_its_window(provider):
    import ollama

    provider.play([Reply("Done.", input_tokens=2050)])
    with attempt() as run:
        list(ollama.Client(provider.url).chat("llama3.2", [user(LONG)], stream=True))
    assert "counted 2,050 input tokens of at least 9,00" in findings(run)["prompt_truncated"]


@pytest.mark.parametrize(("count", "expected"), [(4096, ["prompt_truncated"]), (3000, []), (9500, [])])
def test_a_trace_must_show_a_windows_count(count, expected):
    trace = Trace()
    trace.chat(
        trace.agent(), more={"gen_ai.input.messages": json.dumps([user(LONG)]), "gen_ai.usage.input_tokens": count}
    )
    assert codes(trace.verdict()) == expected


EARLIER = [user("Hello."), assistant("Hello! What is due?"), user("Is Dale paid?"), assistant("Dale is paid.")]
NEXT = user("And Cedar?")


def without(*places):
    return lambda history: [message for at, message in enumerate(history) if at not in places] + [NEXT]


def in_another_form(history):
    calls = [json.loads(each["tool_calls"][0]["function"]["arguments"]) for each in history if "tool_calls" in each]
    uses = [{"type": "tool_use", "id": f"new{n}", "name": "look_up", "input": each} for n, each in enumerate(calls)]
    results = [{"type": "tool_result", "tool_use_id": use["id"], "content": "found"} for use in uses]
    return [*history[:6], assistant(uses), user(results), assistant("<p>BOTH exist</p>"), NEXT]


# The history: 0 the system prompt, 1-4 earlier talk, 5 the question, 6-9 two calls with results, and 10 the answer.
REBUILT = {
    "without a call": (without(6, 7), "1 tool call"),
    "without the answer": (without(10), "1 answer"),
    "with only the question": (without(*range(6, 11)), "1 answer"),
    "without an earlier exchange": (without(3, 4), "1 answer"),
    "as a sliding window": (without(1, 2, 3, 4), "2 answers"),
    "whole": (without(), None),
    "in another form": (in_another_form, None),
    "as text only": (without(6, 7, 8, 9), None),
    "with the question edited": (without(*range(5, 11)), None),
    "to answer again": (lambda history: history[:6], None),
    "as a new conversation": (lambda history: [SYSTEM, NEXT], None),
    "with a summary": (lambda history: [SYSTEM, user("Dale is settled."), *history[5:], NEXT], None),
    "with a memory": (lambda history: [{"role": "system", "content": "Dale is settled."}, *history[5:], NEXT], None),
    "with a marker": (lambda history: [user("Some steps were removed."), *without(6, 7)(history)], None),
}


def first_run(provider, **options):
    chat = Chat(provider)
    chat.messages = [SYSTEM, *EARLIER, QUESTION]
    with attempt(task=None, **options):
        chat.look_up("Acme"), chat.look_up("Birch"), chat.turn(Reply("Both exist."))
    return chat


def next_run(chat, messages, agent="billing", session="chat"):
    chat.messages = list(messages)
    with lasthop.run(agent, session=session) as run:
        chat.turn(Reply("Cedar too."))
    return run


def test_a_history_is_compared_with_the_sessions_previous_run(provider):
    for name, (rebuild, lost) in REBUILT.items():
        chat = first_run(provider, session=name, tape=False)
        found = findings(next_run(chat, rebuild(chat.messages), session=name))
        assert list(found) == ["context_lost"] * bool(lost), name
        assert not lost or f"lacks {lost} that" in found["context_lost"], name


def test_a_session_that_kept_its_calls_does_not_turn_into_text_only(provider):
    chat = first_run(provider)
    chat.messages.append(NEXT)
    with attempt():
        chat.look_up("Cedar"), chat.turn(Reply("It exists."))
    text_only = [each for each in chat.messages if each["role"] != "tool" and "tool_calls" not in each]
    assert "lacks 3 tool calls" in findings(next_run(chat, [*text_only, user("Thanks.")]))["context_lost"]


def test_what_the_application_adds_for_one_run_is_not_lost(provider):
    def retrieval(number):
        call = {"id": "r", "type": "function", "function": {"name": "search", "arguments": f'{{"q": {number}}}'}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "r", "content": "A text"}]

    requests = {
        "a greeting": lambda kept, asked, n: [*(kept or [assistant("How can I help?")]), asked],
        "a document": lambda kept, asked, n: [*kept, assistant(f"Document {n}"), asked],
        "a retrieval": lambda kept, asked, n: [*kept, asked, *retrieval(n)],
    }
    chat = Chat(provider)
    for name, request in requests.items():
        kept = []
        for number in range(3):
            asked = user(f"Question {number}?")
            assert findings(next_run(chat, [SYSTEM, *request(kept, asked, number)], session=name)) == {}, name
            kept += [asked, chat.messages[-1]]


def test_a_loss_cites_both_runs_is_told_once_and_keeps_no_content(store, provider):
    chat = first_run(provider, tape=False)
    broken = without(6, 7)(chat.messages)
    assert findings(next_run(chat, broken, agent="other")) == findings(next_run(chat, broken, session="other")) == {}
    run = next_run(chat, broken)
    (finding,) = lasthop.why(run.id).findings
    stored = {f"{run_id}:{seq}": body for run_id, seq, body in store.sql("SELECT run_id, seq, body FROM lasthop_facts")}
    assert len({each.partition(":")[0] for each in finding.evidence if each in stored}) == 2
    assert "Dale" not in "".join(stored.values())
    assert findings(next_run(chat, [*chat.messages, user("Thanks.")])) == {}


def test_long_and_repetitive_chats_and_fitted_ones_lose_nothing(provider):
    chat, history = Chat(provider), [SYSTEM, *[user("Go on."), assistant("Cedar too.")] * 22]
    for _ in range(5):
        history += [user("Go on.")]
        assert findings(next_run(chat, history)) == {}
        history += [assistant("Cedar too.")]
    with lasthop.run("billing", session="chat") as run:
        chat.messages = run.fit([*history, NEXT], 300)
        chat.turn()
    assert len(chat.messages) < len(history)
    assert findings(run) == {}


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_a_frameworks_saved_history_is_whole_until_a_step_is_dropped(provider, api):
    from pydantic_ai import Agent

    agent = Agent(pydantic_ai_model(provider, api), tools=[Billing().create_bill], instructions="Bill.")
    for is_whole in (True, False):
        provider.play(model([bill("Acme")], [bill("Birch")]))
        with attempt(session=is_whole + 1):
            history = agent.run_sync("Bill both.").all_messages()
        provider.play([Reply("Yes.")])
        with attempt(session=is_whole + 1, task="message-2") as run:
            agent.run_sync("Both?", message_history=history if is_whole else [history[0], *history[3:]])
        assert list(findings(run)) == ([] if is_whole else ["context_lost"])


DRAFT, FINAL = "Acme owes 100 euros.", "Acme owes 120 euros, with tax."
FEEDBACK = user("Add the tax.")
CARRIED = {
    "the draft": ([assistant(DRAFT)], ["revision_missing"]),
    "nothing": ([], ["context_lost", "revision_missing"]),
    "the revision": ([assistant(f"**{FINAL}**")], []),
    "everything": ([assistant(DRAFT), FEEDBACK, assistant(FINAL)], []),
    "a longer message": ([assistant(f"{FINAL}\nSource: the ledger")], []),
}


def test_a_committed_repair_must_be_in_the_next_runs_history(provider):
    for name, (kept, expected) in CARRIED.items():
        chat = Chat(provider)
        with attempt(session=name) as run:
            run.block().propose(chat.turn(Reply(DRAFT)).content).reject("no_tax", FEEDBACK["content"])
            chat.messages.append(FEEDBACK)
            run.block().propose(chat.turn(Reply(FINAL)).content).validated().committed()
        assert list(findings(next_run(chat, [SYSTEM, QUESTION, *kept, NEXT], session=name))) == expected, name


def test_what_the_application_made_of_a_reply_must_be_sent_only_if_it_says_something_else(provider):
    def goes_on(revision, block="answer", question=NEXT, *, commits=True, **options):
        chat = Chat(provider)
        with lasthop.run("billing") as run:
            chat.turn(Reply(DRAFT))
            proposed = run.block(block).propose(revision, **options)
            proposed.committed() if commits else proposed.previewed()
            chat.messages.append(question)
            chat.turn()
        return list(findings(run))

    assert goes_on(FINAL) == goes_on("Acme owes 120 euros.", "letter") == ["revision_missing"]
    assert goes_on("We cannot say.", by_model=False) == ["revision_missing"]
    assert goes_on(f"Dear Kim, {DRAFT} Regards") == goes_on("About a debt", "title") == goes_on({"owed": 120}) == []
    assert goes_on(FINAL, commits=False) == goes_on(FINAL, question=user(f"I changed it to: {FINAL}\nRight?")) == []


def test_sections_that_branch_from_one_plan_need_not_carry_each_other(provider):
    chat = Chat(provider)
    with attempt() as run:
        chat.turn(Reply("One, two."))
        plan = list(chat.messages)
        for part in ("one", "two"):
            chat.messages = [*plan, user(f"Write part {part}.")]
            run.block(part).propose(chat.turn(Reply(f"This is {part}.")).content).committed()
    assert findings(run) == {}
