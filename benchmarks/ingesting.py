"""Spans from the wire until they can be queried, and how an import grows with its file."""

import json
import sqlite3
import statistics
import time
from contextlib import closing
from pathlib import Path

import msgspec
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import commands
from benchmarks.measuring import Target, interleave, median_ratio, require_all
from benchmarks.sample_traces import SPANS_PER_TRACE, export_requests
from benchmarks.stores import finished_runs

SPANS, ROUNDS, WARM_UP = 20_000, 5, 1
SMALL_IMPORT = 20_000


def run(folder: Path) -> list[Target]:
    return [*_receiving(folder), *_importing(folder)]


def _receiving(folder: Path) -> list[Target]:
    rounds = [[each.SerializeToString() for each in export_requests(SPANS, seed)] for seed in range(WARM_UP + ROUNDS)]
    with commands.serving(folder / "lasthop.db") as client, closing(Floor(folder / "floor.db", rounds)) as floor:
        server = Server(client, rounds)
        costs = interleave([server, floor], operations=SPANS, rounds=ROUNDS, warm_up=WARM_UP)
        peak = commands.peak_mb(client.server)
        finished = finished_runs(folder / "lasthop.db")
        require_all("finished runs", arrived=finished, sent=len(rounds) * SPANS // SPANS_PER_TRACE)
        require_all("rows of the floor", arrived=floor.count_rows(), sent=len(rounds) * SPANS)
    print(f"A span has {sum(map(len, rounds[0])) / SPANS:,.0f} bytes. Medians of {ROUNDS} rounds.")
    for name, cost in costs.items():
        print(f"{name:8} {1 / statistics.median(cost.flushed):8,.0f} spans/s")
    slowdown = median_ratio(costs[server.name].flushed, costs[floor.name].flushed)
    return [
        Target("Lasthop's time per span over the floor's", slowdown, 4),
        Target("The server's peak, in MB", peak, 200),
    ]


def _importing(folder: Path) -> list[Target]:
    figures = []
    for spans in (SMALL_IMPORT, 10 * SMALL_IMPORT):
        path = folder / f"{spans}.jsonl"
        with path.open("w") as file:
            file.writelines(MessageToJson(each, indent=None) + "\n" for each in export_requests(spans, seed=0))
        started = time.perf_counter()
        output, peak = commands.finish(commands.start(folder / f"{spans}.db", "import", "--json", str(path)))
        figures.append((time.perf_counter() - started, peak))
        require_all("imported runs", arrived=json.loads(output)["states"]["finished"], sent=spans // SPANS_PER_TRACE)
        print(f"{path.stat().st_size / 1e6:.0f} MB took {figures[-1][0]:.1f} s and {peak:.0f} MB of memory.")
    (short, less), (long, more) = figures
    return [
        Target("The time to import ten times the data, over that", long / short, 11),
        Target("The memory to import ten times the data, over that", more / less, 1.1),
    ]


class Server:
    name = "Lasthop"

    def __init__(self, client: commands.Client, rounds: list[list[bytes]]) -> None:
        self._client, self._rounds = client, iter(rounds)

    def work(self) -> None:
        for body in next(self._rounds):
            self._client.ask("/v1/traces", body)
        self._last = ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans[-1].trace_id

    def flush(self) -> None:
        self._client.ask(f"/api/v1/runs/{self._last.hex()}")
        self._client.close()


class Floor:
    """Decodes and inserts in this process, with no HTTP and no summaries."""

    name = "floor"

    def __init__(self, path: Path, rounds: list[list[bytes]]) -> None:
        self._rounds = iter(rounds)
        self._database = sqlite3.connect(path)
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            "CREATE TABLE spans (trace, id, parent, name, started, ended, attributes, PRIMARY KEY (trace, id))"
        )

    def work(self) -> None:
        for body in next(self._rounds):
            rows = [
                (
                    *(span.trace_id, span.span_id, span.parent_span_id, span.name),
                    *(span.start_time_unix_nano, span.end_time_unix_nano),
                    msgspec.json.encode(
                        {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in span.attributes}
                    ),
                )
                for resource in ExportTraceServiceRequest.FromString(body).resource_spans
                for scope in resource.scope_spans
                for span in scope.spans
            ]
            with self._database:
                self._database.executemany("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def flush(self) -> None:
        pass

    def count_rows(self) -> int:
        return self._database.execute("SELECT count(*) FROM spans").fetchone()[0]

    def close(self) -> None:
        self._database.close()
