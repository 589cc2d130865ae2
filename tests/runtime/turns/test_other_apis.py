"""The APIs beside chat: completions, Cohere, Interactions, compaction, polls, and those that cannot be read."""

import json
from contextlib import suppress

import ollama
import openai
import pytest
import requests
from google import genai

import lasthop
from lasthop.testing import HttpError, RawResponse, Reply
from tests.support.billing import RATE_LIMITED, Billing, attempt

pytestmark = [pytest.mark.sqlite_only, pytest.mark.usefixtures("store")]
ARGUMENTS = {"vendor": "Acme", "amount": 1250}


def whole(document):
    return RawResponse(json.dumps(document))


def events(*documents):
    chunks = [f"data: {json.dumps(each)}\n\n".encode() for each in documents]
    return RawResponse(chunks, headers={"content-type": "text/event-stream"})


def lines(*documents):
    return RawResponse(
        [f"{json.dumps(each)}\n".encode() for each in documents], headers={"content-type": "application/stream+json"}
    )


def cohere_event(kind, **message):
    return {"type": kind, "index": 0, "delta": {"message": message}}


def step_event(kind, **parts):
    return {"event_type": kind, "index": 0, **parts}


_BILLED = {"billed_units": {"input_tokens": 7, "output_tokens": 2}}
_INTERACTION = {"id": "v1_a", "status": "requires_action", "usage": {"total_input_tokens": 7}}
_STEP = {"type": "function_call", "id": "c1", "name": "create_bill", "arguments": ARGUMENTS}
_COHERE_CALL = {"id": "c1", "function": {"name": "create_bill", "arguments": json.dumps(ARGUMENTS)}}
_COHERE_1_CALL = {"name": "create_bill", "parameters": ARGUMENTS}
# The path, the request's own field, a whole reply, and a stream.
APIS = {
    "completions": (
        *("/v1/completions", "prompt"),
        {"choices": [{"text": "Hi", "finish_reason": "stop"}], "usage": {"prompt_tokens": 7}},
        [
            {"choices": [{"text": "Hi"}]},
            {"choices": [{"text": "", "finish_reason": "stop"}], "usage": {"prompt_tokens": 7}},
        ],
    ),
    "llama-on-bedrock": (
        *("/model/meta.llama3-70b-instruct-v1%3A0/invoke", "prompt"),
        {"generation": "Hi", "prompt_token_count": 7, "stop_reason": "stop"},
        [{"generation": "Hi", "prompt_token_count": 7, "stop_reason": None}, {"generation": "", "stop_reason": "stop"}],
    ),
    "titan-on-bedrock": (
        *("/model/amazon.titan-text-express-v1/invoke", "inputText"),
        {"inputTextTokenCount": 7, "results": [{"outputText": "Hi", "completionReason": "FINISH"}]},
        [{"outputText": "Hi", "inputTextTokenCount": 7}, {"outputText": "", "completionReason": "FINISH"}],
    ),
    "cohere-2": (
        *("/v2/chat", "messages"),
        {"finish_reason": "TOOL_CALL", "message": {"tool_calls": [_COHERE_CALL]}, "usage": _BILLED},
        [
            cohere_event(
                "tool-call-start", tool_calls={"id": "c1", "function": {"name": "create_bill", "arguments": ""}}
            ),
            cohere_event("tool-call-delta", tool_calls={"function": {"arguments": json.dumps(ARGUMENTS)}}),
            {"type": "tool-call-end", "index": 0},
            {"type": "message-end", "delta": {"finish_reason": "TOOL_CALL", "usage": _BILLED}},
        ],
    ),
    "cohere-1": (
        *("/v1/chat", "message"),
        {"text": "", "finish_reason": "COMPLETE", "tool_calls": [_COHERE_1_CALL], "meta": _BILLED},
        [
            {"event_type": "tool-calls-generation", "tool_calls": [_COHERE_1_CALL]},
            {"event_type": "stream-end", "finish_reason": "COMPLETE", "response": {"meta": _BILLED}},
        ],
    ),
    "interactions": (
        *("/v1beta/interactions", "input"),
        {**_INTERACTION, "steps": [{"type": "thought"}, _STEP]},
        [
            step_event("step.start", step={**_STEP, "arguments": {}}),
            step_event("step.delta", delta={"type": "arguments_delta", "arguments": json.dumps(ARGUMENTS)}),
            step_event("step.stop"),
            {"event_type": "interaction.completed", "interaction": _INTERACTION},
        ],
    ),
}


@pytest.mark.parametrize("api", APIS)
def test_a_reply_is_read_whole_and_streamed_and_a_cut_one_is_broken(api, provider):
    path, prompt, body, stream = APIS[api]
    framed = lines if api == "cohere-1" else events

    def ask(text, is_streamed):
        return requests.post(provider.url + path, json={"model": "m", prompt: text, "stream": is_streamed}).content

    provider.play([whole(body), framed(*stream), framed(*stream[:-1])])
    with pytest.raises(lasthop.BrokenTurn), lasthop.run("app") as run:
        replies = [ask("One", False), ask("Two", True)]
        ask("Three", True)
    verdict = lasthop.why(run.id)
    has_call = "create_bill" in json.dumps(body)
    assert [(turn.tool_calls, turn.input_tokens) for turn in verdict.turns[:2]] == [(int(has_call), 7)] * 2
    assert (verdict.cause, [gap.name for gap in verdict.not_seen]) == (
        ("partial_tool_call", ["create_bill"]) if has_call else ("stream_interrupted", [])
    )
    Billing()
    with pytest.raises(lasthop.Halt, match="differs from the recording"), lasthop.replay(run.id):
        if not has_call:
            assert ask("One", False) == replies[0]
        ask("Another", True)


def test_ollamas_generate(provider):
    provider.play([Reply("Hello there."), Reply("Hello there.", cut_after="Hello")])
    client = ollama.Client(provider.url)
    with pytest.raises(lasthop.BrokenTurn), lasthop.run("app") as run:
        assert client.generate("llama3", "Hi").response == "Hello there."
        list(client.generate("llama3", "Hi again", stream=True))
    assert (lasthop.why(run.id).turns[0].input_tokens, lasthop.why(run.id).cause) == (120, "stream_interrupted")


def test_an_interaction_resumes_after_its_write(provider):
    billing, answer = (
        Billing(),
        {
            "id": "v1_b",
            "status": "completed",
            "steps": [{"type": "model_output", "content": [{"type": "text", "text": "Billed."}]}],
        },
    )
    client = genai.Client(api_key="none", http_options={"base_url": provider.url})

    def agent():
        first = client.interactions.create(model="gemini-2.5-flash", input="Bill Acme.")
        call = first.steps[-1]
        result = {"type": "function_result", "call_id": call.id, "result": billing.create_bill(**call.arguments)}
        return client.interactions.create(model="gemini-2.5-flash", input=[result], previous_interaction_id=first.id)

    provider.play([whole(APIS["interactions"][2]), RATE_LIMITED])
    with pytest.raises(Exception, match="429"), attempt() as stopped:
        agent()
    verdict = lasthop.why(stopped.id)
    assert (verdict.cause, verdict.retry_safety, len(verdict.turns), verdict.findings) == (
        "rate_limited",
        "resumes",
        2,
        [],
    )
    provider.play([whole(answer)])
    with attempt():
        assert agent().output_text == "Billed."
    assert len(billing.bills) == 1


def response(status, *output, **more):
    return whole(
        {"id": "resp_1", "object": "response", "model": "gpt-4.1-mini", "status": status, "output": output, **more}
    )


_USAGE = {"input_tokens": 7, "output_tokens": 2}
_CALL = {"type": "function_call", "call_id": "c1", "name": "create_bill", "arguments": json.dumps(ARGUMENTS)}


def in_the_background(provider, billing):
    client = openai.OpenAI(base_url=provider.base_url, api_key="none", max_retries=0)
    reply = client.responses.create(model="gpt-4.1-mini", input="Bill Acme.", background=True)
    while reply.status in ("queued", "in_progress"):
        reply = client.responses.retrieve(reply.id)
    for call in reply.output:
        billing.create_bill(**json.loads(call.arguments))


def test_the_polls_of_a_background_response_are_its_turn(provider):
    billing = Billing()
    provider.play([response("queued"), *[response("in_progress")] * 8, response("completed", _CALL, usage=_USAGE)])
    with suppress(KeyError), attempt(budget=lasthop.Budget(model_calls=1, tokens=100)) as run:
        in_the_background(provider, billing)
        raise KeyError
    verdict = lasthop.why(run.id)
    assert ([(turn.tool_calls, turn.input_tokens) for turn in verdict.turns], verdict.usage.input_tokens) == (
        [(1, 7)],
        7,
    )
    assert (verdict.retry_safety, verdict.tape, verdict.findings) == ("resumes", "complete", [])
    provider.requests.clear()
    for again in (lasthop.replay(run.id), attempt()):
        with again:
            in_the_background(provider, billing)
    assert (provider.requests, len(billing.bills)) == ([], 1)


def test_a_background_response_that_fails_stops_the_run_and_one_never_fetched_is_unknown(provider):
    provider.play([response("queued"), response("failed", error={"code": "server_error", "message": "It broke."})])
    with lasthop.run("app") as failed:
        in_the_background(provider, Billing())
    assert lasthop.why(failed.id).cause == "provider_error"
    provider.play([response("queued"), RATE_LIMITED])
    with pytest.raises(openai.RateLimitError), lasthop.run("app") as left:
        in_the_background(provider, Billing())
    assert (lasthop.why(left.id).cause, lasthop.why(left.id).retry_safety) == ("rate_limited", "unknown")


def test_a_compaction_is_counted_and_proposes_nothing(provider):
    client = openai.OpenAI(base_url=provider.base_url, api_key="none")
    output = [_CALL, {"type": "compaction", "encrypted_content": "abc"}]
    provider.play([whole({"id": "cmp_1", "object": "response.compaction", "output": output, "usage": _USAGE})])
    with lasthop.run("app") as run:
        client.responses.compact(model="gpt-4.1-mini", input=[_CALL])
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.usage.input_tokens, verdict.not_seen, verdict.findings) == ("finished", 7, [], [])
    with lasthop.replay(run.id):
        client.responses.compact(model="gpt-4.1-mini", input=[_CALL])
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/endpoints/ours/invocations", {"inputs": "Hi"}),
        ("/model/acme.new-model/invoke", {"prompt": "Hi"}),
        ("/agents/A/agentAliases/B/sessions/C/text", {"inputText": "Hi"}),
        ("/llm/ask", {"model": "m", "messages": []}),
    ],
)
def test_a_model_call_that_cannot_be_read_is_counted_and_its_429_is_the_providers(path, body, provider, caplog):
    provider.play([HttpError(429)])
    with pytest.raises(requests.HTTPError), attempt() as run:
        Billing().create_bill()
        requests.post(provider.url + path, json=body).raise_for_status()
    verdict = lasthop.why(run.id)
    assert (verdict.cause, verdict.retry_safety) == ("rate_limited", "unknown")
    assert [(gap.kind, gap.name) for gap in verdict.not_seen] == [("model_call", "127.0.0.1")]
    assert "looks like a model call" in caplog.text


@pytest.mark.parametrize("model", ["amazon.titan-embed-text-v2:0", "stability.sd3-large-v1:0"])
def test_an_embedding_or_an_image_is_no_model_call(model, provider):
    provider.play([whole({"embedding": [0.5]})])
    with lasthop.run("app") as run:
        Billing().create_bill()
        requests.post(f"{provider.url}/model/{model}/invoke", json={"inputText": "Hi", "prompt": "Hi"})
    assert (lasthop.why(run.id).turns, lasthop.why(run.id).not_seen) == ([], [])
