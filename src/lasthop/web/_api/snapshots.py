"""The evidence that a diagnosis keeps. It never holds a tape."""

from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import parse_qs, unquote_plus

import msgspec

from lasthop._diagnosis.reports import wording
from lasthop._diagnosis.reports.chain import chain_of
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.error_records import ErrorRecord
from lasthop._facts.errors import NotFound
from lasthop._facts.investigations import Evidence
from lasthop.web._api import errors, runs
from lasthop.web._filters import ErrorQuery, PagedQuery, RunQuery
from lasthop.web._routing import store

Source = Literal["run", "error_group", "runs", "errors"]
MAX_ITEMS = 100

_Query = TypeVar("_Query", bound=PagedQuery)
_ERRORS_CONTENT = ("message", "traceback", "path")


class Snapshot(NamedTuple):
    title: str
    evidence: list[Evidence]
    is_truncated: bool


def snapshot_of(source: Source, query: str) -> Snapshot:
    described = unquote_plus(query).replace("&", ", ") or "all"
    if source == "runs":
        found = store().diagnose(_filter(RunQuery, query).as_filter())
        evidence = [_of_run(each, is_whole=False) for each in found[:MAX_ITEMS]]
        snapshot = Snapshot(f"Runs: {described}", evidence, len(found) > MAX_ITEMS)
    elif source == "errors":
        snapshot = _with_errors(f"Errors: {described}", [], _filter(ErrorQuery, query))
    elif source == "run":
        diagnosis = runs.diagnosis_of(query)
        related = ErrorQuery(run_id=diagnosis.verdict.run_id, limit=MAX_ITEMS)
        snapshot = _with_errors(wording.headline(diagnosis), [_of_run(diagnosis, is_whole=True)], related)
    else:
        snapshot = _of_group(ErrorQuery(fingerprint=query or "none", limit=MAX_ITEMS))
    if not snapshot.evidence:
        raise NotFound("Nothing matches, so there is no evidence to save.")
    return snapshot


def _filter(kind: type[_Query], query: str) -> _Query:
    given: dict[str, Any] = {name: each if name == "tag" else each[-1] for name, each in parse_qs(query).items()}
    return kind.model_validate({**given, "cursor": None, "limit": MAX_ITEMS})


def _of_group(wanted: ErrorQuery) -> Snapshot:
    for group in errors.list_error_groups(wanted).items:
        counts = {name: value for name, value in msgspec.structs.asdict(group).items() if name != "message"}
        # Not the message: a title outlives `forget`.
        title = " at ".join(filter(None, (group.error_type or "Logged error", group.location)))
        return _with_errors(title, [Evidence("error_group", None, counts, {})], wanted)
    return Snapshot("", [], False)


def _with_errors(title: str, first: list[Evidence], wanted: ErrorQuery) -> Snapshot:
    page = errors.list_errors(wanted)
    return Snapshot(title, [*first, *map(_of_error, page.items)], page.cursor is not None)


def _of_run(diagnosis: Diagnosis, *, is_whole: bool) -> Evidence:
    facts = {
        "headline": wording.headline(diagnosis),
        "chain": msgspec.to_builtins(chain_of(diagnosis)),
        "verdict": diagnosis.verdict.to_dict(lists=is_whole),
    }
    content = {"error": wording.error_line(diagnosis), "actions": dict(wording.actions(diagnosis))}
    if is_whole:
        content["summaries"] = {effect.id: effect.label for effect in diagnosis.effects}
    return Evidence("run", diagnosis.verdict.session, facts, content)


def _of_error(record: ErrorRecord) -> Evidence:
    facts = msgspec.structs.asdict(record)
    content = {name: facts.pop(name) for name in _ERRORS_CONTENT}
    return Evidence("error", record.session, facts, content)
