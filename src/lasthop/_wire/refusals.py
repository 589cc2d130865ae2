"""Lasthop's own refusal of a model request, in forms that providers' SDKs report clearly and do not retry."""

import msgspec

from lasthop._wire.request import Api

WITH_COMMENTS = (Api.OPENAI_CHAT, Api.OPENAI_RESPONSES, Api.ANTHROPIC, Api.COMPLETIONS)
"""The streams whose clients skip a comment. google-genai would take it for an error."""
# With any other type, the AI SDK sends the request again.
_TYPE = "invalid_request_error"


def as_body(status: int, code: str, message: str) -> bytes:
    """One form that every SDK reads. Only Google's want a number as the code, and they go by the HTTP status then."""
    kind = _TYPE if status < 500 else "api_error"
    return msgspec.json.encode({"type": "error", "error": _error(code, message) | {"type": kind}})


def as_event(api: Api, code: str, message: str, events_before: int) -> bytes | None:
    """For a stream that has begun. None if its format is not one of events with an error among them."""
    error = _error(code, message)
    if api in (Api.OPENAI_CHAT, Api.COMPLETIONS):
        return _event(b"", {"error": error})
    if api is Api.OPENAI_RESPONSES:
        flat = {"type": "error", "sequence_number": events_before, "code": code, "message": message, "param": None}
        return _event(b"event: error\n", flat | {"error": error})
    if api is Api.ANTHROPIC:
        return _event(b"event: error\n", {"type": "error", "error": {"type": _TYPE, "message": message}})
    if api is Api.GEMINI:
        return _event(b"", {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})
    return None


def _error(code: str, message: str) -> dict[str, object]:
    return {"type": _TYPE, "code": code, "message": message, "param": None}


def _event(name: bytes, data: object) -> bytes:
    return name + b"data: " + msgspec.json.encode(data) + b"\n\n"
