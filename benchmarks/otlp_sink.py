"""A loopback OTLP/HTTP receiver that counts spans. It is a process of its own, so its CPU is nobody's cost."""

import gzip
import multiprocessing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Connection
from multiprocessing.sharedctypes import Synchronized
from typing import Self

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class OtlpSink:
    def __enter__(self) -> Self:
        context = multiprocessing.get_context("spawn")
        self._spans = context.Value("q", 0)
        receiver, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_serve, args=(sender, self._spans), daemon=True)
        self._process.start()
        sender.close()  # so that the wait below ends if the process dies
        with receiver:
            self.origin = f"http://127.0.0.1:{receiver.recv()}"
        return self

    def __exit__(self, *error: object) -> None:
        self._process.terminate()
        self._process.join()

    @property
    def spans(self) -> int:
        return self._spans.value


def _serve(port_sender: Connection, spans: Synchronized) -> None:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            is_compressed = self.headers["Content-Encoding"] == "gzip"
            request = ExportTraceServiceRequest.FromString(gzip.decompress(body) if is_compressed else body)
            with spans.get_lock():
                spans.value += sum(len(scope.spans) for each in request.resource_spans for scope in each.scope_spans)
            self.send_response(200)
            self.send_header("Content-Type", "application/x-protobuf")
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *arguments: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        port_sender.send(server.server_port)
        server.serve_forever()
