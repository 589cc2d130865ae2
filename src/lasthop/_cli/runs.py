"""`lasthop runs`"""

import sys
from typing import Annotated

import typer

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
from lasthop._cli.why import STATE_STYLES
from lasthop._diagnosis.reducer import Diagnosis
from lasthop._diagnosis.wording import run_name
from lasthop._facts.causes import describe
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import Cause, EffectStatus, Stage, State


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
        bool, typer.Option("--full", help="With --json, include turns, tool calls and other lists.")
    ] = False,
    as_json: AsJson = False,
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
    store = existing_store(url)
    found = store.diagnose(wanted) if store else []
    if as_json:
        print_json([diagnosis.verdict.to_dict(lists=full) for diagnosis in found])
    elif found:
        print_table(("ID", "STARTED", "RUN", "STATE", "WRITES", "WHY"), map(_row, found), STATE_STYLES)
    else:
        print(
            harmless(nothing_recorded() if not store or wanted == RunFilter(limit=limit) else "No run matches."),
            file=sys.stderr,
        )


def _tag(text: str) -> tuple[str, str]:
    name, equals, value = redact_id(text).partition("=")
    if not (name and equals):
        fail(f"--tag takes NAME=VALUE, not {text!r}", 2)
    return name, value


def _row(diagnosis: Diagnosis) -> tuple[str, ...]:
    verdict = diagnosis.verdict
    statuses = [effect.status for effect in verdict.side_effects]
    counts = ((statuses.count(EffectStatus.DONE), "done"), (statuses.count(EffectStatus.IN_DOUBT), "in doubt"))
    cause = [describe(verdict.cause).label] if verdict.cause and verdict.cause != verdict.state else []
    return (
        verdict.run_id,
        local_time(diagnosis.run.header.started_at),
        harmless(("  " if verdict.parent_id else "") + run_name(verdict)),
        verdict.state,
        ", ".join(f"{count} {label}" for count, label in counts if count) or ("?" if diagnosis.unwatched else "-"),
        ", ".join([*cause, *dict.fromkeys(finding.code for finding in verdict.findings)]),
    )
