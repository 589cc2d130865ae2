"""A client of the gateway's protocol, as one in another language would be written. It does not use the library."""

import json
import time
import uuid
from contextlib import suppress
from typing import Any

import httpx2

from tests.support.gateways import CLIENT_TOKEN
from tests.support.servers import bearer
from tests.support.wire import TLS
from tools.chaos.board import Task
from tools.chaos.inside.billing import Bill, ask_service, noted_write, tool_name
from tools.chaos.inside.model_loops import Chat
from tools.chaos.notes import note, working

_TRIES = 4


class _Halted(Exception):
    pass


def bill_through_the_gateway(task: Task) -> bool:
    with working("gateway run", uuid.uuid4().hex, process=task.gateway_process), suppress(_Halted):
        return _RemoteRun(task).work()
    return False


class _RemoteRun:
    def __init__(self, task: Task) -> None:
        self._task, self._gateway, self._token = task, task.gateway_url, CLIENT_TOKEN
        tool = {"name": tool_name(task.remedy), "effect": "write", "summary": "Bill {vendor}"}
        tool |= {"reconcile": task.remedy == "reconcile", "accepts_key": task.remedy == "key"}
        run = {"id": uuid.uuid4().hex, "agent": "gateway", "session": task.session, "task": task.name, "tools": [tool]}
        opened = self._send("runs", run)
        self._id, self._token, self._model_url = opened["run_id"], opened["token"], opened["base_urls"]["openai"]
        note("opened remotely", id=self._id, task=task.name)

    def work(self) -> bool:
        chat, ending = Chat(tool_name(self._task.remedy), self._task.vendors), {}
        try:
            while vendors := chat.hear(
                _post(f"{self._model_url}/chat/completions", chat.request)["choices"][0]["message"]
            ):
                chat.tell(list(map(self._bill, vendors, chat.reply["tool_calls"])))
        except (_Halted, httpx2.HTTPError) as error:
            ending = {"error": {"type": type(error).__name__, "message": "It could not go on."}}
        if self._task.fails:
            ending = ending or {"error": {"type": "Mishap", "message": "The application failed."}}
        asked_at = time.monotonic()
        verdict = self._send(f"runs/{self._id}/end", ending)
        note("judged", task=self._task.name, retry_safety=verdict.get("retry_safety"), asked_at=asked_at)
        return not ending and chat.is_done

    def _bill(self, vendor: str, proposed: dict[str, Any]) -> Bill:
        call = {"id": uuid.uuid4().hex, "call_id": proposed["id"], "tool": proposed["function"]["name"]}
        call["arguments"] = json.loads(proposed["function"]["arguments"])
        calls = f"runs/{self._id}/calls"
        with noted_write(vendor, self._id) as answered:
            told = self._send(calls, call)
            while told["action"] not in ("serve", "halt"):
                if told["action"] == "ask_again":
                    told = self._send(calls, call)
                else:
                    told = self._send(f"{calls}/{told['id']}", self._outcome_of(told, vendor))
            if told["action"] == "serve":
                return answered(told.get("result") or {"error": told["error"]})
            answered({"halt": told["cause"]})
        raise _Halted

    def _outcome_of(self, told: dict[str, Any], vendor: str) -> dict[str, Any]:
        try:
            if told["action"] == "run":
                key = told["idempotency_key"] if self._task.remedy == "key" else None
                return {"result": ask_service("create", vendor=vendor, key=key, run=self._id)}
            found = ask_service("find", **told["arguments"])
            return {"result": found} if found else {"error": {"applied": False}}
        except httpx2.HTTPError as error:
            return {"error": {"type": type(error).__name__, "message": "The service failed."}}

    def _send(self, path: str, body: dict[str, Any]) -> Any:
        """Again after a broken connection or a 503, to whichever gateway is there by then."""
        for _ in range(_TRIES):
            try:
                return _post(f"{self._gateway}/v1/{path}", body, self._token)
            except httpx2.HTTPStatusError as error:
                if error.response.status_code == 500:
                    note("broke", what=f"the gateway answered 500 to {path}")
                if error.response.status_code != 503:
                    break
            except httpx2.TransportError:
                time.sleep(0.3)
                self._gateway = ask_service("gateway_url") or self._gateway
        raise _Halted


def _post(url: str, body: dict[str, Any], token: str = "unused") -> Any:
    return httpx2.post(url, json=body, headers=bearer(token), timeout=60, verify=TLS).raise_for_status().json()
