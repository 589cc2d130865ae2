"""What `capture` and the logging handler record."""

import asyncio
import dataclasses
import json
import logging
import os
import pickle
import threading
from contextlib import suppress

import pytest

import lasthop
from lasthop._runtime.errors import text
from lasthop._runtime.errors.api import capture, flush_errors, forget_errors, open_error_store
from tests.support.error_records import dump, groups, handling, records

KEY = "sk-proj-" + "a1B2" * 8


def fail(message, kind=ValueError):
    raise kind(message)


def caught(function, *arguments):
    try:
        function(*arguments)
    except BaseException as error:
        return error
    raise AssertionError("nothing was raised")


def fail_in_a_run(agent="billing", **arguments):
    with lasthop.run(agent, **arguments):
        fail(f"trouble in {agent}")


def test_capture_records_the_exception_being_handled(store):
    try:
        fail("no such vendor")
    except ValueError:
        given = capture(message="Sync failed", level="WARNING", tags={"node": 3, "eu": True}, session=7, request_id="r")
    (record,) = records()
    assert (record.id, record.source, record.level, record.error_type) == (given, "capture", "warning", "ValueError")
    assert (record.message, record.session, record.request_id) == ("Sync failed: no such vendor", "7", "r")
    assert record.tags == {"node": "3", "eu": "true"}
    assert record.location == f"test_error_records.py:{fail.__code__.co_firstlineno + 1}"
    assert "raise kind(message)" in record.traceback
    assert record.expires_at == record.at + 30 * 86400


def test_capture_forgives_bad_arguments():
    assert capture() is None
    capture("only text", level="loud", tags=["not", "a", "mapping"], session="", task=1.5, run_id="x" * 9000)
    (record,) = records()
    assert (record.message, record.level, record.tags, record.session) == ("only text", "error", {}, None)
    assert (record.task, len(record.run_id)) == ("1.5", text.MAX_NAME)


def test_mode_off_and_an_idle_process_create_nothing():
    threads = set(threading.enumerate())
    assert flush_errors(1)
    forget_errors("s")
    lasthop.init(mode="off")
    with handling() as log:
        log.error("trouble")
    assert capture(ValueError()) is None
    with pytest.raises(lasthop.StoreError, match="mode is off"):
        open_error_store()
    assert (os.listdir(), set(threading.enumerate()) - threads) == ([], set())


def rethrown(error):
    raise RuntimeError("wrapped") from error


def picked_from_a_group(error):
    try:
        raise ExceptionGroup("several", [error, KeyError()])
    except* ValueError as some:
        picked = some
    except* KeyError:
        pass
    raise picked


@pytest.mark.parametrize("travel", [lambda error: fail(error, lambda same: same), rethrown, picked_from_a_group])
def test_an_exception_keeps_the_run_that_it_left(travel):
    with pytest.raises(ValueError, match="late") as left:
        with lasthop.run("billing", session="s", task="t", tags={"workspace": "acme"}) as run:
            fail("late")
    with lasthop.run("unrelated", session="other"):
        capture(caught(travel, left.value))
    (record,) = records()
    assert (record.run_id, record.correlation_id, record.agent) == (run.id, run.correlation_id, "billing")
    assert (record.session, record.task, record.tags) == ("s", "t", {"workspace": "acme"})


def test_the_innermost_run_is_kept_and_a_reused_exception_gets_its_new_one():
    with suppress(ValueError), handling() as log:
        try:
            with lasthop.run("parent", session="s"):
                fail_in_a_run("child")
        except ValueError as error:
            shared = error
            log.error("It went wrong")
            capture()
    with suppress(ValueError), lasthop.run("later", session="other"):
        raise shared
    capture(shared)
    assert [(each.agent, each.session) for each in records()] == [("child", "s"), ("child", "s"), ("later", "other")]


def test_a_stream_and_a_halt_name_their_runs():
    capture(caught(list, lasthop.stream((fail("cut") for _ in "a"), "streamer")))

    def overrun():
        with lasthop.run("slow", deadline=0), suppress(lasthop.Halt):
            lasthop.tool(effect="read", name="look")(lambda: None)()

    capture(caught(overrun))
    assert [(each.agent, each.error_type) for each in records()] == [("streamer", "ValueError"), ("slow", "Halt")]


def test_the_host_sees_no_change_in_its_exception():
    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        code: int

    def leave_a_run(error):
        with lasthop.run("app"):
            raise error

    plain = ValueError("plain")
    plain.code = 7
    for error in (plain, Frozen(7)):
        assert capture(caught(leave_a_run, error))
        assert json.dumps(vars(error)) == '{"code": 7}'
    assert b"lasthop" not in pickle.dumps(plain)
    assert pickle.loads(pickle.dumps(plain)).code == 7


def test_a_log_line_gets_the_open_run_and_the_handlers_tags():
    with handling(tags={"node": "a", "team": "any"}) as log:
        with lasthop.run("billing", session="s", tags={"team": "money"}) as run:
            log.warning("Too low to be recorded")
            log.critical("Vendor %s is gone", "Acme")
        log.error("Outside")
    inside, outside = records()
    assert (inside.message, inside.level, inside.logger) == ("Vendor Acme is gone", "critical", "app")
    assert (inside.run_id, inside.tags) == (run.id, {"node": "a", "team": "money"})
    assert (outside.run_id, outside.tags) == (None, {"node": "a", "team": "any"})


def test_one_exception_is_one_record_at_its_highest_level():
    error = caught(fail, "once")
    with handling(level=logging.WARNING) as log:
        log.warning("Retrying after %s", error)
        (first,) = records()
        log.critical("Gave up", exc_info=error)
    assert capture(ExceptionGroup("wrapped", [error])) == first.id
    assert [(each.level, each.message) for each in records()] == [("critical", "Retrying after once")]


def test_what_only_steers_is_no_error():
    def stop():
        with lasthop.run("app") as run:
            run.cancel()
            lasthop.tool(effect="read", name="look")(lambda: None)()

    halt, cancelled = caught(stop), asyncio.CancelledError()
    for error in (halt, caught(rethrown, halt), cancelled, BaseExceptionGroup("both", [halt, cancelled])):
        assert capture(error) is None
    capture(BaseExceptionGroup("mixed", [cancelled, KeyError("real")]))
    assert [each.error_type for each in records()] == ["KeyError"]


def test_secrets_and_local_variables_are_never_stored(store):
    def connect():
        private_local = "Zanz" + "ibar"
        try:
            fail(private_local and f"postgresql://app:{'hunter' + '2'}@db/app", OSError)  # password="in-source-9"
        except OSError as error:
            error.add_note("-----BEGIN PRIVATE KEY-----\n" + "MIIE" * 9 + "\n-----END PRIVATE KEY-----")
            raise RuntimeError(f"bad key {KEY}") from error

    capture(caught(connect), message=f"Using {KEY}", tags={"api_key": "plain-word", "note": KEY}, session=KEY)
    with handling() as log:
        log.error("Sent %s", {"authorization": "opaque-value"})
    stored = dump()
    assert "bad key [redacted]" in stored
    assert "postgresql://app:[redacted]@db" in stored
    secrets = (KEY, "hunter2", "in-source-9", "MIIE", "plain-word", "opaque-value", "Zanzibar")
    assert [secret for secret in secrets if secret.casefold() in stored.casefold()] == []


def test_a_secret_across_a_cut_leaves_no_part():
    shrinking = f"{KEY * 30} "
    for padding in range(1900, 2050, 5):
        assert "hunter" not in text.bounded(f"{shrinking}{'.' * padding}x://app:{'hunter' * 9}@db {'.' * 999}", 2000)


def test_hostile_text_is_stored_within_bounds(store):
    class Unprintable(Exception):
        def __str__(self):
            logging.getLogger("app").error("logged while being recorded")
            raise RuntimeError

        def __getattr__(self, name):
            raise KeyError(name)

    def chain(depth):
        try:
            chain(depth - 1) if depth else fail("root cause")
        except ValueError as error:
            raise ValueError(f"level {depth} " + "word " * 100_000) from error

    with handling() as log:
        log.propagate = False  # pytest's own handler fails a test for a bad format
        try:
            capture(caught(fail, "nul \0 surrogate \ud800"), tags={"\0": "\udfff" * 9000}, task="\0")
            capture(caught(fail, "", Unprintable))
            log.error("%d items", "many")
            capture(caught(chain, 20))
        finally:
            log.propagate = True
    odd, unprintable, unformatted, huge = records()
    assert odd.message == "nul \ufffd surrogate \ufffd"
    assert [len(value) for value in odd.tags.values()] == [text.MAX_NAME]
    assert (unprintable.error_type, "raise kind" in unprintable.traceback) == ("Unprintable", True)
    assert unformatted.message.startswith("%d items")
    assert (len(huge.message), len(huge.traceback)) == (text.MAX_MESSAGE, text.MAX_TRACEBACK)
    assert all(part in huge.traceback for part in ("root cause", "level 20"))
    assert records(text="nul \0") == [odd]


def test_fingerprints_ignore_values_and_tell_faults_apart():
    for number, uuid, name in [(7, "0f8fad5b-d9cb-469f-a165-70867728950e", "Acme"), (1234.5, "ab12", "Birch Ltd")]:
        capture(caught(fail, f"Order {number} of {name!r} failed at https://{name[0]}.example/x ({uuid})"))
    assert [group.count for group in groups()] == [2]
    capture(caught(fail, "The disk is full"))
    capture(caught(fail, "The disk is full", OSError))
    capture(caught(lambda: {}["one"]))
    capture(caught(lambda: {}["other"]))
    capture(caught(rethrown, caught(fail, "", KeyError)))
    capture(caught(rethrown, caught(fail, "", OSError)))
    assert sorted(group.count for group in groups()) == [1] * 6 + [2]


def test_a_fingerprint_outlives_moved_lines(tmp_path):
    for blank_lines in (0, 5):
        path = tmp_path / f"release{blank_lines}" / "app.py"
        path.parent.mkdir()
        path.write_text("\n" * blank_lines + "1 / 0\n")
        capture(caught(exec, compile(path.read_text(), path, "exec")))
    assert [each.location for each in records()] == ["app.py:1", "app.py:6"]
    assert len(groups()) == 1


def test_a_log_line_groups_by_its_template():
    with handling() as log:
        for name in ("Acme", "Birch"):
            log.error("No vendor %s", name)
            log.error(f"Job {len(name)} failed")
            log.error("%s", f"{name} is down")
    counts = {group.message: group.count for group in groups()}
    assert counts == {"No vendor Birch": 2, "Job 5 failed": 2, "Acme is down": 1, "Birch is down": 1}
