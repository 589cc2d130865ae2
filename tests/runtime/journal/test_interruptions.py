"""Ctrl-C, or a fork by another thread, at an awkward moment inside Lasthop."""

import itertools
import sys
import threading
import time
from contextlib import suppress

import pytest

import lasthop
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._store.db.slots import Slots
from tests.support.processes import python


def interrupt_at(step):
    """Python raises a signal's exception where a function starts, or any built-in but `__enter__` has returned."""
    steps = itertools.count()

    def profile(frame, event, argument):
        # Python drops what is raised while it closes an unfinished generator expression.
        is_in_the_store = "/lasthop/_store/" in frame.f_code.co_filename and frame.f_code.co_name != "<genexpr>"
        is_open_to_signals = event == "call" or (event == "c_return" and argument.__name__ != "__enter__")
        if is_open_to_signals and is_in_the_store and next(steps) == step:
            raise KeyboardInterrupt

    sys.setprofile(profile)


def test_the_store_takes_the_next_write_wherever_ctrl_c_has_met_one(store, monkeypatch):
    monkeypatch.setattr(fork_barrier, "_inside", {})
    monkeypatch.setattr("lasthop._store.db.postgresql._MAX_CONNECTIONS", 2)
    written, returned = [], []
    write = lasthop.tool(effect="write", name="write")(lambda what: written.append(what))

    def write_in_a_run(what):
        with lasthop.run("billing"):
            write(what)
        returned.append(what)

    for step in itertools.count():
        with suppress(KeyboardInterrupt), lasthop.run("billing"):
            write(f"before {step}")
            try:
                interrupt_at(step)
                write(f"interrupted {step}")
            finally:
                sys.setprofile(None)
            break
        # A daemon, so that a deadlock fails the test and does not hang the suite.
        other_thread = threading.Thread(target=write_in_a_run, args=[f"after {step}"], daemon=True)
        other_thread.start()
        other_thread.join(60)
        assert f"after {step}" in written
        assert f"after {step}" in returned
        assert not other_thread.is_alive()
    assert step > 50
    assert len(set(written)) == len(written)


def test_slots_admit_so_many_at_once_in_the_order_of_arrival():
    slots, tickets = Slots(2), [threading.Lock() for _ in range(4)]
    assert [slots.wait(ticket, time.monotonic()) for ticket in tickets] == [True, True, False, False]
    slots.leave(tickets[1], None)
    slots.call_next()
    assert [slots.wait(ticket, time.monotonic()) for ticket in tickets[2:]] == [True, False]


@pytest.mark.starts_processes
@pytest.mark.parametrize(
    ("first_use", "module"),
    [
        ("with lasthop.run('search'): find(1)", "pydantic"),
        ("with lasthop.run('search'): pass", "lasthop._runtime.adapters.httpx"),
        ("lasthop.capture(ValueError())", "lasthop._runtime.errors.writer"),
    ],
)
def test_a_fork_during_a_first_use_does_not_hang_the_child(first_use, module):
    source = f"""
        import faulthandler, os, sys, threading, time
        import httpx2
        import lasthop

        @lasthop.tool(effect="read")
        def find(number: int) -> list[int]:
            return [number]

        def use():
            {first_use}

        def slow_import(event, arguments):
            if event == "exec" and {module!r} in sys.modules and not is_importing.is_set():
                is_importing.set()
                time.sleep(0.3)

        lasthop.run, lasthop.capture
        is_importing = threading.Event()
        sys.addaudithook(slow_import)
        threading.Thread(target=use).start()
        is_importing.wait()
        if not (child := os.fork()):
            faulthandler.dump_traceback_later(30, exit=True)
            use()
            os._exit(0)
        print(os.waitpid(child, 0)[1])
    """
    assert python(source).stdout == "0\n"


@pytest.mark.starts_processes
def test_a_first_run_and_error_import_nothing_that_a_fork_would_not_wait_for():
    source = """
        import sys, threading
        import httpx2
        import lasthop
        from lasthop._store.db.fork_barrier import fork_barrier

        class Watcher:
            def find_spec(self, name, path, target):
                (gated if threading.get_ident() in fork_barrier._inside else ungated).append(name)

        @lasthop.tool(effect="write")
        def bill(amount: int) -> list[int]:
            return [amount]

        lasthop.run, lasthop.capture, lasthop.flush
        gated, ungated = [], []
        sys.meta_path.insert(0, Watcher())
        try:
            with lasthop.run("billing"):
                bill(1).apend("€")
        except AttributeError:
            lasthop.capture()
        print(lasthop.flush(), "pydantic" in gated, ungated)
    """
    assert python(source).stdout == "True True []\n"
