"""`lasthop.tool` and the ledger."""

import asyncio
import functools
import gc
import inspect
from contextlib import closing, suppress

import pytest

import lasthop
from tests.support.billing import Billing


def test_the_intent_is_in_the_store_before_the_write_runs(store):
    @lasthop.tool(effect="write")
    def create_bill():
        return store.sql("SELECT effect.status, run.agent FROM lasthop_effects effect, lasthop_runs run")

    with lasthop.run("billing"):
        assert create_bill() == [("in_flight", "billing")]
        assert store.sql("SELECT status FROM lasthop_effects") == [("done",)]


def test_results_are_ok_empty_or_failed_and_pass_through_untouched(store):
    @lasthop.tool(effect="read")
    def echo(value):
        if isinstance(value, Exception):
            raise value
        return value

    rows, error = iter([1, 2]), KeyError("x")
    with lasthop.run("app") as run:
        assert (echo(rows), echo([]), echo(0)) == (rows, [], 0)
        with pytest.raises(KeyError) as raised:
            echo(error)
    assert (list(rows), raised.value) == ([1, 2], error)
    verdict = lasthop.why(run.id)
    assert [call.status for call in verdict.tool_calls] == ["ok", "empty", "ok", "failed"]
    assert (verdict.side_effects, verdict.retry_safety) == ([], "safe")


def test_side_effects_are_the_whole_tasks(store):
    with lasthop.run("billing", session="s", task="t"), lasthop.run("helper"):
        Billing().create_bill()
    with lasthop.run("billing", session="s", task="t") as retry:
        pass
    with lasthop.run("billing", session="s", task="another") as other:
        pass
    assert ([effect.tool for effect in lasthop.why(retry.id).side_effects], lasthop.why(other.id).side_effects) == (
        ["create_bill"],
        [],
    )


def test_arguments_that_do_not_fit_leave_no_doubt(store):
    with suppress(TypeError), lasthop.run("billing") as run:
        Billing().create_bill(colour="red")
    assert lasthop.why(run.id).side_effects == []


def test_an_async_write_behind_a_sync_decorator_is_done_only_when_it_has_run(store):
    async def fail():
        raise OSError

    write = lasthop.tool(effect="write")(functools.wraps(fail)(lambda: fail()))
    with suppress(OSError), lasthop.run("billing") as run:
        asyncio.run(write())
    assert [effect.status for effect in lasthop.why(run.id).side_effects] == ["in_doubt"]


def test_cancelling_a_write_leaves_doubt_only_if_it_had_begun(store):
    has_begun = asyncio.Event()

    @lasthop.tool(effect="write")
    async def create_bill(vendor):
        has_begun.set()
        await asyncio.sleep(3600)

    async def cancel(task):
        task.cancel()
        await asyncio.wait([task])

    async def main():
        await lasthop.aflush()
        async with lasthop.run("billing") as run:
            with closing(store.lock_out_writers()):
                waiting_for_the_ledger = asyncio.create_task(create_bill("Acme"))
                await asyncio.sleep(0.1)
                await cancel(waiting_for_the_ledger)
            while [effect.status for effect in (await lasthop.awhy(run.id)).side_effects] != ["refused"]:
                assert not has_begun.is_set()
            running = asyncio.create_task(create_bill("Birch"))
            await has_begun.wait()
            await cancel(running)
        return run

    assert [effect.status for effect in lasthop.why(asyncio.run(main()).id).side_effects] == ["refused", "in_doubt"]


def test_a_write_outside_any_run_runs_with_a_warning(caplog):
    assert Billing().create_bill() == {"bill": 1}
    assert "create_bill was called outside any run" in caplog.text


def test_the_wrapper_keeps_the_functions_face():
    billing = Billing()
    assert inspect.signature(billing.create_bill) == inspect.signature(billing.undeclared)
    assert inspect.iscoroutinefunction(billing.acreate_bill)
    assert not inspect.iscoroutinefunction(billing.create_bill)


def test_misuse_is_named_when_the_tool_is_declared():
    from langchain_core.tools import tool

    def create_bill(vendor: str):
        """Create a bill."""

    def rows():
        yield 1

    for misuse, problem in [
        (lambda: lasthop.tool(create_bill), 'effect="read"'),
        (lambda: lasthop.tool(effect="delete"), '"read" or "write"'),
        (lambda: lasthop.tool(effect="write", summary="Bill {vendr}")(create_bill), "it takes: vendor"),
        (lambda: lasthop.tool(effect="write")(tool(create_bill)), "under the framework's own decorator"),
        (lambda: lasthop.tool(effect="read")(rows), "generator"),
    ]:
        with pytest.raises((TypeError, ValueError), match=problem):
            misuse()


def test_a_read_keeps_what_it_was_given_and_gave_though_the_caller_changes_them():
    @lasthop.tool(effect="read")
    def find(names: list, /, limit=2, *, kind="a") -> dict:
        return {"found": [*names]}

    with lasthop.run("search") as run:
        for _ in range(3):
            names = ["Acme"]
            find(names, kind="a")["found"].append(object())
            names.clear()
            with pytest.raises(TypeError):
                find(names, 1, limit=2)
    verdict = lasthop.why(run.id)
    assert ([finding.code for finding in verdict.findings], verdict.tape) == (["tool_loop"], "complete")
    with lasthop.replay(run.id):
        assert [find(["Acme"], 2) for _ in range(3)] == [{"found": ["Acme"]}] * 3


@pytest.mark.parametrize("flag", ["isError", "is_error"])
def test_a_write_that_flags_an_error_has_failed_also_after_one_that_did_not(flag):
    @lasthop.tool(effect="write")
    def create_bill(vendor: str) -> dict:
        text = "Drafted." if vendor == "Acme" else "No such vendor."
        return {"content": [{"type": "text", "text": text}], flag: vendor != "Acme"}

    with lasthop.run("billing", task="bills") as run:
        create_bill("Acme")
        create_bill("Birch")
    assert [effect.status for effect in lasthop.why(run.id).side_effects] == ["done", "failed"]


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_a_read_whose_coroutine_is_dropped_is_no_longer_under_way():
    """Or a write that has to halt would first wait for it."""

    @lasthop.tool(effect="read")
    def find():
        return asyncio.sleep(0)

    with lasthop.run("search") as run:
        pending = find()
        assert run._live.attempt.gate.busy
        pending.close()
        del pending
        gc.collect()
        assert not run._live.attempt.gate.busy
