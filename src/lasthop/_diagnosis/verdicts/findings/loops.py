"""Finds a tool that is called again and again, to no end."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator

from lasthop._diagnosis.verdicts.calls import SeenCall, calls_of
from lasthop._diagnosis.verdicts.findings.subject import Subject
from lasthop._diagnosis.verdicts.trail import Trail, Turn
from lasthop._diagnosis.verdicts.verdict import Finding
from lasthop._facts.vocabulary import NOT_RUN, SUCCESSES, FindingCode as Code, Outcome

LOOP_AT = 3
LOOP_THAT_ENDED_AT = 5
"""A few wrong guesses before the right one are how a model finds its way."""
_TELLS_THE_TIME = re.compile(
    r"(?:^|[_.-]|(?<=[a-z])(?=[A-Z]))(?i:(?:date)?time(?:r|stamp)?|clock|now|date|uptime)(?![a-z])"
)


def tool_loops(subject: Subject) -> Iterator[Finding]:
    calls = [call for call in calls_of(subject.trail, subject.watched) if call.result and not _is_meant_again(call)]
    alike: dict[tuple[str, str, str | None], list[SeenCall]] = defaultdict(list)
    for call in calls:
        if call.digest:
            alike[call.tool, call.digest, _result_of(call)].append(call)
    looping = set()
    for (tool, _, result), same in alike.items():
        if len(same) >= LOOP_AT:
            looping.add((tool, result))
            aside = "" if len({call.result for call in same}) == 1 else ", times and durations aside"
            detail = f"{tool} was called {len(same)} times with the same arguments and the same result{aside}."
            yield subject.finding(Code.TOOL_LOOP, (call.asked for call in same), detail)
    for streak in _same_failures(subject.trail, calls):
        if (streak[0].tool, _result_of(streak[0])) not in looping:
            detail = f"{streak[0].tool} met the same failure {len(streak)} times, though its arguments varied."
            yield subject.finding(Code.TOOL_LOOP, (call.asked for call in streak), detail)


def _result_of(call: SeenCall) -> str | None:
    is_a_reading = call.timeless and call.outcome != Outcome.FAILED and _TELLS_THE_TIME.search(call.tool)
    return call.result if is_a_reading else call.timeless or call.result


def _is_meant_again(call: SeenCall) -> bool:
    """A poll, a step retry, or a write that a framework is served as it starts over."""
    started = call.started
    if started is None:
        return False
    return started.polls or started.is_retry or (started.served and bool(started.effect_id) and not started.suppressed)


def _same_failures(trail: Trail, calls: list[SeenCall]) -> Iterator[list[SeenCall]]:
    # After an answer the user speaks, and may well give the model something new to try.
    answers = sorted(turn.last.ended.seq for turn in trail.turns if _is_an_answer(turn) and turn.last.ended)
    successes: Counter[str] = Counter()
    streaks: dict[tuple[str, str | None, int, int], list[SeenCall]] = defaultdict(list)
    for call in calls:
        if call.outcome in SUCCESSES:
            successes[call.tool] += 1
        elif call.outcome == Outcome.FAILED and getattr(call.answered, "code", None) not in NOT_RUN:
            streaks[call.tool, _result_of(call), successes[call.tool], bisect(answers, call.asked.seq)].append(call)
    for (tool, _, successes_before, _), streak in streaks.items():
        enough = LOOP_AT if successes[tool] == successes_before else LOOP_THAT_ENDED_AT
        # The calls of one turn were all asked for before the model saw any of them fail.
        rounds = {call.started.origin[0] if call.started and call.started.origin else call.asked.seq for call in streak}
        if len(rounds) >= enough and len({call.digest for call in streak}) > 1:
            yield streak


def _is_an_answer(turn: Turn) -> bool:
    ended = turn.last.ended
    return ended is not None and ended.outcome == Outcome.OK and not (ended.calls or ended.unseen_calls)
