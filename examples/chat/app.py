"""A streaming chat with a billing agent, Stop and Retry. Start it with: python examples/chat/app.py"""

import argparse
import logging
import os
import secrets
from collections.abc import AsyncIterator
from pathlib import Path

import answering
import books
import openai
import pretend_model
import uvicorn
from agent import BillingAgent
from fastapi import FastAPI, HTTPException
from fastapi.responses import FileResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

import lasthop
import lasthop.web
from lasthop.testing import ScriptedProvider

ADMIN_TOKEN = os.environ.get("LASTHOP_ADMIN_TOKEN") or secrets.token_urlsafe()
PAGE = Path(__file__).with_name("page")
TAGS = {"workspace": "example", "project": "billing", "node": "chat-1"}
NO_ANSWER = "[This request has no answer. It was stopped, or is still under way.]"

lasthop.init(admin_token=ADMIN_TOKEN, slow_after=5, shown_tags=["workspace", "project", "node"])
app = FastAPI()
app.mount("/lasthop", lasthop.web.create_app())
app.mount("/page", StaticFiles(directory=PAGE))


class Question(BaseModel):
    text: str = ""
    trouble: str = "none"


@app.get("/")
def page() -> FileResponse:
    return FileResponse(PAGE / "index.html")


@app.get("/chats/{chat}")
def show(chat: str) -> dict:
    return {
        # These first, so that none is newer than the answer that it stands for.
        "receipts": books.sql("SELECT id, receipt FROM receipts WHERE chat = ? ORDER BY rowid DESC LIMIT 3", chat),
        "messages": books.sql("SELECT * FROM messages WHERE chat = ? ORDER BY rowid", chat),
        "bills": books.sql("SELECT * FROM bills WHERE chat = ?", chat),
        # A real application first checks that this chat is the caller's.
        "token": lasthop.session(chat).viewer_token(operator=True),
    }


@app.post("/chats/{chat}/messages/{message_id}")
def ask(chat: str, message_id: str, question: Question) -> StreamingResponse:
    """A retry posts the same message's id again. That id is the task, so no bill is drafted twice."""
    if question.text:
        books.sql("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, NULL)", message_id, chat, question.text)
    history = history_up_to(chat, message_id)
    agent = BillingAgent(app.state.client, app.state.model, chat, question.trouble)
    events = answering.events(agent, history, message_id)
    recorded = lasthop.stream(events, "billing", session=chat, task=message_id, carry_over=3600, tags=TAGS)
    return StreamingResponse(ending_quietly(recorded), media_type="application/x-ndjson")


@app.post("/chats/{chat}/stop")
def stop(chat: str) -> None:
    lasthop.session(chat).cancel()


def history_up_to(chat: str, message_id: str) -> list[dict]:
    """With the requests that failed, or "try again" would mean nothing to the model."""
    history = []
    for message in books.sql("SELECT * FROM messages WHERE chat = ? ORDER BY rowid", chat):
        asked = {"role": "user", "content": message["question"]}
        if message["id"] == message_id:
            return [*history, asked]
        history += [asked, {"role": "assistant", "content": message["answer"] or NO_ANSWER}]
    raise HTTPException(404, "There is no such message.")


async def ending_quietly(pieces: AsyncIterator[str]) -> AsyncIterator[str]:
    """The notice tells the user of a failure, so none is written into the chat."""
    try:
        async for piece in pieces:
            yield piece
    except Exception as error:
        lasthop.capture(error)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument(
        "--model", help="A real model, at OPENAI_BASE_URL with OPENAI_API_KEY. By default a scripted one."
    )
    options = parser.parse_args()
    books.create()
    logging.basicConfig(handlers=[logging.StreamHandler(), lasthop.web.ErrorHandler()])
    with ScriptedProvider(pretend_model.answer) as pretend:
        app.state.model = options.model or "gpt-4.1-mini"
        app.state.client = openai.AsyncOpenAI(
            **({} if options.model else {"base_url": pretend.base_url, "api_key": "none"})
        )
        print(f"Chat:    http://127.0.0.1:{options.port}/")
        print(f"Console: http://127.0.0.1:{options.port}/lasthop/sign-in?token={ADMIN_TOKEN}", flush=True)
        uvicorn.run(
            lasthop.web.ErrorMiddleware(app), port=options.port, log_level="warning", timeout_graceful_shutdown=1
        )
