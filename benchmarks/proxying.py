"""The gateway's CPU for a model request, beside LiteLLM's proxy. It reads /proc, so it needs Linux."""

import asyncio
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import aiohttp
from aiohttp import web

from benchmarks.databases import SQLITE, query
from benchmarks.measuring import Target, VoidResult, median_ratio, require_all, rotated
from benchmarks.tasks.texts import prose
from tests.support.ports import free_port
from tests.support.servers import bearer

_TOKEN, _ROUNDS, _CHUNKS, _PACE_S = "sk-for-the-benchmark", 5, 100, 0.002
_WORDS = re.findall(r"\S+\s*", prose(2000, "answer"))[:_CHUNKS]
_tasks = itertools.count()


class Load(NamedTuple):
    is_streamed: bool
    at_once: int
    runs: int
    turns: int
    """Requests in each run."""

    def __str__(self) -> str:
        return (
            f"{'paced streams' if self.is_streamed else 'plain replies'}, {self.at_once} at once, {self.turns} in a run"
        )


LOADS = (Load(False, 1, 16, 8), Load(False, 32, 32, 8), Load(True, 1, 2, 8), Load(True, 32, 32, 4))


class Proxy(NamedTuple):
    name: str
    pid: int
    url: str

    async def cpu_s(self) -> float:
        await asyncio.sleep(0.15)  # for what it does in the background
        return time.clock_gettime((~self.pid << 3) | 2)  # Linux's id for that process's CPU clock

    def peak_mb(self) -> float:
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1000


def run(folder: Path) -> list[Target]:
    litellm = Path(sys.prefix.removesuffix("-bench") + "-litellm") / "bin" / "litellm"
    if not litellm.exists():
        raise VoidResult(f"{litellm} is missing. `make bench` installs it.")
    store, upstream = f"{SQLITE}{folder}/gateway.db", f"http://127.0.0.1:{(port := free_port())}/v1"
    model = {
        "model_name": "gpt-4o",
        "litellm_params": {"model": "openai/gpt-4o", "api_base": upstream, "api_key": "none"},
    }
    (folder / "litellm.yaml").write_text(
        json.dumps({"model_list": [model], "general_settings": {"master_key": _TOKEN}})
    )
    commands = {
        "Lasthop": [sys.executable, "-m", "lasthop", "gateway", f"--url={store}", f"--upstream=openai={upstream}"],
        "LiteLLM": [litellm, f"--config={folder}/litellm.yaml", "--host=127.0.0.1", "--telemetry=False"],
        "floor": [sys.executable, "-m", "benchmarks.bare_proxy", upstream],
    }
    with ExitStack() as stack:
        proxies = [stack.enter_context(_started(name, command)) for name, command in commands.items()]
        targets, runs = asyncio.run(_compare(port, *proxies))
    finished = query(store, "SELECT count(*) FROM lasthop_runs WHERE state = 'finished'")[0][0]
    require_all("runs", arrived=finished, sent=runs)
    return targets


@contextmanager
def _started(name: str, command: list) -> Iterator[Proxy]:
    port = free_port()
    quiet = {"LASTHOP_CLIENT_TOKEN": _TOKEN, "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}
    with subprocess.Popen([*command, f"--port={port}"], env=os.environ | quiet, stdout=subprocess.DEVNULL) as process:
        try:
            yield Proxy(name, process.pid, f"http://127.0.0.1:{port}")
        finally:
            process.terminate()


async def _compare(port: int, ours: Proxy, theirs: Proxy, floor: Proxy) -> tuple[list[Target], int]:
    app, targets = web.Application(), []
    app.router.add_post("/v1/chat/completions", _answer)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    # LiteLLM closes a connection after 5 idle seconds, which would race with the next round's request.
    connector = aiohttp.TCPConnector(keepalive_timeout=3)
    async with aiohttp.ClientSession(connector=connector, headers=bearer(_TOKEN), raise_for_status=True) as client:
        for proxy in (ours, theirs, floor):
            await _until_it_answers(client, proxy)
        print(f"CPU for a request; medians of {_ROUNDS} rounds, after one of warm-up")
        for load in LOADS:
            rounds = {ours: [], theirs: [], floor: []}
            for number in range(1 + _ROUNDS):
                for proxy in rotated(list(rounds), number):
                    rounds[proxy].append(await _costs(client, proxy, load))
            costs = {proxy.name: [asking for asking, _ in each[1:]] for proxy, each in rounds.items()}
            costs["Lasthop, with the runs' opening and end"] = [whole for _, whole in rounds[ours][1:]]
            print(f"\n{load}")
            for name, each in costs.items():
                ratio = median_ratio(each, costs[theirs.name])
                print(f"  {name:40} {statistics.median(each) * 1000:6.1f} ms {ratio:6.3f}", flush=True)
            targets.append(
                Target(f"{load}: CPU over LiteLLM's", median_ratio(costs[ours.name], costs[theirs.name]), 1 / 8)
            )
    await runner.cleanup()
    print(f"Peak memory: {ours.name} {ours.peak_mb():.0f} MB, {theirs.name} {theirs.peak_mb():.0f} MB")
    runs = (1 + _ROUNDS) * sum(load.runs for load in LOADS)
    return [*targets, Target("the gateway's peak memory in MB", ours.peak_mb(), 150)], runs


async def _until_it_answers(client: aiohttp.ClientSession, proxy: Proxy) -> None:
    give_up_at = time.monotonic() + 180
    while time.monotonic() < give_up_at:
        with suppress(aiohttp.ClientConnectorError):
            async with client.get(proxy.url, raise_for_status=False):
                return
        await asyncio.sleep(0.2)
    raise VoidResult(f"{proxy.name} has not started.")


async def _costs(client: aiohttp.ClientSession, proxy: Proxy, load: Load) -> tuple[float, float]:
    """For each request: the CPU of the requests alone, and that with their runs' opening and end."""
    places = asyncio.Semaphore(load.at_once)

    async def post(path: str, **options) -> dict:
        async with places, client.post(f"{proxy.url}/v1/runs{path}", **options) as answer:
            return await answer.json()

    async def chat(url: str) -> None:
        async with places:
            await _chat(client, url, load)

    tasks, began = list(itertools.islice(_tasks, load.runs if proxy.name == "Lasthop" else 0)), await proxy.cpu_s()
    runs = await asyncio.gather(*(post("", json={"agent": "chat", "session": task, "task": task}) for task in tasks))
    opened = await proxy.cpu_s()
    await asyncio.gather(*map(chat, [run["base_urls"]["openai"] for run in runs] or [proxy.url] * load.runs))
    asked = await proxy.cpu_s()
    await asyncio.gather(*(post(f"/{run['run_id']}/end", headers=bearer(run["token"])) for run in runs))
    requests = load.runs * load.turns
    return (asked - opened) / requests, (await proxy.cpu_s() - began) / requests


async def _chat(client: aiohttp.ClientSession, url: str, load: Load) -> None:
    """The first question has 4 kB, and each request holds the whole history."""
    messages, task = [], next(_tasks)
    for turn in range(load.turns):
        messages.append({"role": "user", "content": prose(200 if turn else 4000, (task, turn))})
        body = {"model": "gpt-4o", "messages": messages, "stream": load.is_streamed}
        async with client.post(f"{url}/chat/completions", json=body) as answer:
            if (b"[DONE]" if load.is_streamed else b'"stop"') not in await answer.read():
                raise VoidResult("A reply has not arrived whole.")
        messages.append({"role": "assistant", "content": "".join(_WORDS)})


async def _answer(request: web.Request) -> web.StreamResponse:
    head = {"id": f"chatcmpl-{next(_tasks)}", "created": 1, "model": "gpt-4o-2024-08-06"}
    asked = len(await request.read()) // 4  # a count that did not grow would look like a cut prompt
    usage = {"prompt_tokens": asked, "completion_tokens": _CHUNKS, "total_tokens": asked + _CHUNKS}
    if not (await request.json()).get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", "content": "".join(_WORDS)}, "finish_reason": "stop"}
        return web.json_response(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    choices = [{"index": 0, "delta": {"content": word}, "finish_reason": None} for word in _WORDS]
    for choice in (*choices, {"index": 0, "delta": {}, "finish_reason": "stop"}):
        chunk = head | {"object": "chat.completion.chunk", "choices": [choice]}
        await response.write(
            f"data: {json.dumps(chunk | ({'usage': usage} if choice['finish_reason'] else {}))}\n\n".encode()
        )
        await asyncio.sleep(_PACE_S)
    await response.write(b"data: [DONE]\n\n")
    return response
