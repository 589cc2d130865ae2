"""A streamed request and its events, in each of the four APIs that the gateway is for."""

import json

import httpx

from lasthop.testing import RawResponse, ReceivedRequest
from lasthop.testing._formats import render

ASKED = [{"role": "user", "content": "Bill Acme."}]
REQUESTS = {
    "chat": ("openai", "/chat/completions", {"model": "m", "messages": ASKED, "stream": True}),
    "responses": ("openai", "/responses", {"model": "m", "input": ASKED, "stream": True}),
    "anthropic": ("others", "/v1/messages", {"model": "m", "messages": ASKED, "max_tokens": 9, "stream": True}),
    "gemini": ("others", "/v1beta/models/m:streamGenerateContent?alt=sse", {"contents": [{"parts": [{"text": "Hi"}]}]}),
}
EVENTS = {"content-type": "text/event-stream"}


def events_of(api, reply):
    _, path, body = REQUESTS[api]
    return list(render(reply, ReceivedRequest(path, {}, json.dumps(body).encode()), 1).body)


def opened(run, api):
    upstream, path, body = REQUESTS[api]
    return httpx.stream("POST", run.base_urls[upstream] + path, json=body, timeout=60)


def pausing(before, until, after=()):
    """A stream that goes on, or ends, once this event is set."""

    def chunks():
        yield from before
        until.wait(60)
        yield from after

    return RawResponse(chunks(), headers=EVENTS)
