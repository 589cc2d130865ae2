"""A gateway in a thread or a process, and a client that speaks its protocol and nothing more."""

import asyncio
import itertools
import socket
import sys
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import httpx

from lasthop._gateway.server import Gateway, GatewayOptions
from lasthop._gateway.upstreams import upstreams_from
from lasthop._runtime.journal import process
from tests.support.processes import LASTHOP, write_script
from tests.support.servers import Server, bearer
from tests.support.wire import TLS

CLIENT_TOKEN = "the-client-token"
CREATE_BILL = {"name": "create_bill", "effect": "write", "summary": "Draft bill for {vendor}"}
ACME = {"vendor": "Acme", "amount": 1250}
_ids = itertools.count()


def upstreams_of(provider):
    return [f"openai={provider.base_url}", f"others={provider.url}"]


@contextmanager
def gateway_in_a_thread(upstreams, max_body_mb=10, max_runs=100):
    """It records where this process does. Gives its URL."""
    listener, is_over = socket.create_server(("127.0.0.1", 0)), Future()
    gateway = Gateway(
        process.recorder(), GatewayOptions(upstreams_from(upstreams), CLIENT_TOKEN, max_body_mb, max_runs)
    )

    async def serve():
        async with gateway.serving(listener):
            await asyncio.wrap_future(is_over)

    thread = threading.Thread(target=asyncio.run, args=[serve()], daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        is_over.set_result(None)
        thread.join()


def gateway_process(processes, provider, env=None, script=None):
    """`script` stands in for the `lasthop` command."""
    program = [sys.executable, write_script(script, "gateway.py")] if script else [LASTHOP]
    upstreams = [f"--upstream={each}" for each in upstreams_of(provider)]
    return Server(processes, [*program, "gateway", *upstreams], {"LASTHOP_CLIENT_TOKEN": CLIENT_TOKEN, **(env or {})})


def post(url, token, body=None, status=200):
    answer = httpx.post(url, json=body, headers=bearer(token), timeout=60, verify=TLS)
    assert answer.status_code == status, answer.text
    return answer.json()


class RemoteRun:
    def __init__(self, url, **options):
        self.url = url
        options = {"agent": "billing", "session": "chat", "task": "message-1", "tools": [CREATE_BILL], **options}
        self.opened = post(f"{url}/v1/runs", CLIENT_TOKEN, options)
        self.id, self.token, self.base_urls = (self.opened[name] for name in ("run_id", "token", "base_urls"))

    def post(self, path, body=None, status=200):
        return post(f"{self.url}/v1/runs/{self.id}/{path}", self.token, body, status)

    def ask(self, arguments=ACME, status=200, **more):
        return self.post(
            "calls", {"id": f"call-{next(_ids)}", "tool": "create_bill", "arguments": arguments, **more}, status
        )

    def tell(self, told, **outcome):
        return self.post(f"calls/{told['id']}", outcome)

    def write(self, bills, arguments=ACME, **more):
        """As a client should. Gives the last instruction."""
        told = self.ask(arguments, **more)
        if told["action"] != "run":
            return told
        bills.append(arguments["vendor"])
        return self.tell(told, result={"bill": len(bills)})

    def end(self, **ending):
        return self.post("end", ending)

    def chat(self, **body):
        body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Bill Acme."}], **body}
        return httpx.post(
            f"{self.url}/upstreams/openai/chat/completions",
            json=body,
            headers={"lasthop-run": self.token},
            timeout=60,
            verify=TLS,
        )


def statuses_in(verdict):
    return [effect["status"] for effect in verdict["side_effects"]]
