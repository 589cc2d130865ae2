"""Real servers on loopback: `lasthop serve`, the example chat, and any ASGI application."""

import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn

from tests.support.ports import free_port
from tests.support.processes import LASTHOP, eventually

ADMIN_TOKEN = "the-admin-token"
EXAMPLES = Path(__file__).parents[2] / "examples"


def bearer(token):
    return {"authorization": f"Bearer {token}"}


class Server:
    """A process that keeps its port when it is started again."""

    def __init__(self, processes, command, env=None, prefix=""):
        self.port = free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = self.origin + prefix
        self._start = lambda: processes.start(
            [*command, "--port", str(self.port)], {"LASTHOP_ADMIN_TOKEN": ADMIN_TOKEN, **(env or {})}
        )
        self.start()

    def start(self):
        self.process = self._start()
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "the server has ended"
        try:
            return httpx.get(f"{self.url}/healthz", timeout=30)
        except httpx.TransportError:
            return None


def lasthop_serve(processes, *arguments, env=None):
    return Server(processes, [LASTHOP, "serve", *arguments], env)


def example_chat(processes, env=None):
    return Server(processes, [sys.executable, str(EXAMPLES / "chat" / "app.py")], env, "/lasthop")


@contextmanager
def serving(app, port=None):
    """In a thread of this process. Gives the origin."""
    port = port or free_port()
    server = uvicorn.Server(
        uvicorn.Config(app, port=port, log_config=None, access_log=False, timeout_graceful_shutdown=1)
    )
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join()
