"""`POST /v1/traces`, by the OTLP/HTTP specification. It acknowledges only what is committed."""

import threading
import zlib
from collections import Counter
from collections.abc import Iterator

from fastapi import APIRouter, HTTPException, Request, Response
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from google.rpc import code_pb2, status_pb2
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from lasthop._facts.errors import StoreError
from lasthop._facts.operators.people import Role
from lasthop._ingest.formats import otlp_json, otlp_protobuf
from lasthop._ingest.intake import Intake
from lasthop._ingest.json_records import TOO_DEEP, is_too_deep
from lasthop._ingest.spans import Broken, TraceSpan
from lasthop._runtime.base.containment import log
from lasthop._runtime.journal import process
from lasthop._wire.values import parse_any_size
from lasthop.web._access import check_role, holder_of, unauthorised
from lasthop.web._admin_token import are_equal
from lasthop.web._guards import OTLP_PATH
from lasthop.web._routing import Route, off_the_loop, store

MAX_REQUEST_BYTES = 64 * 1024 * 1024

router = APIRouter(route_class=Route, tags=["traces"])

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_WINDOW_BITS = {"gzip": 31, "x-gzip": 31, "deflate": 15}
_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    503: code_pb2.UNAVAILABLE,
}
_RETRY_AFTER = {"retry-after": "1"}
_TOO_LARGE = f"The request is larger than {MAX_REQUEST_BYTES // 2**20} MiB. Send smaller batches."
# Exporters give up after 10 s, retries included.
_PATIENCE_S = 3.0
_unpacking = threading.BoundedSemaphore(2)


@router.post(OTLP_PATH, response_class=Response)
async def receive_traces(request: Request) -> Response:
    """An OTLP export request in protobuf or JSON, with the ingest token."""
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
    try:
        await _check_token(request)
        if media_type not in (_PROTOBUF, _JSON):
            raise HTTPException(415, f"Send {_PROTOBUF} or {_JSON}. OTLP over gRPC is not served.")
        if encoding not in ("identity", *_WINDOW_BITS):
            raise HTTPException(415, "Send the body plain, or compressed with gzip.")
        body = await _body_of(request)
        return _answer(200, await off_the_loop(lambda: _take(body, encoding, media_type)), media_type)
    except StoreError as error:
        log.warning("Traces were refused, for their sender to retry. %s", error)
        refusal = HTTPException(503, "The store is busy or cannot be reached. Retry.", _RETRY_AFTER)
    except Broken as broken:
        refusal = HTTPException(400, f"The request cannot be read: {broken}.")
    except HTTPException as error:
        refusal = error
    status = status_pb2.Status(code=_CODES.get(refusal.status_code, code_pb2.INVALID_ARGUMENT), message=refusal.detail)
    response = _answer(refusal.status_code, status, media_type)
    response.headers.update(refusal.headers or {})
    return response


async def _check_token(request: Request) -> None:
    scheme, _, given = request.headers.get("authorization", "").replace("%20", " ", 1).partition(" ")
    token, ingest_token = given.strip() if scheme.lower() == "bearer" else "", process.recorder().settings.ingest_token
    if not (ingest_token and are_equal(token, ingest_token)):
        if (holder := await holder_of(request, token)) is None:
            raise unauthorised("Send the token in LASTHOP_INGEST_TOKEN as `Authorization: Bearer TOKEN`.")
        check_role(holder, Role.ADMIN)


async def _body_of(request: Request) -> bytes:
    pieces, size = [], 0
    async for piece in request.stream():
        if (size := size + len(piece)) > MAX_REQUEST_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        pieces.append(piece)
    return b"".join(pieces)


def _take(body: bytes, encoding: str, media_type: str) -> ExportTraceServiceResponse:
    if not _unpacking.acquire(timeout=_PATIENCE_S):
        raise StoreError("Other requests are still being stored.")
    try:
        spans = _spans_in(_unpacked(body, encoding), media_type)
        intake = Intake(store(is_current=False), process.recorder().settings, patience_s=_PATIENCE_S)
        rejected: Counter[str] = Counter()
        for span in spans:
            try:
                intake.add(span, "otlp")
            except Broken as broken:
                rejected[str(broken)] += 1
        intake.flush()
    finally:
        _unpacking.release()
    response = ExportTraceServiceResponse()
    if rejected := rejected + intake.rejected:
        response.partial_success.rejected_spans = rejected.total()
        response.partial_success.error_message = "; ".join(rejected)
    return response


def _unpacked(body: bytes, encoding: str) -> bytes:
    if encoding not in _WINDOW_BITS:
        return body
    whole = bytearray()
    try:
        while body:  # gzip may have several members
            unpacker = zlib.decompressobj(_WINDOW_BITS[encoding])
            whole += unpacker.decompress(body, MAX_REQUEST_BYTES + 1 - len(whole))
            if len(whole) > MAX_REQUEST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            if not unpacker.eof:
                raise zlib.error
            body = unpacker.unused_data
    except zlib.error:
        raise Broken(f"it is not whole {encoding} data") from None
    return bytes(whole)


def _spans_in(body: bytes, media_type: str) -> Iterator[TraceSpan | Broken]:
    if media_type == _PROTOBUF:
        return otlp_protobuf.spans_in(body)
    request = parse_any_size(body)
    if type(request) is not dict:
        raise Broken("it is not a JSON object")
    if is_too_deep(request):
        raise Broken(TOO_DEEP)
    otlp_json.check_outline(request)
    return otlp_json.spans_in(request)


def _answer(status: int, message: Message, media_type: str) -> Response:
    if media_type == _PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=_PROTOBUF)
    return Response(MessageToJson(message, indent=None), status, media_type=_JSON)
