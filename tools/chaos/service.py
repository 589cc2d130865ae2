"""The outside service. It counts the bills that it applies, and now and then fails after it has applied one."""

import json
import random
import socket
import threading
from http.server import BaseHTTPRequestHandler
from typing import Self

from tests.support.outside import LoopbackServer
from tools.chaos.board import Board
from tools.chaos.notes import note

_MISHAP_SHARE = 0.04
_DROPPED = 0


class Service(LoopbackServer):
    """It also serves the board. Like a payment service, it applies a request with a known idempotency key only once."""

    def __init__(self, seed: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.board = Board(seed)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self._bills: dict[str, dict[str, object]] = {}
        self._keys: set[str] = set()
        self._random, self._lock = random.Random(seed), threading.Lock()
        self._requests: list[threading.Thread] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def create(self, vendor: str, key: str | None, run: str) -> tuple[int, object]:
        with self._lock:
            status = self._random.choice((_DROPPED, 500, 504, 429)) if self._random.random() < _MISHAP_SHARE else 200
            if status != 200:
                note("service failed", vendor=vendor)
            if status != 429 and key not in self._keys:
                self._keys.update([key] if key else [])
                self._bills[vendor] = {"bill": len(self._bills) + 1, "vendor": vendor}
                note("billed", vendor=vendor, run=run)
            return status, self._bills[vendor] if status == 200 else {"error": "Something went wrong."}

    def find(self, vendor: str) -> tuple[int, object]:
        """A dead client's bill may still be on its way in. To deny it would be the service's lie, not a repeat."""
        with self._lock:
            earlier = self._requests[: self._requests.index(threading.current_thread())]
        for request in earlier:
            request.join()
        return 200, self._bills.get(vendor)

    def process_request(self, request: socket.socket, address: tuple[str, int]) -> None:
        thread = threading.Thread(target=self.process_request_thread, args=(request, address), daemon=True)
        with self._lock:
            self._requests = [*filter(threading.Thread.is_alive, self._requests), thread]
            thread.start()

    def handle_error(self, request: socket.socket, address: tuple[str, int]) -> None:
        """A killed client leaves half a request."""


class _Handler(BaseHTTPRequestHandler):
    server: Service

    def do_POST(self) -> None:
        name, arguments = self.path.strip("/"), json.loads(self.rfile.read(int(self.headers["content-length"])))
        if name in ("create", "find"):
            status, answer = getattr(self.server, name)(**arguments)
        else:
            status, answer = 200, getattr(self.server.board, name)(**arguments)
        if status != _DROPPED:
            body = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        """Silent."""
