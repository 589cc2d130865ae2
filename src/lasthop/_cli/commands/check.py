"""`lasthop check`"""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import typer

from lasthop._cli.limits import policy_from, read_policy
from lasthop._cli.lookup import existing_store, find_run
from lasthop._cli.options import AsJson, PolicyFile, Since, Url, since_option
from lasthop._cli.output import fail, print_json, say
from lasthop._diagnosis.reports.wording import run_name
from lasthop._diagnosis.verdicts.checking import Violation, has_policy, violations_of
from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._facts.records import RunFilter
from lasthop._facts.redaction import redact_id
from lasthop._operations.runs import matching


def check(
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="By default every run.")] = None,
    policy: PolicyFile = None,
    allow: Annotated[list[str] | None, typer.Option(metavar="TOOL,...", help="The only tools that may run.")] = None,
    at_most: Annotated[list[str] | None, typer.Option(metavar="TOOL=N", help="May be repeated.")] = None,
    after: Annotated[list[str] | None, typer.Option(metavar="TOOL=FIRST", help="May be repeated.")] = None,
    depth: Annotated[int | None, typer.Option(min=0, help="How deep children may nest.")] = None,
    repeats: Annotated[int | None, typer.Option(min=1, help="How often a run may make the same call.")] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="TOOL,...", help="Tools that a finished run must have used.")
    ] = None,
    findings: Annotated[bool, typer.Option("--findings", help="Fail on findings too.")] = False,
    agent: Annotated[str | None, typer.Option(help="Only this agent's runs.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session's runs.")] = None,
    since: Since = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Check recorded runs against action rules; by default those that they ran under.

    Exits with 1 if a rule was broken or a record is not whole, and with 2 if nothing could be checked.
    """
    fields = read_policy(policy) if policy else {}
    rules = policy_from(fields | _from_options(allow, at_most, after, depth, repeats) | _listed(require=require))
    wanted = RunFilter(
        agent=agent and redact_id(agent),
        session=session and redact_id(session),
        since=since_option(since),
        roots_only=True,
        limit=sys.maxsize,
    )
    checked, broken = 0, []
    for diagnosis in [find_run(url, name) for name in runs] if runs else matching(existing_store(url), wanted):
        run_id = diagnosis.verdict.run_id
        has_rules = rules is not None or has_policy(diagnosis.task, run_id)
        checked += has_rules or findings
        found = violations_of(diagnosis.task, run_id, rules) if has_rules else []
        broken += [(diagnosis, each) for each in (*found, *(_findings_of(diagnosis) if findings else ()))]
    if not checked:
        fail("Nothing was checked: no run matches, or none ran under a policy and none was given.", 2)
    if as_json:
        print_json(msgspec.to_builtins([violation for _, violation in broken]))
    else:
        for diagnosis, violation in broken:
            say(
                (f"{run_name(diagnosis.verdict)} ", "bold"),
                (f"{violation.rule}: ", "red"),
                f"{violation} ",
                (violation.run_id, "dim"),
            )
        say(f"Checked {counted(checked, 'run')}: {counted(len(broken), 'violation') if broken else 'no violations'}.")
    if broken:
        raise SystemExit(1)


def _findings_of(diagnosis: Diagnosis) -> Iterator[Violation]:
    for run_id, finding in diagnosis.family_findings():
        yield Violation(run_id, finding.code, finding.detail, next(iter(finding.evidence), None))


def _from_options(
    allow: list[str] | None, at_most: list[str] | None, after: list[str] | None, depth: int | None, repeats: int | None
) -> dict[str, Any]:
    needs: dict[str, list[str]] = {}
    for tool, first in _pairs("after", after):
        needs.setdefault(tool, []).extend(first.split(","))
    limits = dict(_pairs("at-most", at_most))
    if not all(map(str.isdecimal, limits.values())):
        fail("--at-most takes TOOL=N, where N is a whole number.", 2)
    fields = {
        **_listed(allow=allow),
        "at_most": {tool: int(limit) for tool, limit in limits.items()} or None,
        "after": needs or None,
        "depth": depth,
        "repeats": repeats,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _listed(**options: list[str] | None) -> dict[str, list[str]]:
    return {
        option: [name.strip() for names in given for name in names.split(",") if name.strip()]
        for option, given in options.items()
        if given
    }


def _pairs(option: str, given: list[str] | None) -> Iterator[tuple[str, str]]:
    for text in given or ():
        tool, _, value = text.partition("=")
        if not (tool and value):
            fail(f"--{option} takes a tool, =, and a value; not {text!r}", 2)
        yield tool.strip(), value.strip()
