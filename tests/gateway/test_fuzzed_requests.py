"""Damaged requests of the gateway's protocol. `make fuzz` runs this for much longer."""

import json

import httpx
import pytest
from hypothesis import given, settings, strategies as st

from lasthop.testing import RawResponse
from tests.support.gateways import ACME, CLIENT_TOKEN, CREATE_BILL
from tests.support.mutation import damaged, mutated
from tests.support.servers import bearer
from tests.support.wire import MESSAGES

TOOL = CREATE_BILL | {"reconcile": False, "not_applied": ["Refused"], "scope": "task", "retries": 0}
ERROR = {"type": "Timeout", "message": "No answer.", "applied": None, "code": "timeout", "retry_after_s": 1}
BODIES = {
    "open": {"agent": "billing", "session": "chat", "tools": [TOOL], "deadline": 600, "tags": {"plan": "pro"}}
    | {"budget": {"tokens": 10**6}, "policy": {"at_most": {"create_bill": 9}, "after": {}}, "parent": None}
    | {"queued_at": 1.7e9, "context_limit": 10**5, "carry_over": None, "generation_retries": 0},
    "ask": {"model": "gpt-4o", "messages": MESSAGES, "tools": [{"function": {"name": "a"}}], "tool_choice": "auto"},
    "call": {"tool": "create_bill", "id": "call", "arguments": ACME, "key": [1], "summary": "Bill", "call_id": "c"},
    "tell": {"error": ERROR},
    "end": {"error": ERROR | {"location": "a.ts:1"}, "cancelled_by": None, "paused": None, "handled": False},
}
PIECES = [b"", b'"', b"\\", b"\x00", b"\xff", b"}", b"[", b"null"]


def spoiled(body):
    return mutated(body).map(lambda each: json.dumps(each).encode()) | damaged(json.dumps(body).encode(), PIECES)


@pytest.mark.sqlite_only
def test_any_request_is_carried_out_or_refused_with_its_reason(store, gateway, provider):
    @settings(max_examples=max(60, settings.default.max_examples // 2))
    @given(st.data(), st.sampled_from(list(BODIES)))
    def play(data, spoiled_step):
        def post(step, url, token):
            body = data.draw(spoiled(BODIES[step])) if step == spoiled_step else json.dumps(BODIES[step])
            answer = client.post(url, content=body, headers=bearer(token) | {"content-type": "application/json"})
            assert answer.status_code < 500, answer.text
            assert answer.is_success or answer.json().get("error", answer.json())["message"]
            return answer.json()

        if "token" not in (opened := post("open", "runs", CLIENT_TOKEN)):
            return
        run, token = f"runs/{opened['run_id']}", opened["token"]
        post("ask", f"{opened['base_urls']['openai']}/chat/completions", "key")
        if (told := post("call", f"{run}/calls", token)).get("action") == "run":
            post("tell", f"{run}/calls/{told['id']}", token)
        post("end", f"{run}/end", token)
        ended = client.post(f"{run}/end", json={}, headers=bearer(token)).json()
        assert ended["state"] in ("finished", "stopped", "cancelled", "paused")

    provider.play(lambda request: RawResponse('{"choices": [{"message": {"content": "Hi"}}]}'))
    with httpx.Client(base_url=f"{gateway}/v1/", timeout=60) as client:
        play()
