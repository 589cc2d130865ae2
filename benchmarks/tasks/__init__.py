"""What a whole agent task costs: three streamed turns and two writes, beside the bare agent and three peers."""

from pathlib import Path

from benchmarks.measuring import Target


def run(folder: Path) -> list[Target]:
    from benchmarks.tasks import comparing  # not in the contenders' processes

    return comparing.run(folder)
