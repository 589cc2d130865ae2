"""`lasthop dead-letters`"""

import sys
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from lasthop._cli.lookup import existing_store, needed_store
from lasthop._cli.options import AsJson, Limit, Url, one_of
from lasthop._cli.output import local_time, print_json, print_table, say
from lasthop._diagnosis.verdicts.safety import REPEATS_NOTHING
from lasthop._facts.redaction import redact_id
from lasthop._facts.wakes import TaskState
from lasthop._operations import agents as actions

if TYPE_CHECKING:
    from lasthop._store.store import Store

_STYLES = {"dead": "red", "paused": "yellow", "queued": "cyan"}

app = typer.Typer(invoke_without_command=True)

TaskId = Annotated[str, typer.Argument(metavar="ID", help="A dead letter's id, or the start of one.")]


@app.callback()
def dead_letters(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session's.")] = None,
    state: Annotated[str | None, typer.Option(help="Only the dead, paused, queued or discarded ones.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the tasks that autonomous agents gave up or paused, newest first; requeue or discard one."""
    context.obj = url
    if context.invoked_subcommand is not None:
        return
    one_of("state", state, actions.LETTER_STATES)
    store, lane = existing_store(url), (agent and redact_id(agent), session and redact_id(session))
    found = actions.dead_letters(store, lane, state, None, limit)
    if as_json:
        print_json(msgspec.to_builtins([letter for _, letter in found]))
        return
    if state is None:
        found += actions.dead_letters(store, lane, TaskState.QUEUED, None, limit)
    if store is None or not found:
        print("No dead letters.", file=sys.stderr)
        return
    rows = [
        (
            each.id,
            local_time(at),
            each.session,
            each.state,
            each.work,
            " ".join(filter(None, (each.diagnosis, each.error))),
        )
        for (at, _), each in found
    ]
    print_table(("ID", "SINCE", "SESSION", "STATE", "WORK", "DIAGNOSIS"), rows, _STYLES)
    counts = actions.count_dead_letters(store, lane)
    if more := (counts[state] if state else sum(counts.values()) - counts[TaskState.DISCARDED]) - len(found):
        say((f"{more:,} more are not shown. Raise --limit.", "yellow"))
    if risky := [each for _, each in found if each.retry_safety not in REPEATS_NOTHING]:
        say(
            (
                f"A requeue is not known to be safe for {len(risky):,} of these. --json says why, in if_requeued.",
                "yellow",
            )
        )
    say(("Then: lasthop dead-letters requeue ID (or discard, restore). Its runs: lasthop runs --task ID", "dim"))


@app.command()
def requeue(context: typer.Context, task_id: TaskId, url: Url = None) -> None:
    """Run the task again, with the same wakes, all its attempts and a new budget. Says what that may repeat."""
    store = _store(url or context.obj)
    task, has_changed = actions.requeue(store, task_id)
    if has_changed:
        (letter,) = actions.described(store, [task])
        say(f"Requeued, until a worker runs {task.agent} in {task.session}. {letter.if_requeued}")
    else:
        say(f"Nothing changed: the task is {task.state}.")


@app.command()
def discard(context: typer.Context, task_id: TaskId, url: Url = None) -> None:
    """Take the task off this list. Its runs and writes stay."""
    task, _ = actions.discard(_store(url or context.obj), task_id)
    say(f"Discarded {task.id}. To undo that: lasthop dead-letters restore {task.id}")


@app.command()
def restore(context: typer.Context, task_id: TaskId, url: Url = None) -> None:
    """Put a discarded task back on this list."""
    task, has_changed = actions.restore(_store(url or context.obj), task_id)
    say(f"Restored {task.id}." if has_changed else f"Nothing changed: the task is {task.state}.")


def _store(url: str | None) -> "Store":
    return needed_store(url, "There are no dead letters.")
