"""Streams one answer to the page, has it repaired if the validator objects, saves it, and hands over its receipt."""

import json
from collections.abc import AsyncIterator

import books
from agent import BillingAgent

import lasthop

MAX_DRAFTS = 2


async def events(agent: BillingAgent, history: list[dict], message_id: str) -> AsyncIterator[str]:
    block = lasthop.current_run().block("answer")
    for _ in range(MAX_DRAFTS):
        draft = ""
        async for piece in agent.answer(history):
            draft += piece
            yield json.dumps({"answer": draft}) + "\n"
        revision = block.propose(draft).previewed()
        if feedback := objection_to(draft):
            revision.reject("total_missing", feedback=feedback)
            history.append({"role": "user", "content": feedback})
            continue
        books.sql("UPDATE messages SET answer = ? WHERE id = ?", draft, message_id)
        (saved,) = books.sql("SELECT answer FROM messages WHERE id = ?", message_id)
        receipt = revision.validated().committed(readback=saved["answer"]).emitted()
        yield json.dumps({"answer": draft, "receipt": receipt}) + "\n"
        return


def objection_to(draft: str) -> str | None:
    return "Say that again, and add the total." if "drafted" in draft and "total" not in draft.lower() else None
