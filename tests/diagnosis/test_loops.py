"""Loops that an exact comparison would miss, and the repeats that are none."""

import json

import pytest

import lasthop
from lasthop._rules.timeless import without_times
from lasthop.testing import Call
from tests.support.billing import asks_for
from tests.support.traces import calls, import_text, result
from tests.support.troubles import QUESTION, Chat, findings
from tests.support.verdicts import codes, verdicts

pytestmark = pytest.mark.sqlite_only

TIMED = [
    "2 failed, 9 passed in 0.{}3s",
    "Took {}2 ms",
    "real\t0m1.{}02s",
    "Finished in 1m{}s.",
    "waited {} seconds",
    "[2026-03-01T09:15:0{}.120Z] still queued",
    "Tue, 03 Mar 2026 09:1{}:00 GMT",
    "checked at 9:1{} PM",
    '{{"rows": [], "elapsed_ms": 1{}, "took":{}}}',
    '{{"state": "queued", "checkedAt": 177000000{}}}',
    "{{'ok': False, 'time': 177000000{}.25}}",
    "x" * 20_000 + " in {}.5s",
]
OTHERWISE_CHANGED = [
    "{} failed, 9 passed in 0.3s",
    "{}0% done",
    "due on 2026-03-0{}",
    '{{"id": 177000000{}}}',
    '{{"seats": {}, "format": {}, "items": {}}}',
    "order A{}s",
    "{} shirts",
    "listening on 10.0.0.1:80{}0",
    "app.py:1{}:10",
    "running, about {} minutes left",
    "ETA: 0{}:30",
    '{{"state": "running", "eta_seconds": {}0}}',
    "0{}:30",
]


def test_only_times_and_durations_are_set_aside():
    def is_the_same(text):
        return len({without_times(text.format(n, n, n)) for n in (1, 2, 3)}) == 1

    assert [text[-50:] for text in TIMED if not is_the_same(text)] == []
    assert list(filter(is_the_same, OTHERWISE_CHANGED)) == []


def loop_in(name, results, arguments=lambda turn: 0, **options):
    answers = iter(results)
    tool = lasthop.tool(effect="read", name=name, **options)(lambda query: next(answers))
    with lasthop.run("clerk", tape=False) as run:
        for turn in range(len(results)):
            tool(arguments(turn))
    return findings(run).get("tool_loop", "")


def test_a_declared_tools_results_may_differ_in_a_time_unless_it_is_a_clock():
    timed = [{"state": "queued", "at": f"09:15:0{n}"} for n in range(3)]
    assert "the same result, times and durations aside" in loop_in("job_state", timed)
    assert loop_in("job_state", timed, polls=True) == loop_in("getCurrentTime", timed) == ""


def test_varied_calls_loop_if_they_keep_meeting_one_failure():
    denied, varied = "Error: permission denied", lambda turn: turn
    assert (
        loop_in("search", [denied] * 3, varied) == "search met the same failure 3 times, though its arguments varied."
    )
    assert "5 times" in loop_in("search", [*[denied] * 5, "found"], varied)
    for results in (
        [*[denied] * 3, "found"],
        [denied, denied, "found", denied],
        [f"Error: no vendor {name}" for name in "ABC"],
        [[]] * 4,
    ):
        assert loop_in("search", results, varied) == ""


def test_an_undeclared_tools_loops_are_read_from_the_requests(provider):
    def loops(act):
        with lasthop.run("clerk") as run:
            act(chat := Chat(provider))
            chat.turn()
        return "tool_loop" in findings(run)

    def in_one_turn(chat):
        for call in chat.turn(asks_for(*(Call("look_up", {"name": name}) for name in "ABC"))).tool_calls:
            chat.messages.append({"role": "tool", "tool_call_id": call.id, "content": "Error: not found"})

    def told_by_the_user(chat):
        for name in "ABC":
            chat.look_up(name, "Error: not found"), chat.turn()
            chat.messages.append({"role": "user", "content": "Try the next."})

    def flagged(errors):
        def act(chat):
            for name, error in zip("ABC", errors, strict=True):
                chat.look_up(name, error)
                chat.messages[-1]["is_error"] = True

        return act

    assert loops(lambda chat: [chat.look_up("A", f"No match ({n} ms)") for n in range(3)])
    assert loops(lambda chat: [chat.look_up(name, f"Error: timed out after 3.{ord(name)}s") for name in "ABC"])
    assert loops(flagged(["Locked."] * 3))
    assert not any(map(loops, (in_one_turn, told_by_the_user, flagged(["Locked.", "Too long.", "Unknown."]))))


def test_a_transcript_shows_a_timed_loop():
    steps = [each for n in "123" for each in (calls((n, "look_up", {})), result(n, f"No match ({n} ms)"))]
    messages = [QUESTION, *steps]
    assert import_text(json.dumps({"messages": messages})) == []
    assert list(map(codes, verdicts())) == [["tool_loop"]]
