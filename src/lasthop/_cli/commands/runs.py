"""`lasthop runs`"""

import json
import math
import sys
from typing import Annotated

import typer

from lasthop._cli.lookup import existing_store, nothing_recorded
from lasthop._cli.options import AsJson, Limit, Since, Tags, Url, one_of, since_option
from lasthop._cli.output import STATE_STYLES, fail, harmless, local_time, print_json, print_table
from lasthop._cli.spreadsheet import write_csv
from lasthop._diagnosis.reports.wording import run_name
from lasthop._diagnosis.verdicts.ending import BLOCKERS
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.causes import describe
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import Cause, EffectStatus, FindingCode, Safety, State
from lasthop._operations import findings
from lasthop._operations.runs import count, matching


def runs(
    agent: Annotated[str | None, typer.Option(help="Only this agent's runs.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session's runs.")] = None,
    task: Annotated[str | None, typer.Option(help="Only the attempts at this task.")] = None,
    task_correlation_id: Annotated[str | None, typer.Option(help="The same, by the id that they share.")] = None,
    state: Annotated[str | None, typer.Option(help="Such as stopped, lost or running.")] = None,
    cause: Annotated[str | None, typer.Option(help="Such as rate_limited.")] = None,
    blocker: Annotated[
        str | None, typer.Option("--blocker", "--stage", help="The stage at which they stopped.")
    ] = None,
    finding: Annotated[str | None, typer.Option(help="Only the runs with this finding, such as tool_loop.")] = None,
    tag: Tags = None,
    since: Since = None,
    limit: Limit = 20,
    full: Annotated[
        bool, typer.Option("--full", help="With --json or --jsonl, include turns, tool calls and other lists.")
    ] = False,
    only_count: Annotated[bool, typer.Option("--count", help="Print only how many match, whatever --limit.")] = False,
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
        task_key=task_correlation_id and redact_id(task_correlation_id.strip().lower()),
        finding=one_of("finding", finding, FindingCode),
        state=one_of("state", state, State),
        cause=one_of("cause", cause, Cause),
        blocker=one_of("blocker", blocker, BLOCKERS),
        tags=dict(map(_tag, tag or ())),
        since=since_option(since),
        limit=limit,
    )
    if as_json + as_lines + as_csv > 1:
        fail("Choose one of --json, --jsonl and --csv.", 2)
    store = existing_store(url)
    if store is not None:
        findings.require_for(store, wanted, math.inf)
    if only_count:
        print(count(store, wanted, at_most=2**31 - 1))
        return
    found = matching(store, wanted)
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
        is_empty = not store or wanted == RunFilter(limit=limit)
        print(harmless(nothing_recorded()) if is_empty else "No run matches.", file=sys.stderr)


def _tag(text: str) -> tuple[str, str]:
    name, equals, value = redact_id(text).partition("=")
    if not (name and equals):
        fail(f"--tag takes NAME=VALUE, not {text!r}", 2)
    return name, value


def _row(diagnosis: Diagnosis) -> tuple[str, ...]:
    verdict = diagnosis.verdict
    statuses = [effect.status for effect in verdict.side_effects]
    counts = ((statuses.count(EffectStatus.DONE), "done"), (statuses.count(EffectStatus.IN_DOUBT), "in doubt"))
    is_unseen = diagnosis.unwatched or (verdict.retry_safety == Safety.UNKNOWN and verdict.state != State.RUNNING)
    cause = [describe(verdict.cause).label] if verdict.cause and verdict.cause != verdict.state else []
    return (
        verdict.run_id,
        local_time(diagnosis.run.header.started_at),
        ("  " if verdict.parent_id else "") + run_name(verdict),
        verdict.state,
        ", ".join(f"{many} {label}" for many, label in counts if many) or ("?" if is_unseen else "-"),
        ", ".join([*cause, *dict.fromkeys(finding.code for finding in verdict.findings)]),
    )
