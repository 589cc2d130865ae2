"""The CPU that it takes to record one empty step, and one call of a read tool.

A round is 20 roots with 49 steps under each, and then a flush. A root is a run for Lasthop and a span for
OpenTelemetry, and counts as an operation, so what it costs to open and close a run is in the figures.
"""

import itertools
import sqlite3
import time
from collections import deque
from contextlib import closing
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path

import msgspec
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import lasthop
from benchmarks.measuring import Target, VoidResult, interleave, require_all
from benchmarks.otlp_sink import OtlpSink
from benchmarks.reporting import print_costs
from benchmarks.stores import finished_runs, flush_facts, value_in

ROOTS, STEPS_PER_ROOT = 20, 49
OPERATIONS = ROOTS * (1 + STEPS_PER_ROOT)
ROUNDS, WARM_UP = 30, 3

ATTRIBUTES = {
    "agent": "billing",
    "session": "chat-1",
    "task": "m-1",
    "stage": "orchestration",
    "attempt": 1,
    "ok": True,
}
"""What a span must carry to say what a stage says. Lasthop keeps most of it once, with the run."""


def run(folder: Path) -> list[Target]:
    with (
        OtlpSink() as sink,
        closing(Stages(folder / "lasthop.db")) as stages,
        closing(Reads(folder / "lasthop.db")) as reads,
        closing(Spans(sink.url, ATTRIBUTES)) as spans,
        closing(Spans(sink.url, {})) as bare_spans,
        closing(Floor(folder / "floor.db")) as floor,
    ):
        contenders = [stages, reads, spans, bare_spans, floor]
        costs = interleave(contenders, operations=OPERATIONS, rounds=ROUNDS, warm_up=WARM_UP)
        roots, operations = (WARM_UP + ROUNDS) * ROOTS, (WARM_UP + ROUNDS) * OPERATIONS
        print(f"The peer is opentelemetry-sdk {version('opentelemetry-sdk')}. Medians of {ROUNDS} rounds.")
        require_all("finished runs", arrived=stages.count_finished_runs(), sent=2 * roots)
        # A step's entry and exit, and a run's end.
        require_all("facts", arrived=stages.count_facts(), sent=2 * roots * (2 * STEPS_PER_ROOT + 1))
        require_all("taped results", arrived=reads.count_taped(), sent=roots * STEPS_PER_ROOT)
        require_all("spans", arrived=sink.spans, sent=2 * operations)
        require_all("rows of the floor", arrived=floor.count_rows(), sent=operations)
    print_costs(costs, ("caller", "process"), peer=spans.name, floor=floor.name)
    return []


class Stages:
    name = "Lasthop stage"

    def __init__(self, path: Path) -> None:
        self._path = path
        self._tasks = itertools.count()
        lasthop.init(f"sqlite:///{path}")

    def work(self) -> None:
        for _ in range(ROOTS):
            with lasthop.run("billing", session="chat-1", task=f"m-{next(self._tasks)}") as run:
                for _ in range(STEPS_PER_ROOT):
                    with run.stage("orchestration"):
                        pass

    def flush(self) -> None:
        flush_facts()

    def count_finished_runs(self) -> int:
        return finished_runs(self._path)

    def count_facts(self) -> int:
        return value_in(self._path, "SELECT count(*) FROM lasthop_facts")

    def close(self) -> None:
        lasthop.init(f"sqlite:///{self._path}", mode="off")


class Reads(Stages):
    name = "Lasthop read tool"

    def work(self) -> None:
        for _ in range(ROOTS):
            with lasthop.run("billing", session="chat-1", task=f"r-{next(self._tasks)}"):
                for number in range(STEPS_PER_ROOT):
                    find_order("Acme", number=number)

    def count_taped(self) -> int:
        return value_in(self._path, "SELECT count(*) FROM lasthop_tape WHERE is_whole")


@lasthop.tool(effect="read")
def find_order(vendor: str, number: int, currency: str = "EUR") -> dict:
    return {"vendor": vendor, "number": number, "total": 1250.5, "currency": currency, "is_paid": False}


class Spans:
    def __init__(self, endpoint: str, attributes: dict[str, str | int]) -> None:
        self.name = f"span, {len(attributes)} attributes (peer)" if attributes else "span, no attributes"
        self._attributes = attributes or None
        self._provider = TracerProvider()
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint=endpoint)))
        self._tracer = self._provider.get_tracer("billing")

    def work(self) -> None:
        tracer, attributes = self._tracer, self._attributes
        for _ in range(ROOTS):
            with tracer.start_as_current_span("billing", attributes=attributes):
                for _ in range(STEPS_PER_ROOT):
                    with tracer.start_as_current_span("orchestration", attributes=attributes):
                        pass

    def flush(self) -> None:
        if not self._provider.force_flush():
            raise VoidResult("The sink did not take a round's spans.")

    def close(self) -> None:
        self._provider.shutdown()


class Floor:
    """The least that records nested steps: a context variable, a struct on a deque, and one insert for a batch."""

    name = "floor"

    def __init__(self, path: Path) -> None:
        self._queue: deque[_Record] = deque()
        self._database = sqlite3.connect(path)
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE steps (id INTEGER PRIMARY KEY, body)"
        )

    def work(self) -> None:
        queue = self._queue
        for _ in range(ROOTS):
            with _FloorStep(queue, "billing"):
                for _ in range(STEPS_PER_ROOT):
                    with _FloorStep(queue, "orchestration"):
                        pass

    def flush(self) -> None:
        rows = [(record.id, msgspec.json.encode(record)) for record in self._queue]
        self._queue.clear()
        with self._database:
            self._database.executemany("INSERT INTO steps VALUES (?, ?)", rows)

    def count_rows(self) -> int:
        return self._database.execute("SELECT count(*) FROM steps").fetchone()[0]

    def close(self) -> None:
        self._database.close()


class _Record(msgspec.Struct, gc=False):
    id: int
    parent: int | None
    name: str
    started_at: float
    ended_at: float
    attributes: dict[str, str | int]


_open_step: ContextVar[int | None] = ContextVar("open_step", default=None)
_step_ids = itertools.count()


class _FloorStep:
    __slots__ = ("_id", "_name", "_queue", "_started_at", "_token")

    def __init__(self, queue: deque[_Record], name: str) -> None:
        self._queue = queue
        self._name = name

    def __enter__(self) -> None:
        self._id = next(_step_ids)
        self._token = _open_step.set(self._id)
        self._started_at = time.time()

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        _open_step.reset(self._token)
        self._queue.append(_Record(self._id, _open_step.get(), self._name, self._started_at, time.time(), ATTRIBUTES))
