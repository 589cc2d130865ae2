"""`lasthop effects`"""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from lasthop._cli.lookup import existing_store, find_run, needed_store, nothing_recorded
from lasthop._cli.options import AsJson, Limit, Url, one_of
from lasthop._cli.output import fail, local_time, print_json, print_table, say
from lasthop._diagnosis.reports.effect_views import view_of
from lasthop._facts.effects import Effect
from lasthop._facts.records import EffectFilter
from lasthop._facts.redaction import redact_id
from lasthop._facts.vocabulary import EffectStatus
from lasthop._operations import decisions, effects as ledger
from lasthop._operations.access import person_named

if TYPE_CHECKING:
    from lasthop._store.store import Store

app = typer.Typer(invoke_without_command=True)

EffectId = Annotated[str, typer.Argument(metavar="EFFECT", help="A write's id from `lasthop effects`, or its start.")]
By = Annotated[str | None, typer.Option(help="Who decides. By default this user and host.")]
Version = Annotated[
    int | None,
    typer.Option(min=1, help="The write's version as you saw it. If it has changed since, nothing is recorded."),
]
_STYLES = {"done": "green", "in_doubt": "bold yellow", "refused": "yellow", "in_flight": "cyan"}


@app.callback()
def effects(
    context: typer.Context,
    status: Annotated[str | None, typer.Option(help="in_doubt, refused, done, failed or in_flight.")] = None,
    run: Annotated[str | None, typer.Option(help="Only the writes of this run's task.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session's.")] = None,
    task: Annotated[str | None, typer.Option(help="Only this task's.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List writes, newest first; say whether an uncertain one happened; allow or decline one that was held back."""
    context.obj = url
    if context.invoked_subcommand is not None:
        return
    wanted = EffectFilter(
        status=one_of("status", status, EffectStatus),
        task_key=find_run(url, run).run.header.task_key if run else None,
        agent=agent and redact_id(agent),
        session=session and redact_id(session),
        task=task and redact_id(task),
        limit=limit,
    )
    store = existing_store(url)
    found = ledger.matching(store, wanted)
    if as_json:
        print_json(msgspec.to_builtins([view_of(effect, header) for effect, header in found]))
    elif not found:
        print("No write matches." if store else nothing_recorded(), file=sys.stderr)
    else:
        rows = [
            (effect.id, local_time(effect.started_at), header.agent, effect.status, effect.label + _note(effect))
            for effect, header in found
        ]
        print_table(("ID", "STARTED", "AGENT", "STATUS", "WHAT"), rows, _STYLES)
        if any(effect.status == EffectStatus.IN_DOUBT for effect, _ in found):
            command = "lasthop effects resolve ID --happened (or --not-happened)"
            say((f"Find out whether each in_doubt write happened, then: {command}", "dim"))


@app.command()
def resolve(
    context: typer.Context,
    effect_id: EffectId,
    happened: Annotated[bool | None, typer.Option("--happened/--not-happened", help="What you found out.")] = None,
    result: Annotated[str | None, typer.Option(metavar="JSON", help="What a retry gets as the tool's result.")] = None,
    by: By = None,
    version: Version = None,
    url: Url = None,
) -> None:
    """Say whether a write in doubt happened."""
    if happened is None:
        fail("Say --happened or --not-happened.", 2)
    try:
        value = None if result is None else json.loads(result)
    except (ValueError, RecursionError) as error:
        fail(f"--result is not JSON ({error}). Put text in double quotes: --result '\"created\"'", 2)
    store, effect = _find(url or context.obj, effect_id)
    decisions.resolve(store, effect.id, happened, value, person_named(by or None), version)
    say(
        f'"{effect.label}" '
        + ("happened. A retry will not repeat it." if happened else "did not happen. A retry may run it.")
    )
    if not happened:
        say((f"Until a retry writes, you can undo this: lasthop effects take-back {effect.id}", "dim"))
    elif result is None and decisions.lacks_needed_result(ledger.find_effect(store, effect.id)):
        command = f"lasthop effects resolve {effect.id} --happened --result JSON"
        say(f"A retry also needs what {effect.tool} would have returned, and halts without it. Supply that: {command}")


@app.command()
def allow(context: typer.Context, effect_id: EffectId, by: By = None, version: Version = None, url: Url = None) -> None:
    """Let one refused call run in the task's next attempt."""
    store, effect = _find(url or context.obj, effect_id)
    decisions.allow(store, effect.id, person_named(by or None), version)
    say(f'"{effect.label}" is allowed once. It runs when a retry asks for it again with the same arguments.')


@app.command()
def decline(
    context: typer.Context, effect_id: EffectId, by: By = None, version: Version = None, url: Url = None
) -> None:
    """Say that a refused call must not run."""
    store, effect = _find(url or context.obj, effect_id)
    decisions.decline(store, effect.id, person_named(by or None), version)
    say(f'"{effect.label}" is declined. A retry that asks for it again is told so, and goes on without it.')


@app.command("take-back")
def take_back(
    context: typer.Context, effect_id: EffectId, by: By = None, version: Version = None, url: Url = None
) -> None:
    """Undo --not-happened, allow or decline, unless a retry has acted on it."""
    store, effect = _find(url or context.obj, effect_id)
    decisions.take_back(store, effect.id, person_named(by or None), version)
    say(f'The decision on "{effect.label}" is taken back, so the question is open again.')


def _find(url: str | None, effect_id: str) -> "tuple[Store, Effect]":
    store = needed_store(url, f"No effect has the id {effect_id!r}.")
    return store, ledger.find_effect(store, effect_id)


def _note(effect: Effect) -> str:
    decision = "; then ".join(f"{each.decision.replace('_', ' ')}, says {each.by}" for each in effect.history)
    marks = (
        effect.unproven and "may have changed something",
        effect.contradicted and "contradicted by its late result",
    )
    notes = [note for note in (effect.refusal, decision, *marks) if note]
    return f" ({'; '.join(notes)})" if notes else ""
