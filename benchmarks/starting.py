"""The time until `import lasthop; lasthop.init()` returns, in a new process."""

import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import Target, median_ratio

ROUNDS, WARM_UP = 15, 2
PROGRAMS = {
    "Lasthop": "import lasthop; lasthop.init()",
    "OpenTelemetry SDK and exporter (peer)": "import opentelemetry.sdk.trace, opentelemetry.sdk.trace.export, "
    "opentelemetry.exporter.otlp.proto.http.trace_exporter",
    "Lasthop, until its first run has ended": "import lasthop; lasthop.init()\nwith lasthop.run('billing'): pass",
    "floor: msgspec and sqlite3": "import msgspec, sqlite3",
}


def run(folder: Path) -> list[Target]:
    rounds = [[_seconds(program, folder) for program in PROGRAMS.values()] for _ in range(WARM_UP + ROUNDS)]
    ours, peers, *_ = times = list(zip(*rounds[WARM_UP:], strict=True))
    print(f"Medians of {ROUNDS} rounds.")
    for name, each in zip(PROGRAMS, times, strict=True):
        print(f"{name:40} {statistics.median(each) * 1000:6.1f} ms {median_ratio(each, peers):6.2f} / peer")
    return [Target("Lasthop's time over the peer's", median_ratio(ours, peers), at_most=1 / 2)]


def _seconds(program: str, folder: Path) -> float:
    timed = f"import time\nstarted = time.perf_counter()\n{program}\nprint(time.perf_counter() - started)"
    return float(subprocess.run([sys.executable, "-c", timed], cwd=folder, check=True, capture_output=True).stdout)
