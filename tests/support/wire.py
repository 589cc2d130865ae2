"""Sends model requests with plain httpx2, so that a test controls every byte."""

import json
import ssl
from contextlib import suppress

import httpx2

import lasthop
from lasthop.testing import RawResponse, ReceivedRequest
from lasthop.testing._formats import render

# Building a TLS context takes longer than most tests.
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
SSE = {"content-type": "text/event-stream"}
MESSAGES = [{"role": "user", "content": "Hello"}]


def model_request(api="openai-chat", stream=False):
    """The path and the body."""
    paths = {
        "openai-chat": "/v1/chat/completions",
        "openai-responses": "/v1/responses",
        "anthropic-messages": "/v1/messages",
        "gemini": "/v1beta/models/m-1:" + ("streamGenerateContent?alt=sse" if stream else "generateContent"),
        "bedrock": "/model/m-1/converse" + ("-stream" if stream else ""),
        "ollama": "/api/chat",
    }
    named = {} if api in ("gemini", "bedrock") else {"model": "m-1", "stream": stream}
    return paths[api], {"messages": MESSAGES, **named}


def rendered(reply, api="openai-chat", stream=True):
    path, body = model_request(api, stream)
    return render(reply, ReceivedRequest(path, {}, json.dumps(body).encode()), 1)


def post(provider, api="openai-chat", stream=False, library=httpx2, more=None, **options):
    path, body = model_request(api, stream)
    with library.Client(verify=TLS, **options) as client:
        return client.post(provider.url + path, json=body | (more or {}))


def split(body, size):
    return [body[start : start + size] for start in range(0, len(body), size)]


def verdict_on(provider, response: RawResponse, api="openai-chat", stream=False, more=None):
    """The verdict on a run that gets this response and swallows any error, as frameworks do."""
    provider.play([response])
    with lasthop.run("reader") as run, suppress(lasthop.BrokenTurn, httpx2.HTTPError):
        post(provider, api, stream, more=more)
    return lasthop.why(run.id)
