"""The manual's pages on Celery, Temporal and Django, and gevent's greenlets."""

import asyncio
import importlib
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import pytest

import lasthop
from lasthop.testing import Reply
from tests.stacks.hosted import bills, example
from tests.support.billing import RATE_LIMITED, asks_for, bill, model
from tests.support.ports import free_port
from tests.support.processes import IMPORTABLE, LASTHOP, Processes, cli, cli_json, eventually, python
from tests.support.skipping import skip_or_fail_in_ci

LIMITED_ONCE = [asks_for(bill()), RATE_LIMITED, Reply("Billed.")]
IN_DOUBT = [asks_for(bill("Slow"))]


@pytest.fixture
def processes():
    started = Processes()
    yield started
    started.close()


@pytest.fixture
def page(monkeypatch, provider, tmp_path):
    monkeypatch.setenv("PROVIDER", provider.base_url)
    monkeypatch.syspath_prepend(tmp_path)

    def load(name, settings=""):
        Path(f"on_{name}.py").write_text(example(name) + settings)
        return importlib.import_module(f"on_{name}")

    return load


def attempts_in(chat):
    return [run["cause"] for run in reversed(cli_json("runs", "--session", chat))]


def test_celery_retries_a_429_without_a_second_bill_and_a_final_halt_only_after_the_decision(page, provider, processes):
    for folder in ("queue", "results"):
        Path(folder).mkdir()
    folders = {"data_folder_in": "queue", "data_folder_out": "queue", "polling_interval": 0.05}
    settings = {
        "broker_url": "filesystem://",
        "broker_transport_options": folders,
        "result_backend": f"file://{Path.cwd()}/results",
    }
    tasks = page("celery", f"app.conf.update({settings})")
    # The pool's child ends with its parent.
    processes.start([sys.executable, "-m", "celery", "--quiet", "-A", "on_celery", "worker", "--concurrency=1"])
    provider.play(LIMITED_ONCE)
    assert (tasks.answer.delay("Bill.", uuid4().hex).get(60, interval=0.05), bills()) == ("Billed.", ["Acme"])
    provider.play(IN_DOUBT)
    chat = uuid4().hex
    with pytest.raises(lasthop.FinalHalt) as halted:
        tasks.answer.delay("Bill.", chat).get(60, interval=0.05)
    assert (halted.value.cause, bills()) == ("effect_in_doubt", ["Acme", "Slow"])
    eventually(lambda: attempts_in(chat) == ["tool_failed", "effect_in_doubt"])

    processes.start([LASTHOP, "serve", "--port", "0", "--load", "on_celery"])
    provider.play(model([bill("Slow")]))
    (doubt,) = cli_json("effects", "--session", chat, "--status", "in_doubt")
    cli("effects", "resolve", doubt["id"], "--happened", "--result", '"bill-42"')
    eventually(lambda: tasks.answer.AsyncResult(doubt["task"]).successful())
    assert bills() == ["Acme", "Slow"]


@pytest.fixture
def temporal_address(processes):
    if (program := shutil.which("temporal")) is None:
        skip_or_fail_in_ci("Temporal's command is not installed")
    port = free_port()
    processes.start(
        [program, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}", "--log-level=never"]
    )

    def is_up():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    eventually(is_up)
    return f"127.0.0.1:{port}"


WORKFLOW = """
from datetime import timedelta
from temporalio import common, workflow

@workflow.defn(sandboxed=False)
class Chat:
    @workflow.run
    async def run(self, chat_id: str) -> str:
        options = {"start_to_close_timeout": timedelta(minutes=1)}
        retries = common.RetryPolicy(timedelta(seconds=0.1), maximum_attempts=6)
        return await workflow.execute_activity(answer, args=["Bill.", chat_id], retry_policy=retries, **options)
"""


def test_temporal_does_the_same(page, provider, temporal_address):
    from temporalio.client import Client, WorkflowFailureError
    from temporalio.worker import Worker

    example, chat = page("temporal", WORKFLOW), uuid4().hex

    async def main(threads):
        client = await Client.connect(temporal_address)
        parts = {"workflows": [example.Chat], "activities": [example.answer], "activity_executor": threads}
        async with Worker(client, task_queue="chats", max_concurrent_activities=1, **parts):
            provider.play(LIMITED_ONCE)
            assert await client.execute_workflow(example.Chat.run, uuid4().hex, id="1", task_queue="chats") == "Billed."
            provider.play(IN_DOUBT)
            with pytest.raises(WorkflowFailureError) as failed:
                await client.execute_workflow(example.Chat.run, chat, id="2", task_queue="chats")
            return failed.value.cause.cause

    with ThreadPoolExecutor(1) as threads:
        halt = asyncio.run(main(threads))
    assert (halt.type, halt.non_retryable, halt.details[0]["cause"]) == ("Halt", True, "effect_in_doubt")
    assert (bills(), lasthop.flush(), attempts_in(chat)) == (["Acme", "Slow"], True, ["tool_failed", "effect_in_doubt"])


def test_django_tells_the_user_what_was_done_and_the_retry_bills_once(page, provider):
    import django
    from django.conf import settings
    from django.test import Client

    settings.configure(ROOT_URLCONF="on_django", ALLOWED_HOSTS=["testserver"], SECRET_KEY="none")
    django.setup()
    page("django")
    provider.play(LIMITED_ONCE)
    url = f"/chats/{uuid4().hex}/messages/1"
    first, second = (Client().post(url, {"prompt": "Bill."}) for _ in range(2))
    assert (first.status_code, first.json()) == (
        503,
        {"title": "Stopped: rate limited", "done": ["Draft bill for Acme"]},
    )
    assert (second.json(), bills()) == ({"text": "Billed."}, ["Acme"])


GREENLETS = """
import contextlib, contextvars, gevent, gevent.pool, lasthop, sys
own, sent = contextvars.ContextVar("own", default=None), []

@lasthop.tool(effect="write")
def send(to):
    gevent.sleep(0.01)
    sent.append((to, own.get()))

def chat(name):
    for _ in range(2):
        own.set("the parent's")
        with contextlib.suppress(KeyError), lasthop.run("mail", task=name + sys.argv[1]) as run:
            gevent.spawn(send, "a").get()
            gevent.pool.Pool(2).map(send, "bc")
            gevent.get_hub().threadpool.apply(send, ["d"])
            raise KeyError
    return lasthop.why(run.id).retry_safety

print([each.get() for each in [gevent.spawn(chat, name) for name in "xy"]], sorted(sent))
"""


@pytest.mark.parametrize("patches", ["", "from gevent import monkey; monkey.patch_all()\n"], ids=["plain", "patched"])
def test_a_run_follows_its_greenlets_and_no_others(patches):
    sent = [(to, None) for to in "aabbccdd"]
    assert python(patches + IMPORTABLE + GREENLETS, uuid4().hex).stdout == f"{['resumes'] * 2} {sent}\n"


WATCHES_THE_STORE = """
from gevent import monkey; monkey.patch_all()
import sqlite3, threading
real_threads, plain_connect = set(), sqlite3.connect

def connect(*args, **kwargs):
    connection = plain_connect(*args, **kwargs)
    connection.set_trace_callback(lambda statement: real_threads.add(threading.get_native_id()))
    return connection

sqlite3.connect = connect
"""


def test_gevents_pool_leaves_the_store_to_its_hub():
    """A patched lock can miss a release in another real thread, and a write would halt on a healthy store."""
    script = WATCHES_THE_STORE + IMPORTABLE + GREENLETS + "print(real_threads == {threading.get_native_id()})"
    assert python(script, uuid4().hex).stdout.splitlines()[-1] == "True"
