"""`lasthop runs`"""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from lasthop._cli.common import (
    AsJson,
    Url,
    existing_store,
    fail,
    harmless,
    local_time,
    nothing_recorded,
    one_of,
    print_json,
    print_table,
    since_option,
)
from lasthop._cli.spreadsheet import write_csv
from lasthop._cli.why import STATE_STYLES
from lasthop._diagnosis.reducer import Diagnosis
from lasthop._diagnosis.wording import run_name
from lasthop._facts.causes import describe
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import Cause, EffectStatus, Safety, Stage, State

if TYPE_CHECKING:
    from lasthop._store.store import Store

_PAGE = 200


def runs(
    agent: Annotated[str | None, typer.Option(help="Only this agent's runs.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session's runs.")] = None,
    task: Annotated[str | None, typer.Option(help="Only the attempts at this task.")] = None,
    state: Annotated[str | None, typer.Option(help="Such as stopped, lost or running.")] = None,
    cause: Annotated[str | None, typer.Option(help="Such as rate_limited.")] = None,
    blocker: Annotated[
        str | None, typer.Option("--blocker", "--stage", help="The stage at which they stopped.")
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="May be repeated.")] = None,
    since: Annotated[str | None, typer.Option(help="An age such as 30m or 7d, or an ISO date.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many at most.")] = 20,
    full: Annotated[
        bool, typer.Option("--full", help="With --json or --jsonl, include turns, tool calls and other lists.")
    ] = False,
    as_json: AsJson = False,
    as_lines: Annotated[bool, typer.Option("--jsonl", help="Print JSON Lines, one run on each.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    url: Url = None,
) -> None:
    """List runs, newest first."""
    wanted = RunFilter(
        agent=agent and redact_id(agent),
        session=session and redact_id(session),
        task=task and redact_id(task),
        state=one_of("state", state, State),
        cause=one_of("cause", cause, Cause),
        blocker=one_of("blocker", blocker, [*Stage, "unknown"]),
        tags=dict(map(_tag, tag or ())),
        since=since_option(since),
        limit=limit,
    )
    if as_json + as_lines + as_csv > 1:
        fail("Choose one of --json, --jsonl and --csv.", 2)
    store = existing_store(url)
    found = _page_by_page(store, wanted) if store else iter(())
    verdicts = (diagnosis.verdict for diagnosis in found)
    if as_json:
        print_json([verdict.to_dict(lists=full) for verdict in verdicts])
    elif as_lines:
        for verdict in verdicts:
            print(json.dumps(verdict.to_dict(lists=full)))
    elif as_csv:
        write_csv(verdicts)
    elif rows := list(map(_row, found)):
        print_table(("ID", "STARTED", "RUN", "STATE", "WRITES", "WHY"), rows, STATE_STYLES)
    else:
        print(
            harmless(nothing_recorded() if not store or wanted == RunFilter(limit=limit) else "No run matches."),
            file=sys.stderr,
        )


def _page_by_page(store: "Store", wanted: RunFilter) -> Iterator[Diagnosis]:
    while wanted.limit and (page := store.diagnose(replace(wanted, limit=min(wanted.limit, _PAGE)))):
        yield from page
        wanted = replace(wanted, before=wanted.cursor_at(page[-1].run), limit=wanted.limit - len(page))


def _tag(text: str) -> tuple[str, str]:
    name, equals, value = redact_id(text).partition("=")
    if not (name and equals):
        fail(f"--tag takes NAME=VALUE, not {text!r}", 2)
    return name, value


def _row(diagnosis: Diagnosis) -> tuple[str, ...]:
    verdict = diagnosis.verdict
    statuses = [effect.status for effect in verdict.side_effects]
    counts = ((statuses.count(EffectStatus.DONE), "done"), (statuses.count(EffectStatus.IN_DOUBT), "in doubt"))
    is_unseen = diagnosis.unwatched or (verdict.source and verdict.retry_safety == Safety.UNKNOWN)
    cause = [describe(verdict.cause).label] if verdict.cause and verdict.cause != verdict.state else []
    return (
        verdict.run_id,
        local_time(diagnosis.run.header.started_at),
        harmless(("  " if verdict.parent_id else "") + run_name(verdict)),
        verdict.state,
        ", ".join(f"{count} {label}" for count, label in counts if count) or ("?" if is_unseen else "-"),
        ", ".join([*cause, *dict.fromkeys(finding.code for finding in verdict.findings)]),
    )
