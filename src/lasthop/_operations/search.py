"""Finds what an operator was sent: an id, a run's name, a debug report or a line of one."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from lasthop._diagnosis.verdicts.ending import BLOCKERS
from lasthop._facts.error_records import ErrorFilter
from lasthop._facts.errors import NotFound, StoreError
from lasthop._facts.moments import DAY_S, iso_time
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import redact_id, storable
from lasthop._facts.vocabulary import Cause, FindingCode, State
from lasthop._operations import effects, errors, investigations, runs
from lasthop._runtime.base.ids import time_of

if TYPE_CHECKING:
    from lasthop._store.store import Store

_MAX_TEXT, _MAX_NAME, _MAX_IDS = 20_000, 500, 5
_WHOLE_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{24}(?:[0-9a-f]{8})?(?![0-9a-f])")
_START_OF_AN_ID = re.compile(r"[0-9a-f]{6,31}")
_NUMBERED = re.compile(r"([^#]*?) ?# ?([0-9]{1,15})\b")
_LABELLED = re.compile(r"([a-z_ ]+?) ?[:=] ?(.+)", re.IGNORECASE)
_CODES: dict[str, set[str]] = {
    "cause": set(Cause),
    "finding": set(FindingCode),
    "state": set(State),
    "blocker": set(BLOCKERS),
}


class SearchHit(NamedTuple):
    kind: str
    """`run`, `effect`, `error`, `diagnosis` or `session`, with an `id`; or `runs` or `errors`, with a `filter`."""
    id: str = ""
    filter: tuple[tuple[str, str], ...] = ()


def search(store: "Store", given: str, keep_days: float) -> SearchHit:
    """Raises `NotFound`, which says what was looked for."""
    text = " ".join(storable(given[:_MAX_TEXT]).split())
    line, labelled = text[:_MAX_NAME].strip("\"'`,"), _LABELLED.fullmatch(text[:_MAX_NAME])
    values = list(dict.fromkeys([line, *([labelled[2].strip("\"'`,")] if labelled else [])]))
    ids = list(dict.fromkeys(_WHOLE_ID.findall(text.lower())))[:_MAX_IDS]
    starts = [value.lower() for value in values if _START_OF_AN_ID.fullmatch(value.lower())]
    ways = [
        *(_by_id(store, each) for each in ids),
        *(_by_name(store, each) for each in dict.fromkeys((storable(given.strip()[:_MAX_NAME]), *values))),
        *(_by_number(store, each) for each in reversed(values)),
        *(_by_id(store, each) for each in starts if each not in ids),
        _by_code([*values, *([labelled[1]] if labelled else [])]),
        _by_tag(store, values[-1]),
        *(_among_errors(each) for each in values),
    ]
    for found in (found for way in ways for found in way):
        return found
    raise NotFound(_why_not(line, ids or starts, keep_days))


def _by_id(store: "Store", given: str) -> Iterator[SearchHit]:
    with suppress(NotFound):
        yield SearchHit("run", runs.diagnose(store, given).verdict.run_id)
    if _has_runs(store, RunFilter(task_key=given)):
        yield SearchHit("runs", filter=(("task_correlation_id", given), ("children", "false")))
    with suppress(NotFound):  # a correlation id starts with its run's
        yield SearchHit("run", runs.diagnose(store, given[:24]).verdict.run_id)
    with suppress(NotFound):
        effect = effects.find_effect(store, given)
        yield SearchHit("effect", effect.id, (("run_id", effect.run_id),))
    with suppress(NotFound, StoreError):
        yield SearchHit("error", errors.find_record(given).id)
    with suppress(NotFound):
        yield SearchHit("diagnosis", investigations.case_file(store, given).id)


def _by_name(store: "Store", given: str) -> Iterator[SearchHit]:
    for name in map(redact_id, dict.fromkeys((given, given.lower(), given.upper()))):
        if _has_runs(store, RunFilter(session=name)):
            yield SearchHit("session", name)
        for field, wanted in (("agent", RunFilter(agent=name)), ("task", RunFilter(task=name))):
            if _has_runs(store, wanted):
                yield SearchHit("runs", filter=((field, name),))
    for field, name in store.runs.spelled_otherwise(redact_id(given)):
        yield SearchHit("session", name) if field == "session" else SearchHit("runs", filter=((field, name),))


def _by_number(store: "Store", given: str) -> Iterator[SearchHit]:
    """As in "billing #3 stopped at ..."."""
    if numbered := _NUMBERED.match(given):
        name, number = redact_id(numbered[1].strip()), int(numbered[2])
        for agent in (
            [None]
            if not name
            else (each for each in store.runs.agents_at(number) if each.casefold() == name.casefold())
        ):
            found = store.runs.diagnose(RunFilter(agent=agent, number=number, limit=2))
            if len(found) == 1:
                yield SearchHit("run", found[0].verdict.run_id)
            if found:
                yield SearchHit("runs", filter=(("number", str(number)), *([("agent", agent)] if agent else [])))


def _by_code(words: list[str]) -> Iterator[SearchHit]:
    for code in (word.strip().lower().replace(" ", "_") for word in words):
        yield from (SearchHit("runs", filter=((field, code),)) for field, codes in _CODES.items() if code in codes)


def _by_tag(store: "Store", given: str) -> Iterator[SearchHit]:
    pairs = [pair.partition("=") for pair in redact_id(given).split(", ")]
    if all(name and value for name, _, value in pairs) and _has_runs(
        store, RunFilter(tags={n: v for n, _, v in pairs})
    ):
        yield SearchHit("runs", filter=tuple(("tag", "".join(pair)) for pair in pairs))


def _among_errors(given: str) -> Iterator[SearchHit]:
    for request_id in dict.fromkeys((given, given.lower())):
        if errors.records(ErrorFilter(request_id=request_id, limit=1)):
            yield SearchHit("errors", filter=(("request_id", request_id),))
    # A report's message is the error's type, its place, and its text.
    for text in dict.fromkeys((given, given.partition(": ")[2])):
        if text and errors.records(ErrorFilter(text=text, limit=1)):
            yield SearchHit("errors", filter=(("text", text),))


def _has_runs(store: "Store", wanted: RunFilter) -> bool:
    return bool(store.runs.count(wanted, at_most=1))


def _why_not(text: str, ids: list[str], keep_days: float) -> str:
    kept = f"runs are kept for {keep_days:g} days"
    if not ids:
        what = "There is no run" if _NUMBERED.match(text) else "No run, session, task, agent or error matches"
        return f"{what} {text!r:.200}. It is unknown here, or has been pruned: {kept}."
    made_at = time_of(ids[0])
    if made_at is not None and made_at < time.time() - keep_days * DAY_S:
        return f"No run has the id {ids[0]}. It dates from {iso_time(made_at)[:10]}, so it was probably pruned: {kept}."
    return (
        f"No run, write or error has the id {ids[0]}. It is unknown here: it may belong to another store, "
        f"be waiting on its host to be stored, or have been pruned ({kept})."
    )
