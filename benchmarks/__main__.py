"""Runs the named benchmarks, or all. The exit status is 1 if a target is missed or a result is void."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import VoidResult
from benchmarks.reporting import describe_machine

BENCHMARKS = (
    *("tasks", "writing", "redacting", "polling", "proxying"),
    *("starting", "ingesting", "growing", "scaling", "sizing", "waking"),
)
"""Modules of this package. Each has `run(folder)`, which prints its figures and returns its targets."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"one of: {', '.join(BENCHMARKS)}")
    names = parser.parse_args().names or BENCHMARKS
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is named {unknown[0]!r}; choose from: {', '.join(BENCHMARKS)}")
    forget_the_users_settings()
    print(describe_machine())
    passed = [passes(name) for name in names]
    return 0 if all(passed) else 1


def forget_the_users_settings() -> None:
    """They could change what is measured, or send it to a real store or collector."""
    for name in list(os.environ):
        if name.upper().startswith(
            ("LASTHOP_", "OTEL_", "LANGFUSE_", "LOGFIRE_", "DBOS_", "PG")
        ) or name.upper().endswith("_PROXY"):
            del os.environ[name]


def passes(name: str) -> bool:
    benchmark = importlib.import_module(f"benchmarks.{name}")
    print(f"\n{name}: {benchmark.__doc__.splitlines()[0]}", flush=True)
    with tempfile.TemporaryDirectory(prefix="lasthop-bench-") as folder:
        try:
            targets = benchmark.run(Path(folder))
        except VoidResult as error:
            print(f"VOID: {error}")
            return False
    for target in targets:
        print(target)
    return all(target.is_met for target in targets)


if __name__ == "__main__":
    sys.exit(main())
