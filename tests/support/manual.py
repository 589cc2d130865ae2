"""The application that the manual's examples take for granted. Import it in a process of its own."""

import json
import os
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import agents
import httpx as httpx
import openai
import pytest
from fastapi import FastAPI

import lasthop
from lasthop.testing import HttpError, ScriptedProvider
from tests.support.processes import cli
from tests.support.traces import billing_trace, conversation, request_of

function_tool = agents.function_tool
chat_id, message_id, prompt, text, model = "chat-1", "message-1", "Bill Acme.", "Billed.", "gpt-4.1-mini"
messages, tools, history = [{"role": "user", "content": prompt}], [], []
app, client, url = FastAPI(), openai.OpenAI(max_retries=0), os.environ["OPENAI_BASE_URL"]
clear_history = save = sync_vendors = lambda *given: None


class Erp:
    def __init__(self):
        self.bills = []

    def create_bill(self, vendor, amount, reference=None):
        self.bills.append((vendor, amount))
        return {"bill": len(self.bills)}


erp = Erp()


class Agent:
    def run_sync(self, prompt):
        answered = [{"role": "tool", "tool_call_id": "1", "content": "ok"}]
        return client.chat.completions.create(model=model, messages=conversation()[:2] + answered)


agent = Agent()


def recorded():
    with lasthop.run("billing") as run:
        agent.run_sync(prompt)
    return run.id


@contextmanager
def inside(page, names):
    """Some pages speak of the run that is open, and the others of one that has ended."""
    names["run_id"] = recorded()
    is_open = page in ("agents", "blocks", "limits")
    with lasthop.run("billing", session="eu-west") if is_open else nullcontext() as run:
        names.update(run=run, request=SimpleNamespace(headers=run and run.trace_headers()))
        yield
    if tests := [name for name in names if name.startswith("test_")]:
        _record_a_rate_limit("incident.json")
        Path("test_page.py").write_text(f"from __main__ import {', '.join(tests)}")
        assert pytest.main(["-q", "test_page.py"]) == 0


def _record_a_rate_limit(path):
    with ScriptedProvider([HttpError.rate_limited()]) as provider:
        client.base_url = provider.base_url
        with suppress(openai.RateLimitError), lasthop.run("billing") as run:
            agent.run_sync(prompt)
    lasthop.flush()
    cli("replay", run.id, "--export", path)


def prepare_files():
    """Those that the manual's commands name. Gives the id of a run of `agent.py`."""
    for folder in ("traces", "tests"):
        Path(folder).mkdir()
    Path("traces/a.json").write_text(json.dumps(request_of(billing_trace().spans)))
    Path("chats.jsonl.gz").write_text(json.dumps(conversation()))
    Path("rules.toml").write_text("at_most = { refund = 1 }")
    ask = f"openai.OpenAI().chat.completions.create(model='m', messages={conversation()[:3]})"
    Path("agent.py").write_text(f"import openai\n{ask}")
    with lasthop.run("billing") as run:
        eval(ask)
    return run.id
