"""The TypeScript client's test programs, which `make typescript` builds."""

import shutil
import subprocess
from pathlib import Path

from tests.support.gateways import CLIENT_TOKEN
from tests.support.processes import hear, send
from tests.support.samples import ROOT
from tests.support.skipping import skip_or_fail_in_ci

CLIENT = ROOT / "clients" / "typescript"


def driver_command():
    if shutil.which("node") is None or not (CLIENT / "build" / "driver.js").exists():
        skip_or_fail_in_ci("Node is not installed, or `make typescript` has not run")
    return ["node", str(CLIENT / "build" / "driver.js")]


def started_driver():
    return subprocess.Popen(driver_command(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


class Driver:
    """See `Order` in driver.ts."""

    def __init__(self, process, gateway, provider):
        self.process, self.gateway, self._provider = process, gateway, provider

    def order(self, name, *, run=None, patience=10, **more):
        order = {"name": name, "provider": self._provider.url, "books": str(Path("books").resolve()), **more}
        order["gateway"] = {"url": self.gateway, "token": CLIENT_TOKEN, "patience": patience}
        send(self.process, order | {"run": {"session": "chat", "task": "message-1", **(run or {})}})

    def __call__(self, name, **options):
        self.order(name, **options)
        return hear(self.process)


def bills():
    return Path("books").read_text().split() if Path("books").exists() else []


def chat_request(*messages):
    """Each is an id and what the user has said."""
    listed = [{"id": id, "role": "user", "parts": [{"type": "text", "text": text}]} for id, text in messages]
    return {"id": "chat", "messages": listed}
