"""What a reply cost, live and in an import. The amounts are worked out from the providers' price lists, per million."""

import json
from datetime import UTC, datetime

import pytest

import lasthop
from lasthop._ingest.condensing.usage import usage_of_message, usage_of_span
from lasthop._ingest.spans import TraceSpan
from lasthop._wire.billing.prices import cost_usd
from lasthop._wire.reader import ReplyReader
from lasthop._wire.request import Api, ModelRequest
from lasthop.testing import RawResponse
from tests.support.wire import post

DAY = datetime(2026, 11, 1, tzinfo=UTC).timestamp()
HELLO = [{"type": "text", "text": "Hello."}]


def chat(model, tier=None, **usage):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100} | usage
    choice = {"message": {"content": "Hello."}, "finish_reason": "stop"}
    return Api.OPENAI_CHAT, model, {"model": model, "service_tier": tier, "choices": [choice], "usage": usage}


def responses(model, tier):
    usage = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 400}, "output_tokens": 100}
    return Api.OPENAI_RESPONSES, model, {"status": "completed", "service_tier": tier, "output": [], "usage": usage}


def claude(model="claude-sonnet-4-5", **usage):
    usage = {"input_tokens": 1000, "output_tokens": 100} | usage
    return Api.ANTHROPIC, model, {"content": HELLO, "stop_reason": "end_turn", "usage": usage}


def gemini(model, **usage):
    return Api.GEMINI, model, {"candidates": [], "usageMetadata": {"promptTokenCount": 1000} | usage}


def step(kind, input_tokens, output_tokens):
    return {"type": kind, "input_tokens": input_tokens, "output_tokens": output_tokens}


REASONED = {"completion_tokens_details": {"reasoning_tokens": 5000}}
AN_IMAGE = [{"modality": "IMAGE", "tokenCount": 1290}]
REPLIES = {
    "xAI counts reasoning apart": (chat("grok-3-mini", total_tokens=6100, **REASONED), 1000 * 0.3 + 5100 * 0.5),
    "a proxy has counted it in": (
        chat("grok-3-mini", completion_tokens=5100, total_tokens=6100, **REASONED),
        1000 * 0.3 + 5100 * 0.5,
    ),
    "OpenAI counts it in": (chat("gpt-5", completion_tokens=5100, total_tokens=6100, **REASONED), 1250 + 5100 * 10),
    "Gemini's imitation hides it in the total": (chat("gemini-2.5-flash", total_tokens=6100), 300 + 5100 * 2.5),
    "xAI states its price": (chat("grok-3-mini", cost_in_usd_ticks=70_000_000), 7000),
    "DeepSeek's word for cached": (chat("gpt-5", prompt_cache_hit_tokens=400), 600 * 1.25 + 400 * 0.125 + 1000),
    "audio": (
        chat("gpt-audio", prompt_tokens_details={"audio_tokens": 900}, completion_tokens_details={"audio_tokens": 80}),
        100 * 2.5 + 900 * 32 + 20 * 10 + 80 * 64,
    ),
    "the usual tier": (chat("gpt-5", "default"), 1000 * 1.25 + 100 * 10),
    "priority": (chat("gpt-5", "priority"), 1000 * 2.5 + 100 * 20),
    "flex": (responses("gpt-5", "flex"), 600 * 0.625 + 400 * 0.0625 + 100 * 5),
    "cache writes for an hour": (
        claude(
            cache_creation_input_tokens=3000,
            cache_creation={"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000},
        ),
        1000 * 3 + 1000 * 3.75 + 2000 * 6 + 100 * 15,
    ),
    "a compaction": (
        claude(iterations=[step("compaction", 150_000, 3000), step("message", 1000, 100)]),
        151_000 * 3 + 3100 * 15,
    ),
    "iterations that the total holds": (
        claude(iterations=[step("message", 400, 50), step("message", 600, 50)]),
        1000 * 3 + 100 * 15,
    ),
    "an image": (
        gemini("gemini-2.5-flash-image", candidatesTokenCount=1300, candidatesTokensDetails=AN_IMAGE),
        1000 * 0.3 + 10 * 2.5 + 1290 * 30,
    ),
    "a detail of an unknown form": (
        gemini("gemini-2.5-flash", candidatesTokenCount=100, promptTokensDetails=[{"modality": [], "tokenCount": 5}]),
        1000 * 0.3 + 100 * 2.5,
    ),
    "Gemini's thoughts": (
        gemini("gemini-2.5-flash", candidatesTokenCount=100, thoughtsTokenCount=900),
        1000 * 0.3 + 1000 * 2.5,
    ),
}


def span_with(attributes):
    return TraceSpan("a" * 32, "b" * 16, None, "chat", DAY, DAY + 1, attributes)


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_costs_the_same_live_and_imported(name):
    (api, model, body), millionths = REPLIES[name]
    reader = ReplyReader(ModelRequest(api), {}, limit=2**20)
    reader.feed(json.dumps(body).encode())
    reader.judge()
    live = reader.reply.usage_at(None, model)
    costs = [
        live.cost_usd or cost_usd(live, model, None, DAY),
        usage_of_message(body, model, DAY).cost_usd,
        usage_of_span(span_with({"output.value": json.dumps(body)}), model, "").cost_usd,
    ]
    assert costs == pytest.approx([millionths / 1e6] * 3)


@pytest.mark.parametrize(
    ("attributes", "like"),
    [
        (
            {"llm.token_count.completion_details.reasoning": 5000, "llm.token_count.total": 6100},
            "xAI counts reasoning apart",
        ),
        ({"llm.token_count.prompt_details.audio": 900, "llm.token_count.completion_details.audio": 80}, "audio"),
        ({"openai.response.service_tier": "priority"}, "priority"),
    ],
)
def test_a_spans_attributes_give_the_same_cost(attributes, like):
    (_, model, _), millionths = REPLIES[like]
    span = span_with({"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100, **attributes})
    assert usage_of_span(span, model, "").cost_usd == pytest.approx(millionths / 1e6)


def test_langfuses_parts_give_the_same_cost():
    details = {"input": 100, "input_audio_tokens": 900, "output": 20, "output_audio_tokens": 80, "total": 1100}
    usage = usage_of_span(span_with({"langfuse.observation.usage_details": json.dumps(details)}), "gpt-audio", "")
    assert usage.cost_usd == pytest.approx(REPLIES["audio"][1] / 1e6)


@pytest.mark.parametrize(
    ("stated", "like"),
    [
        (
            {"input_tokens": 4000, "output_tokens": 100}
            | {"input_token_details": {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000}},
            "cache writes for an hour",
        ),
        (
            {"input_tokens": 1000, "output_tokens": 100, "input_token_details": {"flex": 600, "flex_cache_read": 400}},
            "flex",
        ),
        (
            {"prompt_token_count": 1000, "candidates_token_count": 1300}
            | {"candidates_tokens_details": [{"modality": "IMAGE", "token_count": 1290}]},
            "an image",
        ),
    ],
)
def test_what_langchain_and_googles_sdk_save_gives_the_same_cost(stated, like):
    (_, model, _), millionths = REPLIES[like]
    assert usage_of_message({"usage_metadata": stated}, model, DAY).cost_usd == pytest.approx(millionths / 1e6)


@pytest.mark.sqlite_only
def test_a_budget_is_charged_what_the_provider_bills(store, provider):
    (api, _, body), millionths = REPLIES["a compaction"]
    provider.play([RawResponse(json.dumps(body | {"model": "claude-sonnet-4-5"}))])
    with pytest.raises(lasthop.Halt), lasthop.run("app", budget=lasthop.Budget(cost_usd=0.1)) as run:
        post(provider, api)
        post(provider, api)
    verdict = lasthop.why(run.id)
    assert (len(provider.requests), verdict.usage.input_tokens) == (1, 151_000)
    assert verdict.usage.cost_usd == pytest.approx(millionths / 1e6)


def test_a_stream_that_restates_its_input_as_nothing_keeps_its_cached_tokens():
    (api, model, body), millionths = REPLIES["cache writes for an hour"]
    zeros = dict.fromkeys(("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"), 0)
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": zeros | {"output_tokens": 100}}
    reader = ReplyReader(ModelRequest(api), {}, limit=2**20)
    for event in ({"type": "message_start", "message": {"content": [], "usage": body["usage"]}}, end):
        reader.feed(f"data: {json.dumps(event)}\n\n".encode())
    assert cost_usd(reader.reply.usage_at(None, model), model, None, DAY) == pytest.approx(millionths / 1e6)
