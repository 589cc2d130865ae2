"""A contender's own process, since each patches the SDK or starts threads. It runs the rounds that it is told to."""

import asyncio
import gc
import json
import subprocess
import sys
import threading
import time
from typing import NamedTuple

from benchmarks.measuring import VoidResult
from benchmarks.tasks import agent
from benchmarks.tasks.provider import ANSWER
from benchmarks.tasks.texts import prose


class Load(NamedTuple):
    """Tasks that all start at once, and the size of their texts."""

    tasks: int
    prompt_bytes: int
    result_bytes: int

    def __str__(self) -> str:
        tasks = f"{self.tasks:,} tasks at once" if self.tasks > 1 else "A task"
        return f"{tasks}, with a {self.prompt_bytes // 1000:,} kB prompt"


class Round(NamedTuple):
    process_s: float
    """CPU for each task, until all is flushed."""
    loop_s: float
    """CPU of the event loop's thread for each task."""
    most_threads: int
    failures: list[str]


class Contender:
    def __init__(self, name: str, addresses: agent.Addresses) -> None:
        command = [sys.executable, "-m", __name__, name, *addresses]
        self.tasks_done = 0
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, load: Load) -> Round:
        print(json.dumps(load), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise VoidResult("A contender's process has ended.")
        result = Round(*json.loads(answer))
        self.tasks_done += load.tasks - len(result.failures)
        return result

    def close(self) -> None:
        self._process.terminate()
        self._process.communicate()


async def one_round(under_test: agent.Agent, load: Load, number: int) -> Round:
    prompts = {f"{number}-{task}-{load.tasks}": prose(load.prompt_bytes, (number, task)) for task in range(load.tasks)}
    for name in (f"{task} {amount}" for task in prompts for amount in (100, 101)):
        agent.receipts[name] = prose(load.result_bytes, name)
    gc.collect()
    process_start, loop_start, most_threads = time.process_time(), time.thread_time(), 0
    answers = asyncio.gather(*map(under_test.do_task, prompts, prompts.values()), return_exceptions=True)
    while not answers.done():
        most_threads = max(most_threads, threading.active_count())
        await asyncio.wait([answers], timeout=0.05)
    loop_s = time.thread_time() - loop_start
    under_test.flush()
    process_s = time.process_time() - process_start
    failures = [repr(answer) for answer in answers.result() if answer != "".join(ANSWER)]
    return Round(process_s / load.tasks, loop_s / load.tasks, most_threads, failures)


async def main(name: str, *addresses: str) -> None:
    under_test = agent.AGENTS[name](agent.Addresses(*addresses))
    for number, line in enumerate(sys.stdin):
        print(json.dumps(await one_round(under_test, Load(*json.loads(line)), number)), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
