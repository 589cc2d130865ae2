"""A model that streams two calls of a write tool and then an answer. It runs in a process of its own."""

import asyncio
import itertools
import json
import multiprocessing
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from benchmarks.tasks.texts import prose

ANSWER = re.findall(r"\S+\s*", prose(400, "answer"))
_IDLE_S = 10
"""Longer than the SDK keeps a connection. Else those of contenders that wait their turn would use up all files."""
_reply_numbers = itertools.count()


@contextmanager
def provider_process() -> Iterator[str]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_provide, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        yield f"http://127.0.0.1:{ours.recv()}/v1"
    finally:
        process.terminate()
        process.join()


def _provide(link: Connection) -> None:
    async def serve() -> None:
        server = await asyncio.start_server(_answer, "127.0.0.1", 0, backlog=4096)
        link.send(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    asyncio.run(serve())


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    head = b""
    with suppress(ConnectionError, TimeoutError, asyncio.IncompleteReadError):
        while True:
            async with asyncio.timeout(_IDLE_S if head else None):
                head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
            for event in _events(turn=body.count(b'"tool_call_id"'), prompt_tokens=len(body) // 4):
                writer.write(b"%x\r\n%b\r\n" % (len(event), event))
            writer.write(b"0\r\n\r\n")
    writer.close()


def _events(turn: int, prompt_tokens: int) -> Iterator[bytes]:
    number = next(_reply_numbers)
    head = {"id": f"chatcmpl-{number}", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o-2024-08-06"}
    if turn < 2:
        arguments = json.dumps({"vendor": f"Vendor {number}", "amount": 100 + turn})
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": {"name": "create_bill"}}
        pieces = ({"index": 0, "function": {"arguments": piece}} for piece in re.findall(".{1,4}", arguments))
        deltas = [{"role": "assistant", "tool_calls": [call]}, *({"tool_calls": [piece]} for piece in pieces)]
    else:
        deltas = [{"role": "assistant", "content": ""}, *({"content": word} for word in ANSWER)]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "tool_calls" if turn < 2 else "stop"})
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": len(deltas)}
    usage["total_tokens"] = sum(usage.values())
    for fields in (*({"choices": [choice]} for choice in choices), {"choices": [], "usage": usage}):
        yield f"data: {json.dumps(head | fields)}\n\n".encode()
    yield b"data: [DONE]\n\n"
