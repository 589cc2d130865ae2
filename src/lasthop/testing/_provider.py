"""The loopback server that plays a script."""

import itertools
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from lasthop.testing._formats import render
from lasthop.testing._script import RawResponse, ReceivedRequest, Step

# Shared by all providers: a retry may be served one provider's ids and go on with another.
_reply_numbers = itertools.count(1)


class ScriptedProvider:
    """Answers model requests from a script, as OpenAI Chat or Responses, Anthropic, Gemini, Bedrock or Ollama would.

    The script is a list of steps, of which the last repeats, or a function from the request to a step.
    """

    def __init__(self, script: Iterable[Step] | Callable[[ReceivedRequest], Step]) -> None:
        self.requests: list[ReceivedRequest] = []
        """All that it has received, oldest first."""
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._connections: set[socket.socket] = set()
        self.play(script)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self

    def play(self, script: Iterable[Step] | Callable[[ReceivedRequest], Step]) -> None:
        """Replace the script."""
        if callable(script):
            self._choose = script
            return
        steps = list(script)
        if not steps:
            raise ValueError("A script needs at least one step.")

        def next_step(request: ReceivedRequest) -> Step:
            with self._lock:
                return steps.pop(0) if len(steps) > 1 else steps[0]

        self._choose = next_step

    @property
    def url(self) -> str:
        """The base URL for the anthropic, google-genai, boto3 and ollama clients."""
        return f"http://127.0.0.1:{self._server.server_port}"

    @property
    def base_url(self) -> str:
        """The base URL for the openai client."""
        return f"{self.url}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), name="lasthop-provider", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _respond(self, request: ReceivedRequest) -> RawResponse:
        self.requests.append(request)
        return render(self._choose(request), request, next(_reply_numbers))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    provider: ScriptedProvider

    def server_bind(self) -> None:
        # The base class would look the host's name up in DNS.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        connections = self.server.provider._connections
        connections.add(self.connection)
        try:
            with suppress(ConnectionError):  # the client may hang up whenever it likes
                super().handle()
        finally:
            connections.discard(self.connection)

    def do_POST(self) -> None:
        provider = self.server.provider
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = provider._respond(ReceivedRequest(self.path, headers, body))
        if provider._closing.wait(response.delay_s):
            self.close_connection = True
            return
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        content = response.body.encode() if isinstance(response.body, str) else response.body
        for chunk in [content] if isinstance(content, bytes) else content:
            if chunk:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if response.reset:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """Silent."""
