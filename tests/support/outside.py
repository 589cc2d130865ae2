"""An outside service that counts calls, and an agent that writes to it from any process."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

import lasthop
from tests.support.wire import TLS

POINTS = ("before_intent", "after_intent", "after_action", "after_result")


class Outside:
    """Bills vendors. Like a payment service, it applies a request with a known idempotency key only once."""

    def __init__(self):
        self.calls = []
        """The vendor and the key of each request to write."""
        self.bills = []
        self._by_key = {}
        self._lock = threading.Lock()
        self._server = LoopbackServer(("127.0.0.1", 0), _Handler)
        self._server.outside = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    @property
    def called_for(self):
        return [vendor for vendor, _ in self.calls]

    def create(self, vendor, key):
        with self._lock:
            self.calls.append((vendor, key))
            if key is None or key not in self._by_key:
                self.bills.append(vendor)
                self._by_key[key] = {"bill": len(self.bills), "vendor": vendor}
            return self._by_key[key]

    def find(self, vendor):
        return {"bill": self.bills.index(vendor) + 1, "vendor": vendor} if vendor in self.bills else None


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        # The base class would look the host's name up in DNS.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        arguments = json.loads(self.rfile.read(int(self.headers["content-length"])))
        body = json.dumps(getattr(self.server.outside, self.path.strip("/"))(**arguments)).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        """Silent."""


def ask_model(client, url, messages):
    """The assistant's message, and its calls as (id, tool, arguments)."""
    response = client.post(f"{url}/v1/chat/completions", json={"model": "m-1", "messages": messages})
    message = response.raise_for_status().json()["choices"][0]["message"]
    calls = message.get("tool_calls") or ()
    return message, [(c["id"], c["function"]["name"], json.loads(c["function"]["arguments"])) for c in calls]


def tool_message(call_id, result):
    return {"role": "tool", "tool_call_id": call_id, "content": json.dumps(result)}


def in_threads(function, items):
    """As a framework runs a turn's calls: all at once, and each to its end even if another raises."""
    if len(items) == 1:
        return [function(items[0])]
    with ThreadPoolExecutor(len(items)) as pool:
        futures = [pool.submit(copy_context().run, function, item) for item in items]
    return [future.result() for future in futures]


class Biller:
    """`remedy` is how its tool gets out of doubt: `none`, `reconcile` or `key`. `at` hears of each point."""

    def __init__(self, outside_url, remedy="none", at=lambda point, vendor: None, **tool_options):
        self.lookups = []
        self._url, self._at = outside_url, at

        def create_bill(vendor: str) -> dict:
            at("after_intent", vendor)
            bill = self._post("create", vendor=vendor, key=lasthop.idempotency_key() if remedy == "key" else None)
            at("after_action", vendor)
            return bill

        options = {"none": {}, "reconcile": {"reconcile": self._reconcile}, "key": {"accepts_key": True}}[remedy]
        self._tool = lasthop.tool(effect="write", summary="Bill {vendor}", **options, **tool_options)(create_bill)

    def bill(self, vendor):
        self._at("before_intent", vendor)
        bill = self._tool(vendor)
        self._at("after_result", vendor)
        return bill

    def follow(self, provider_url):
        """Makes the bills that the model asks for, and returns them."""
        messages, bills = [{"role": "user", "content": "Bill the vendors."}], []
        with httpx2.Client(verify=TLS, timeout=60) as client:
            while True:
                message, calls = ask_model(client, provider_url, messages)
                if not calls:
                    return bills
                results = in_threads(self.bill, [arguments["vendor"] for _, _, arguments in calls])
                messages += [message, *(tool_message(call[0], r) for call, r in zip(calls, results, strict=True))]
                bills += results

    def _reconcile(self, call):
        self.lookups.append(call.arguments["vendor"])
        return self._post("find", **call.arguments) or lasthop.NOT_APPLIED

    def _post(self, path, **arguments):
        with httpx2.Client(verify=TLS, timeout=60) as client:
            return client.post(f"{self._url}/{path}", json=arguments).raise_for_status().json()
