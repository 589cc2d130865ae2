"""Sends traces to `lasthop serve`, each in two requests and out of order, and notes which spans it acknowledged."""

import random
import threading
import uuid
from typing import Any, Self

import httpx2

from tests.support.servers import bearer
from tests.support.traces import billing_trace, request_of
from tests.support.wire import TLS
from tools.chaos.notes import note
from tools.chaos.victims import Victim

INGEST_TOKEN = "the-ingest-token"
_TRIES = 3


class Exporter:
    def __init__(self, server: Victim, seed: str) -> None:
        self._server, self._random = server, random.Random(seed)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._export, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _export(self) -> None:
        # A new connection each time: a fork of a killed server would hold an old one open.
        headers = bearer(INGEST_TOKEN) | {"connection": "close"}
        with httpx2.Client(verify=TLS, timeout=60, headers=headers) as client:
            while not self._stopping.is_set():
                spans = billing_trace().spans
                self._random.shuffle(spans)
                for some in (spans[:2], spans[2:]):
                    if any(self._send(client, some) for _ in range(_TRIES)):
                        ids = [span["spanId"] for span in some]
                        note("spans acknowledged", trace=some[0]["traceId"], ids=ids, of=len(spans))

    def _send(self, client: httpx2.Client, spans: list[dict[str, Any]]) -> bool:
        self._stopping.wait(self._random.uniform(0, 0.1))
        life, request = self._server.life, uuid.uuid4().hex
        if life.is_killed or not life.is_ready:
            return False
        note("began", kind="spans", id=request, process=life.name)
        try:
            response = client.post(life.endpoint, json=request_of(spans))
        except httpx2.TransportError as error:
            if not life.is_killed:
                note("broke", process=life.name, what=f"the server did not answer: {error!r}")
            return False
        note("ended", id=request, process=life.name)
        if response.status_code not in (200, 503):
            note("broke", process=life.name, what=f"the server answered {response.status_code}")
        return response.status_code == 200 and "partialSuccess" not in response.json()
