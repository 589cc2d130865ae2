"""`run.fit` on its own: what stays, what goes, and what it says of that."""

import asyncio
import copy
import json
import pickle

import anthropic
import openai
import pytest
from hypothesis import given, settings, strategies as st

import lasthop
from lasthop._rules.trimming import ContextTooLarge
from lasthop._wire.tokens import estimate
from lasthop.testing import Reply
from tests.support.agents import MODEL
from tests.support.histories import (
    FORMS,
    SYSTEM,
    assert_valid,
    assistant,
    removed_counts,
    rough_tokens,
    said,
    tool_loop,
    turn,
    user,
    words,
)

PIN = "Never bill Birch."
every_form = pytest.mark.parametrize("form", FORMS)


@pytest.fixture
def run():
    with lasthop.run("billing", session="chat") as opened:
        yield opened


@st.composite
def steps_in(draw, form):
    steps, sizes = [[user("Request 0.")]], st.sampled_from([1, 20, 150, 2500])
    for n in range(1, draw(st.integers(1, 16))):
        kind = draw(st.sampled_from(["calls", "calls", "calls", "request", "answer"]))
        if kind == "calls":
            prefix = draw(st.sampled_from(["reused", f"t{n}"]))
            results = [
                (f"{prefix}_{at}", json.dumps({"turn": n, "text": words(size)}))
                for at, size in enumerate(draw(st.lists(sizes, min_size=1, max_size=3)))
            ]
            steps.append(turn(form, results, name=str(n), thinks=draw(st.booleans())))
        else:
            answer = [[assistant(f"Answer {n}. {words(60)}")]]
            steps += answer * (kind == "answer") + [[user(f"Request {n}. {words(20)}")]]
    return steps


@every_form
@settings(max_examples=80)
@given(
    data=st.data(),
    limit=st.integers(1400, 5000),
    pins=st.lists(st.text('aé税 \n"<>-', min_size=1, max_size=12).filter(str.strip), max_size=3),
)
def test_the_output_is_valid_within_the_limit_and_holds_every_pin(form, data, limit, pins):
    steps, system = data.draw(steps_in(form)), [] if form == "anthropic" else [SYSTEM]
    history = [*system, *(message for step in steps for message in step)]
    before = copy.deepcopy(history)
    with lasthop.run("billing") as run:
        for pin in pins:
            run.pin(pin)
        fitted = run.fit(history, limit)
        assert run.fit(fitted, limit) == fitted

    assert history == before
    assert_valid(form, fitted)
    assert rough_tokens(fitted) <= limit
    assert sum(map(estimate, fitted)) <= limit
    assert all(pin.strip() in said(fitted) for pin in pins)
    assert fitted[: len(system)] == system
    assert next(step[0] for step in reversed(steps) if said(step).startswith("user\nRequest")) in fitted
    # What the model or the user said in a step is there whole, or not at all.
    own = [[m for m in step if "text" not in said(m) and m != assistant("Looking.")] for step in steps]
    kept = [[message in fitted for message in step] for step in own]
    assert all(all(step) or not any(step) for step in kept)
    assert all(kept[-1])
    assert sum(removed_counts(fitted)) == sum(not any(step) for step in kept)


@every_form
def test_38000_tokens_come_out_below_30000(run, form):
    history = tool_loop(form, 80, size=450)
    assert rough_tokens(history) >= 38_000
    fitted = run.fit(history, 30_000)
    assert 18_000 < rough_tokens(fitted) < 30_000
    assert fitted[-20:] == history[-20:]


def test_a_history_that_fits_and_holds_its_pins_is_unchanged(run):
    run.pin(PIN)
    history = [{"role": "developer", "content": f"Be brief. {PIN}"}, *tool_loop("chat", 3)]
    assert run.fit(history, 5000) == history
    assert PIN in said(run.fit(history[1:], 5000))


def test_plain_text_comes_out_valid_for_both_providers(run):
    run.pin(PIN)
    fitted = run.fit([*[user(words(90)), assistant(words(90))] * 20, user("And now?")], 900)
    assert removed_counts(fitted)
    for form in FORMS:
        assert_valid(form, fitted)


def test_one_step_is_singular(run):
    assert "1 earlier step was removed" in said(run.fit([user(words(900)), user("Never mind.")], 300))


@every_form
def test_fitting_in_a_loop_keeps_one_note_and_the_whole_count(run, form):
    run.pin(PIN)
    run.pin("Use euros.")
    messages = [user("Bill Acme.")]
    for n in range(30):
        messages = run.fit([*messages, *turn(form, [("same", f"page {words(100)}")], name=str(n))], 1200)
    assert removed_counts(messages) == [30 - said(messages).count("page ")]
    assert said(messages).count(PIN) == 1
    run.unpin(PIN)
    after = run.fit(messages, 1200)
    assert PIN not in said(after)
    assert "Use euros." in said(after)
    assert removed_counts(after) == removed_counts(messages)


def test_the_note_goes_with_its_last_pin(run):
    run.pin(PIN)
    pinned = run.fit([user("Hello.")], 500)
    run.unpin(PIN)
    assert run.fit(pinned, 500) == [user("Hello.")] != pinned


@every_form
def test_a_huge_latest_result_gives_way_to_whole_json(run, form):
    fitted = run.fit([*tool_loop(form, 1, 6), *turn(form, [("a", "small"), ("b", json.dumps([words(9000)]))])], 900)
    assert_valid(form, fitted)
    last = fitted[-1]["content"][-1] if form == "anthropic" else fitted[-1]
    assert "omitted" in json.loads(last.get("content") or last["output"])
    assert "small" in said(fitted)
    assert not removed_counts(fitted)


@pytest.mark.parametrize("form", ["responses", "anthropic"])
def test_the_reasoning_that_a_tool_loop_goes_on_from_stays(run, form):
    request, *loop = tool_loop(form, 30)
    opening = turn(form, [("first", "ok")], thinks=True)
    fitted = run.fit([request, *opening, *loop], 1000)
    assert removed_counts(fitted)
    assert fitted[1 : 2 + len(opening)] == [request, *opening]


def test_a_request_beside_tool_results_stays(run):
    call, results = turn("anthropic", [("a", "ok")])
    results["content"].append({"type": "text", "text": "Now do Cedar."})
    fitted = run.fit([user("Hello."), call, results, *tool_loop("anthropic", 30)[1:]], 1000)
    assert_valid("anthropic", fitted)
    assert results in fitted


@pytest.mark.parametrize(
    "image",
    [
        lambda data: {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}},
        lambda data: {"type": "input_image", "image_url": f"data:image/png;base64,{data}"},
        lambda data: {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
    ],
)
def test_an_image_counts_but_not_by_its_length(run, image):
    history = [user([image("QUJD" * 200_000)])]
    assert run.fit(history, 2000) == history
    with pytest.raises(ContextTooLarge):
        run.fit(history, 500)


def test_the_sdks_own_objects_are_kept_as_they_are(run):
    chat = [
        openai.types.chat.ChatCompletionMessage(**each) if each["role"] == "assistant" else each
        for each in tool_loop("chat", 20)
    ]
    items = [
        openai.types.responses.ResponseFunctionToolCall(**each) if "arguments" in each else each
        for each in tool_loop("responses", 20)
    ]
    blocks = [
        assistant([anthropic.types.ToolUseBlock(**each["content"][0])]) if each["role"] == "assistant" else each
        for each in tool_loop("anthropic", 20)
    ]
    for history in (chat, items, blocks):
        note, request, *steps = run.fit(history, 1000)
        assert removed_counts(note) == [20 - len(steps) / 2]
        assert list(map(id, [request, *steps])) == list(map(id, [history[0], *history[-len(steps) :]]))


def test_a_separate_system_prompt_only_counts(run):
    history, system = tool_loop("anthropic", 20), f"Clerk. {words(600)}"
    fitted = run.fit(history, 2000, system=system)
    assert rough_tokens([system, fitted]) < 2000
    assert len(fitted) < len(run.fit(history, 2000))
    assert "Clerk." not in said(fitted)


def test_a_limit_that_cannot_be_met_raises_with_what_is_needed(run):
    history = [*tool_loop("chat", 5), user(words(900))]
    with pytest.raises(ContextTooLarge) as raised:
        run.fit(history, 300)
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.limit == 300 < error.needed
    assert run.fit(history, error.needed)[-1] == history[-1]


@pytest.mark.parametrize(
    ("messages", "options", "message"),
    [
        ([], {"max_tokens": None}, "needs a limit"),
        ([], {"max_tokens": 0}, "1 or more"),
        ([], {"max_tokens": "9"}, "whole number"),
        ([], {"summarise": "yes"}, "must be a function"),
        ([], {"system": 3}, "system must be"),
        ("Hello.", {}, "list of messages"),
        (["Hello."], {}, "role or type"),
        ([{"role": "user", "parts": []}], {}, "OpenAI or Anthropic"),
    ],
)
def test_bad_arguments_are_named(run, messages, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run.fit(messages, **{"max_tokens": 100, **options})


def test_off_mode_trims_to_the_runs_own_limit(tmp_path):
    lasthop.init(mode="off")
    with lasthop.run("billing", task="t", context_limit=800) as run:
        assert removed_counts(run.fit(tool_loop("chat", 20)))
    assert not list(tmp_path.iterdir())


class Summariser:
    def __init__(self):
        self.given = []

    def __call__(self, messages):
        self.given.append(messages)
        return f"Summary {len(self.given)}.\nAll is well."

    async def later(self, messages):
        await asyncio.sleep(0)
        return self(messages)


@pytest.mark.parametrize("is_async_fit", [False, True])
@pytest.mark.parametrize("is_async_summariser", [False, True])
def test_the_summariser_gets_the_removed_messages(run, is_async_fit, is_async_summariser):
    summariser, history = Summariser(), tool_loop("chat", 20)
    options = {"summarise": summariser.later if is_async_summariser else summariser}
    fitted = asyncio.run(run.afit(history, 1500, **options)) if is_async_fit else run.fit(history, 1500, **options)
    assert summariser.given == [[message for message in history if message not in fitted]]
    assert "Summary 1.\nAll is well." in said(fitted)


@pytest.mark.parametrize("keeps_whole_history", [False, True])
def test_no_message_is_summarised_twice(run, keeps_whole_history):
    summariser, whole = Summariser(), tool_loop("chat", 40)
    fitted = whole[:1]
    for end in range(3, len(whole) + 1, 2):
        history = whole[:end] if keeps_whole_history else fitted + whole[end - 2 : end]
        fitted = run.fit(history, 2500, summarise=summariser)
        assert rough_tokens(fitted) < 2500
    first, *later = summariser.given
    assert 1 < len(later) < 15
    assert [*first, *(message for given in later for message in given[1:]), *fitted[2:]] == whole[1:]
    assert all(f"Summary {n}." in said(given[0]) for n, given in enumerate(later, 1))
    assert said(fitted).count("All is well.") == 1


@pytest.mark.parametrize(
    "summarise", [lambda _: 1 / 0, lambda _: None, lambda _: " ", lambda _: words(5000), list.clear]
)
def test_a_failed_summary_falls_back_to_trimming(run, summarise):
    history = tool_loop("chat", 20)
    assert run.fit(history, 1500, summarise=summarise) == run.fit(history, 1500)


def test_a_halt_in_the_summariser_gets_through(provider):
    client, fitted = openai.OpenAI(base_url=provider.base_url, api_key="none"), []
    with pytest.raises(lasthop.Halt), lasthop.run("billing") as run:
        run.cancel()
        summarise = lambda _: client.chat.completions.create(model=MODEL, messages=[user("Sum up.")])  # noqa: E731
        fitted = run.fit(tool_loop("chat", 20), 1500, summarise=summarise)
    assert not fitted


def _kept_after(provider, usage, *, limit=12_000, agent="billing", **request):
    """The sizes of a fitted history before a reply with this usage, after it, and in the agent's next run."""
    provider.play(lambda asked: Reply("Done.", input_tokens=int(usage(estimate(asked.json)))))
    history = tool_loop("chat", 150)
    with openai.OpenAI(base_url=provider.base_url, api_key="none") as client, lasthop.run(agent) as run:
        before = run.fit(history, limit)
        client.chat.completions.create(model=MODEL, messages=before, **request)
        after = run.fit(history, limit)
    with lasthop.run(agent) as run:
        assert run.fit(history, limit) == after
    with lasthop.run("another") as run:
        assert run.fit(history, limit) == before
    return estimate(before), estimate(after)


@pytest.mark.parametrize("ratio", [2, 0.6])
def test_reported_usage_corrects_the_estimate(provider, ratio):
    _, after = _kept_after(provider, lambda estimated: estimated * ratio)
    assert 10_500 < after * ratio <= 12_000


@pytest.mark.parametrize(
    ("usage", "limit"), [(lambda _: 120, 12_000), (lambda size: size * 50, 12_000), (lambda size: size * 0.6, 2000)]
)
def test_implausible_usage_and_small_low_samples_are_ignored(provider, usage, limit):
    before, after = _kept_after(provider, usage, limit=limit)
    assert after == before


def test_room_is_reserved_for_the_tools_that_were_sent(provider):
    tools = [{"type": "function", "function": {"name": "look", "description": words(3000), "parameters": {}}}]
    _, after = _kept_after(provider, lambda estimated: estimated * 1.01, tools=tools)
    assert 10_500 < after + estimate(tools) <= 12_000


@pytest.mark.parametrize(
    "prompt", [[], [SYSTEM], [{"role": "developer", "content": [{"type": "text", "text": "Bill."}]}]]
)
def test_pins_end_the_system_message_on_request(run, prompt):
    history = [*prompt, *tool_loop("chat", 20)]
    run.pin(PIN), run.pin(long_pin := words(300))
    fitted = run.fit(history, 1500, pins_in_system=True)
    assert [message["role"] for message in fitted if PIN in said(message)] == [(prompt or [SYSTEM])[0]["role"]]
    assert sum(map(estimate, fitted)) <= 1500
    assert run.fit(fitted, 1500, pins_in_system=True) == fitted
    run.unpin(PIN), run.unpin(long_pin)
    assert run.fit(fitted, 1500, pins_in_system=True) == [*prompt, *fitted[1:]]


@pytest.mark.parametrize(
    "system", ["Bill.", [{"type": "text", "text": "Bill.", "cache_control": {"type": "ephemeral"}}]]
)
def test_a_separate_prompt_gets_its_pins_from_the_run_or_else_the_note_has_them(run, system):
    history = [user("Bill Acme.")]
    run.pin(PIN)
    pinned = run.system_prompt(system)
    assert said(pinned).startswith(said(system))
    assert said(pinned).endswith(f"{PIN}\n</pins>")
    assert asyncio.run(run.asystem_prompt(pinned)) == pinned
    assert run.fit(history, 500, system=pinned) == history
    note, question = run.fit(history, 500, system=system, pins_in_system=True)
    assert (note["role"], PIN in note["content"], question) == ("user", True, history[0])


@pytest.mark.parametrize(
    ("summarise", "told"),
    [
        (lambda _: 1 / 0, "raised"),
        (lambda _: " ", "no text"),
        (lambda _: words(9000), "too much"),
        (lambda _: "Read.", ""),
    ],
)
def test_a_summariser_that_fails_is_a_finding(summarise, told):
    with lasthop.run("billing") as run:
        run.fit(tool_loop("chat", 20), 1500, summarise=summarise)
    found = [(finding.code, told in finding.detail) for finding in lasthop.why(run.id).findings]
    assert found == [("summariser_failed", True)] * bool(told)
