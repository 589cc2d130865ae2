"""What every benchmark prints."""

import os
import platform
import sqlite3
import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import Costs, median_ratio

_TITLES = {"caller": "caller CPU", "process": "process CPU", "wall": "wall time", "flushed": "wall time with flush"}


def describe_machine() -> str:
    load = f", load {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    return (
        f"{_processor()}, {os.cpu_count()} cores{load}; {platform.system()} {platform.machine()}; "
        f"{platform.python_implementation()} {platform.python_version()}; SQLite {sqlite3.sqlite_version}"
    )


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or "An unknown processor"


def print_costs(costs: dict[str, Costs], clocks: Sequence[str], *, peer: str, floor: str) -> None:
    """Medians of each clock, as a time and as a multiple of the peer's and the floor's."""
    width = max(map(len, [*costs, *_TITLES.values()]))
    for clock in clocks:
        rounds = {name: getattr(each, clock) for name, each in costs.items()}
        print(f"\n{_TITLES[clock]:{width}} {'µs':>8} {'/ peer':>8} {'/ floor':>8}")
        for name, values in rounds.items():
            to_peer, to_floor = median_ratio(values, rounds[peer]), median_ratio(values, rounds[floor])
            print(f"{name:{width}} {statistics.median(values) * 1e6:8.2f} {to_peer:8.3f} {to_floor:8.2f}")
    print()
