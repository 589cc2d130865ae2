"""`POST /v1/traces`, from the real exporter and by the specification."""

import gzip
import json
import threading
import zlib

import httpx
import pytest
from google.rpc.status_pb2 import Status
from openai import AsyncOpenAI
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import lasthop
from benchmarks.sample_traces import export_requests
from lasthop._ingest import intake
from tests.support.billing import RATE_LIMITED, asks_for, bill
from tests.support.processes import cli, eventually, python
from tests.support.servers import ADMIN_TOKEN, bearer, lasthop_serve
from tests.support.traces import RATE_LIMIT, Trace, billing_trace, request_of
from tests.support.verdicts import outline, verdicts

TOKEN = "the-ingest-token"
PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json; charset=utf-8"}


@pytest.fixture(autouse=True)
def _settings(monkeypatch):
    monkeypatch.setenv("LASTHOP_INGEST_TOKEN", TOKEN)
    monkeypatch.setenv("LASTHOP_WRITES", "create_*")


@pytest.fixture
def post(anyone):
    def send(body, headers=JSON, **more):
        content = json.dumps(body) if isinstance(body, dict) else body
        return anyone.post("/v1/traces", content=content, headers=bearer(TOKEN) | headers | more)

    return send


@pytest.mark.parametrize("compression", [Compression.Gzip, Compression.Deflate])
def test_a_real_frameworks_spans_arrive_one_by_one_through_the_real_exporter(store, console, provider, compression):
    tracing = TracerProvider()
    exporter = OTLPSpanExporter(f"{console}/v1/traces", headers=bearer(TOKEN), compression=compression)
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    provider.play([asks_for(bill("Acme")), RATE_LIMITED])
    client = AsyncOpenAI(base_url=provider.base_url, api_key="test", max_retries=0)
    agent = Agent(OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(openai_client=client)), name="billing")
    agent.instrument = InstrumentationSettings(tracer_provider=tracing)

    @agent.tool_plain
    def create_bill(vendor: str, amount: int) -> dict:
        return {"id": 1}

    with pytest.raises(ModelHTTPError):
        agent.run_sync("Bill Acme.")
    tracing.shutdown()
    (verdict,) = verdicts()
    assert (verdict.agent, *outline(verdict)) == ("billing", "stopped", "provider_dispatch", "rate_limited")
    assert (verdict.retry_safety, verdict.side_effects[0].tool) == ("may_duplicate", "create_bill")
    for page in ("/", "/runs", "/cost", f"/runs/{verdict.run_id}"):
        assert "billing" in httpx.get(console + page, headers=bearer(ADMIN_TOKEN)).text


def test_the_lines_that_serve_prints_are_all_that_an_exporter_needs(processes, monkeypatch):
    monkeypatch.delenv("LASTHOP_INGEST_TOKEN")
    server = lasthop_serve(processes, env={"PYTHONUNBUFFERED": "1"})
    printed = [server.process.stdout.readline().split()[-1] for _ in range(5)]
    python(
        """
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        tracing = TracerProvider()
        tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        tracing.get_tracer("app").start_span("chat", attributes={"gen_ai.request.model": "m"}).end()
        """,
        env=dict(line.replace('"', "").split("=", 1) for line in printed[3:]),
    )
    assert [verdict.state for verdict in verdicts()] == ["finished"]


def test_killing_the_server_loses_nothing_that_it_acknowledged(store, processes):
    server, acknowledged, stop = lasthop_serve(processes), [], threading.Event()

    def send_on():
        exporter = OTLPSpanExporter(f"{server.url}/v1/traces", headers=bearer(TOKEN), timeout=1)
        tracing, finished = TracerProvider(), InMemorySpanExporter()
        tracing.add_span_processor(SimpleSpanProcessor(finished))
        tracer = tracing.get_tracer("app")
        while not stop.is_set():
            with tracer.start_as_current_span("run") as root:
                for _ in range(30):
                    tracer.start_span("chat", attributes={"gen_ai.request.model": "m"}).end()
            if exporter.export(finished.get_finished_spans()) is SpanExportResult.SUCCESS:
                acknowledged.append(f"{root.get_span_context().trace_id:032x}")
            finished.clear()

    senders = [threading.Thread(target=send_on) for _ in range(3)]
    for sender in senders:
        sender.start()
    try:
        for round in range(3):
            wanted = len(acknowledged) + 15
            eventually(lambda wanted=wanted: len(acknowledged) >= wanted)
            server.kill()
            if round < 2:
                server.start()
    finally:
        stop.set()
        for sender in senders:
            sender.join()
    stored = {verdict.run_id: (verdict.state, len(verdict.turns)) for verdict in verdicts()}
    assert set(acknowledged) <= set(stored)
    assert set(stored.values()) == {("finished", 30)}


def test_a_busy_store_is_a_503_that_the_exporter_outlasts(store, post, console, monkeypatch):
    monkeypatch.setattr("lasthop.web._otlp._PATIENCE_S", 0.2)
    monkeypatch.setattr("lasthop._store.runs.traces._LONGEST_S", 0.2)
    assert post(request_of(billing_trace().spans)).json() == {}
    lock = store.lock_out_writers()
    refused = post(request_of(billing_trace().spans))
    assert (refused.status_code, refused.headers["retry-after"], refused.json()["code"]) == (503, "1", 14)
    monkeypatch.setattr("lasthop._store.runs.traces._LONGEST_S", 15)
    tracing = TracerProvider()
    exporter = OTLPSpanExporter(f"{console}/v1/traces", headers=bearer(TOKEN), timeout=60)
    tracing.add_span_processor(BatchSpanProcessor(exporter))
    tracing.get_tracer("app").start_span("chat", attributes={"gen_ai.request.model": "m"}).end()
    threading.Timer(0.6, lock.close).start()
    tracing.shutdown()
    assert len(verdicts()) == 2


def test_senders_of_one_traces_parts_do_not_lose_each_others(store, post):
    trace = Trace()
    root = trace.agent()
    for _ in range(24):
        trace.chat(root)
    answers = []

    def send(spans):
        answers.extend(post(request_of([span])).status_code for span in spans)

    senders = [threading.Thread(target=send, args=(trace.spans[part::4],)) for part in range(4)]
    for sender in senders:
        sender.start()
    for sender in senders:
        sender.join()
    assert (set(answers), lasthop.why(trace.id).usage.input_tokens) == ({200}, 2400)


def test_the_ingest_token_opens_this_route_and_no_other(post, anyone):
    body = request_of(billing_trace().spans)
    for wrong in ("", "Bearer wrong", f"Basic {TOKEN}"):
        assert post(body, authorization=wrong).status_code == 401
    assert verdicts() == []
    assert post(body, authorization=f"Bearer {ADMIN_TOKEN}").status_code == 200
    for path in ("/api/v1/runs", "/metrics", "/api/v1/sessions/chat-1/notice"):
        assert anyone.get(path, headers=bearer(TOKEN)).status_code == 401


def test_invalid_data_is_a_400_in_the_requests_own_form(post):
    for body in (b"", b"{", b"[]", b'{"resourceSpans": 1}', b'{"resourceLogs": []}', b'{"a":' + b"[" * 10**5):
        refused = post(body)
        assert (refused.status_code, refused.json()["code"]) == (400, 3), body[:30]
    refused = post(b"\xff\xff\xff", PROTOBUF)
    assert (refused.status_code, refused.headers["content-type"]) == (400, PROTOBUF["content-type"])
    assert "protobuf" in Status.FromString(refused.content).message
    for body in (b"plain", gzip.compress(b"{}")[:-4]):
        assert post(body, **{"content-encoding": "gzip"}).status_code == 400
    assert post(b"{}", {"content-type": "text/plain"}).status_code == 415
    assert post(b"{}", **{"content-encoding": "br"}).status_code == 415
    assert [post(b"{}").status_code, post(b"", PROTOBUF).status_code] == [200, 200]
    assert post(gzip.compress(b"{") + gzip.compress(b"}"), **{"content-encoding": "gzip"}).status_code == 200


def test_64_mib_is_the_limit_also_after_decompression(post):
    fits = b"{}".ljust(64 * 2**20)
    assert post(fits).status_code == 200
    assert post(iter([fits, b" "])).status_code == 413
    assert post(zlib.compress(fits + b" ", 1, 31), **{"content-encoding": "gzip"}).status_code == 413


def test_partial_success_counts_the_spans_that_were_left_out(post, monkeypatch):
    trace = billing_trace(RATE_LIMIT)
    bad = [{**trace.spans[1], "traceId": "0" * 32}, {**trace.spans[1], "spanId": "xyz"}]
    told = post(request_of([*bad, *trace.spans])).json()["partialSuccess"]
    assert (told["rejectedSpans"], lasthop.why(trace.id).cause) == ("2", "rate_limited")
    assert "trace id" in told["errorMessage"]

    monkeypatch.setattr(intake, "MAX_SPANS", 19)
    request = next(export_requests(500, seed=1))
    request.resource_spans[0].scope_spans[0].spans[0].span_id = b"short"
    answer = ExportTraceServiceResponse.FromString(post(request.SerializeToString(), PROTOBUF).content)
    assert answer.partial_success.rejected_spans == 1 + 24


@pytest.mark.starts_processes
def test_a_trace_is_a_run_once_it_shows_an_agent(store, post):
    trace, health = Trace(), Trace()
    root = trace.span("POST /chat", kind=2)
    call = trace.chat(root)
    post(request_of([root, health.span("GET /health", error=("", ""))]))
    assert verdicts() == []
    post(request_of([call]))
    assert [(verdict.agent, verdict.state) for verdict in verdicts()] == [("shop", "finished")]
    store.sql("UPDATE lasthop_traces SET idle_since = idle_since - 90000")
    cli("prune")
    assert store.sql("SELECT id FROM lasthop_traces") == [(trace.id,)]
