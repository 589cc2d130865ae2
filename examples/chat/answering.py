"""Streams one answer to the page, has it repaired if the validator objects, saves it, and hands over its receipt."""

import asyncio
import json
from collections.abc import AsyncIterator

import books
from agent import BillingAgent

import lasthop

MAX_DRAFTS = 2
MAX_TOKENS = 30_000


async def events(agent: BillingAgent, history: list[dict], message_id: str) -> AsyncIterator[str]:
    run = lasthop.current_run()
    block = run.block("answer")
    history = await run.afit(history, MAX_TOKENS)  # it also tells the model what a stopped request had done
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
        if receipt := await asyncio.to_thread(save, revision.validated(), draft, message_id):
            yield json.dumps({"answer": draft, "receipt": receipt}) + "\n"
        return


def save(revision: lasthop.Revision, answer: str, message_id: str) -> str | None:
    """The receipt is saved too, so that any page which loads the answer can acknowledge it."""
    books.sql("UPDATE messages SET answer = ? WHERE id = ?", answer, message_id)
    (saved,) = books.sql("SELECT answer FROM messages WHERE id = ?", message_id)
    if not revision.committed(readback=saved["answer"]).is_saved:
        return None
    receipt = revision.emitted()
    books.sql("INSERT OR REPLACE INTO receipts SELECT id, chat, ? FROM messages WHERE id = ?", receipt, message_id)
    return receipt


def objection_to(draft: str) -> str | None:
    return "Say that again, and add the total." if "drafted" in draft and "total" not in draft.lower() else None
