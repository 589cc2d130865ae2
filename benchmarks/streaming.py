"""The CPU that Lasthop adds to a streamed call through the openai SDK.

A round is one run with 20 calls. Opening and closing it is in the figures.
"""

import json
import multiprocessing
import statistics
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path

from openai import OpenAI

import lasthop
from benchmarks.measuring import Target, VoidResult, interleave, median_ratio, require_all
from benchmarks.stores import flush_facts
from lasthop.testing import RawResponse, ScriptedProvider

CHUNKS, CALLS = 100, 20
ROUNDS, WARM_UP = 21, 3
SYSTEM = {"role": "system", "content": "You draft bills. " * 30}


def run(folder: Path) -> list[Target]:
    lasthop.init(f"sqlite:///{folder}/lasthop.db")
    with provider_process() as url, OpenAI(base_url=url, api_key="none") as client:
        plain, recorded = Calls("outside a run (peer)", client), RecordedCalls("in a run", client)
        costs = interleave([recorded, plain], operations=CALLS, rounds=ROUNDS, warm_up=WARM_UP)
    verdicts = [lasthop.why(run.id) for run in recorded.runs]
    whole = sum(turn.output_tokens == CHUNKS for each in verdicts if each.tape == "complete" for turn in each.turns)
    lasthop.init(mode="off")
    require_all("calls with their usage and tape", arrived=whole, sent=(WARM_UP + ROUNDS) * CALLS)
    print(f"openai {version('openai')}, {CHUNKS} chunks. Medians of {ROUNDS} rounds.")
    for name, cost in costs.items():
        print(f"{name:22} {statistics.median(cost.caller) * 1000:.2f} ms of the caller's CPU")
    ratio = median_ratio(costs[recorded.name].caller, costs[plain.name].caller)
    print(f"The ratio is {ratio:.2f}.")
    return []


class Calls:
    def __init__(self, name: str, client: OpenAI) -> None:
        self.name, self._client = name, client

    def around(self) -> AbstractContextManager:
        return nullcontext()

    def work(self) -> None:
        with self.around():
            for call in range(CALLS):
                messages = [SYSTEM, {"role": "user", "content": f"Draft bill {call} for Acme."}]
                stream = self._client.chat.completions.create(model="gpt-4o-mini", messages=messages, stream=True)
                if sum(1 for _ in stream) != CHUNKS:
                    raise VoidResult("A stream did not have all its chunks.")

    def flush(self) -> None:
        flush_facts()


class RecordedCalls(Calls):
    def __init__(self, name: str, client: OpenAI) -> None:
        super().__init__(name, client)
        self.runs: list[lasthop.Run] = []

    def around(self) -> AbstractContextManager:
        self.runs.append(lasthop.run("chat", session="chat-1"))
        return self.runs[-1]


@contextmanager
def provider_process() -> Iterator[str]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_provide, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.terminate()
        process.join()


def _provide(link: Connection) -> None:
    def event(delta, reason=None, **more):
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o-mini-2024-07-18"}
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
        return f"data: {json.dumps({**head, 'system_fingerprint': 'fp_1', 'choices': [choice], **more})}\n\n".encode()

    last = event({}, "stop", usage={"prompt_tokens": 130, "completion_tokens": CHUNKS, "total_tokens": 130 + CHUNKS})
    words = (event({"content": f" word{number}"}, obfuscation=f"{number**3:x}") for number in range(CHUNKS - 1))
    events = [*words, last, b"data: [DONE]\n\n"]
    with ScriptedProvider([RawResponse(events, headers={"content-type": "text/event-stream"})]) as provider:
        link.send(provider.base_url)
        link.recv()
