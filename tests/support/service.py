"""An outside service that answers as its path says, and one way to reach it with each HTTP library."""

import asyncio
import gzip
import json
import socket
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import aiohttp
import httpx
import httpx2
import requests
import urllib3
from botocore.awsrequest import AWSRequest
from botocore.httpsession import URLLib3Session

from tests.support.outside import LoopbackServer

REFUSALS = {
    "ok-false": {"ok": False, "error": "channel_not_found"},
    "user-errors": {"data": {"orderCreate": {"order": None, "userErrors": [{"message": "The cart is empty"}]}}},
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        kind, *manner = self.path.strip("/").split("/")
        self.server.received.append(kind)
        self.close_connection = True
        if kind == "dropped":
            return self.connection.shutdown(socket.SHUT_RDWR)
        body = json.dumps(REFUSALS.get(kind, {"said": "the amount is missing"})).encode()
        self.send_response(int(kind) if kind.isdigit() else 200)
        self.send_header("connection", "close")
        if "gzip" in manner:
            body = gzip.compress(body)
            self.send_header("content-encoding", "gzip")
        if "chunked" in manner:
            self.send_header("transfer-encoding", "chunked")
            body = b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in (body[:9], body[9:], b""))
        else:
            self.send_header("content-length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body[:14] if "cut" in manner else body)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *arguments):
        """Silent."""


@contextmanager
def outside_service():
    with LoopbackServer(("127.0.0.1", 0), _Handler) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def _checked(response):
    response.raise_for_status()
    return response.content


def _with_status(status, body):
    """For a library that does not raise by itself."""
    if status >= 400:
        raise RuntimeError(f"The service answered {status}")
    return body


def _urllib3(method, url, body, headers):
    response = urllib3.PoolManager().request(method, url, body=body, headers=headers, retries=False)
    return _with_status(response.status, response.data)


def _urllib(method, url, body, headers):
    with urllib.request.urlopen(urllib.request.Request(url, body, headers, method=method)) as response:
        return response.read()


def _botocore(method, url, body, headers):
    response = URLLib3Session().send(AWSRequest(method, url, headers, body).prepare())
    return _with_status(response.status_code, response.content)


async def _aiohttp(method, url, body, headers):
    async with aiohttp.request(method, url, data=body, headers=headers, raise_for_status=True) as response:
        return await response.read()


async def _async_httpx(method, url, body, headers):
    async with httpx2.AsyncClient() as client:
        return _checked(await client.request(method, url, content=body, headers=headers))


LIBRARIES = {
    "httpx": lambda method, url, body, headers: _checked(httpx.request(method, url, content=body, headers=headers)),
    "httpx2": lambda *request: asyncio.run(_async_httpx(*request)),
    "requests": lambda method, url, body, headers: _checked(requests.request(method, url, data=body, headers=headers)),
    "urllib3": _urllib3,
    "urllib": _urllib,
    "botocore": _botocore,
    "aiohttp": lambda *request: asyncio.run(_aiohttp(*request)),
}


def send(library, url, method="POST", body=b'{"item": 1}', headers=None):
    """Gives the reply's body, or raises for its status."""
    return LIBRARIES[library](method, url, None if method == "GET" else body, headers or {})
