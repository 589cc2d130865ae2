"""`lasthop dead-letters`"""

import sys
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from lasthop._cli.lookup import existing_store, nothing_recorded
from lasthop._cli.options import AsJson, Limit, Url
from lasthop._cli.output import local_time, print_json, print_table, say
from lasthop._diagnosis.reports.agent_watch import DeadLetter
from lasthop._facts.errors import NotFound
from lasthop._facts.redaction import redact_id
from lasthop._operations import agents as actions

if TYPE_CHECKING:
    from lasthop._store.store import Store

app = typer.Typer(invoke_without_command=True)

TaskId = Annotated[str, typer.Argument(metavar="ID", help="A dead letter's id, or the start of one.")]


@app.callback()
def dead_letters(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session's.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the tasks that autonomous agents gave up or paused, newest first; requeue or discard one."""
    context.obj = url
    if context.invoked_subcommand is not None:
        return
    store, agent, session = existing_store(url), agent and redact_id(agent), session and redact_id(session)
    found = actions.set_aside(store, agent, session, limit)
    if as_json:
        print_json(msgspec.to_builtins(list(map(DeadLetter.of, found))))
    elif not found:
        print("No dead letters.", file=sys.stderr)
    else:
        rows = [
            (task.id, local_time(task.ended_at or 0), task.session, task.state, task.diagnosis or "") for task in found
        ]
        print_table(("ID", "SINCE", "SESSION", "STATE", "DIAGNOSIS"), rows, {"dead": "red", "paused": "yellow"})
        say(("Then: lasthop dead-letters requeue ID (or discard ID). Its runs: lasthop runs --task ID", "dim"))


@app.command()
def requeue(context: typer.Context, task_id: TaskId, url: Url = None) -> None:
    """Run the task again, with the same wakes and all its attempts. Writes that are done are not repeated."""
    task = actions.requeue(_store(url or context.obj), task_id)
    say(f"Requeued. A worker runs {task.agent} in {task.session} again.")


@app.command()
def discard(context: typer.Context, task_id: TaskId, url: Url = None) -> None:
    """Take the task off this list. Its runs and writes stay."""
    say(f"Discarded {actions.discard(_store(url or context.obj), task_id).id}.")


def _store(url: str | None) -> "Store":
    if (store := existing_store(url)) is None:
        raise NotFound(f"There are no dead letters. {nothing_recorded()}")
    return store
