"""A webhook's receiver on loopback, which checks each signature with Standard Webhooks' own library."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.support.processes import eventually

SECRET = "whsec_" + base64.b64encode(b"0123456789abcdef01234567").decode()


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/a-secret-path"
        self.settings = {"LASTHOP_WEBHOOK_URL": self.url, "LASTHOP_WEBHOOK_SECRET": SECRET}
        self.status = 204
        self.requests = []
        """Each is the status that it got, its headers and its body."""
        self.is_open = threading.Event()
        self.is_open.set()

    def alerts(self, count=0, *, status=204):
        def answered():
            found = [(headers, body) for got, headers, body in list(self.requests) if got == status]
            assert all(headers["webhook-id"] == json.loads(body)["id"] for headers, body in found)
            return [Webhook(SECRET).verify(body, headers) for headers, body in found]

        eventually(lambda: len(answered()) >= count)
        return answered()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        self.server.requests.append((status, {name.lower(): value for name, value in self.headers.items()}, body))
        self.server.is_open.wait(60)
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def receiving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.02,), daemon=True).start()
        yield receiver
        receiver.is_open.set()
        receiver.shutdown()
