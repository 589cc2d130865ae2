"""What is read from a request, and the text and the usage that are read from a reply."""

import json

import pytest

from lasthop._facts.facts import Usage
from lasthop._facts.redaction import storable
from lasthop._wire.formats.anthropic import AnthropicReply
from lasthop._wire.reader import ReplyReader
from lasthop._wire.request import read_request
from lasthop._wire.splitter import split_request
from lasthop.testing import Call, ReceivedRequest, Reply
from lasthop.testing._formats import render

TEXT = "Two bills are drafted."
PIECES, ITEM, CLOSE = b"response.output_text.delta", b"response.output_item.done", b"response.completed"


def text_read(path, left_out=()):
    body = json.dumps({"model": "m", "messages": [], "stream": True}).encode()
    response = render(Reply(TEXT, [Call("lookup")]), ReceivedRequest(path, {}, body), 1)
    reader = ReplyReader(read_request(path, body), response.headers, 10**6)
    for chunk in response.body:
        if not any(kind in chunk for kind in left_out):
            reader.feed(chunk)
    reader.judge()
    return "".join(reader.reply.text)


@pytest.mark.parametrize(
    "path", ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/models/m:streamGenerateContent", "/api/chat"]
)
def test_a_stream_gives_its_text_once(path):
    assert text_read(path) == TEXT


@pytest.mark.parametrize("left_out", [(PIECES,), (ITEM,), (PIECES, ITEM), (PIECES, CLOSE), (ITEM, CLOSE)])
def test_a_responses_stream_gives_it_once_whichever_events_state_it(left_out):
    assert text_read("/v1/responses", left_out) == TEXT


@pytest.mark.parametrize(
    ("stated", "input_tokens"), [([None], None), ([0], 0), ([120, 0], 120), ([120, None], 120), ([120, 150], 150)]
)
def test_anthropics_input_count_is_never_made_zero(stated, input_tokens):
    reply = AnthropicReply()
    for each in stated:
        reply.read_event({"type": "message_delta", "usage": {"input_tokens": each}})
    assert (reply.usage_at(None) or Usage()).input_tokens == input_tokens


@pytest.mark.parametrize("odd", [r'"cut \ud83d"', r'"\uDE00 \\ud83d \ud83d\ude00"', "1e999"])
@pytest.mark.parametrize("path", ["/v1/messages", "/v1/chat/completions"])
def test_a_request_that_only_the_standard_library_parses_is_read_all_the_same(path, odd):
    tools = f'[{{"name": "pay", "input_schema": {{"properties": {{"sum": {odd}}}}}}}]'
    messages = f'[{{"role": "user", "content": {odd}}}, {{"role": "user", "content": "B"}}]'
    body = f'{{"model": "m", "stream": true, "tools": {tools}, "prompt": {odd}, "messages": {messages}}}'.encode()
    request, conversation = read_request(path, body), split_request(body)
    assert (request.model, request.streamed, request.tools) == ("m", True, {"pay": True})
    said = json.loads(odd)
    expected = storable(said) if isinstance(said, str) else said
    assert [json.loads(message)["content"] for message in conversation.messages] == [expected, "B"]
    assert conversation.continues == {"prompt": expected}
