"""`lasthop worker`"""

import os
import signal
import sys
import threading
import time
from typing import Annotated

import typer

from lasthop._alerts import watch
from lasthop._cli.options import Url, load_modules
from lasthop._cli.output import fail, say
from lasthop._diagnosis.verdicts.phrases import counted, duration
from lasthop._facts.errors import missing_extra
from lasthop._facts.vocabulary import Mode
from lasthop._facts.wakes import AgentTask, Sequel, TaskState
from lasthop._operations import access
from lasthop._public.lookups import flush

_EXIT_WAIT_S = 3


def worker(
    modules: Annotated[list[str], typer.Argument(metavar="MODULE", help="A module or file with @lasthop.agent.")],
    concurrency: Annotated[int, typer.Option(min=1, max=1000, help="Runs at a time, for each agent.")] = 4,
    drain: Annotated[float, typer.Option(min=0, help="Seconds that runs may take to end after SIGTERM.")] = 25,
    url: Url = None,
) -> None:
    """Run autonomous agents when they are woken."""
    try:
        from lasthop._worker.worker import Worker
    except ModuleNotFoundError as error:
        raise missing_extra("lasthop worker", "worker", error) from None
    from lasthop._public.agents import declared

    settings = load_modules(modules, url)
    if not declared:
        fail(f'No agent is declared in {", ".join(modules)}. Put @lasthop.agent("name") on a handler.', 2)
    agents = {agent.info.name: agent for agent in declared}
    if twice := [agent.info.name for agent in declared if agents[agent.info.name] is not agent]:
        fail(f"Two agents are named {twice[0]!r}. One agent serves any number of sessions, and has one timer.", 2)
    if settings.mode is not Mode.GUARD:
        fail(f"A worker retries by itself, which is safe only in guard mode; the mode is {settings.mode}.", 2)

    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda caught, _: signals.append(caught))
    alerts = watch.of_this_process()
    running = Worker(access.open_store(), agents, _tell)
    running.start(concurrency)
    alerts.start()
    say(f"Running {', '.join(agents)} from {settings.url}")
    while not signals:
        time.sleep(0.05)
    say(f"Waiting up to {drain:g} s for open runs to end. Signal again to cancel the runs now.")
    is_drained = running.drain(drain, lambda: len(signals) > 1)
    flush(_EXIT_WAIT_S)
    watch.stop(_EXIT_WAIT_S)
    if is_drained:
        running.leave()
    else:
        say("A handler did not return. Another worker will take its task over.")
    sys.stdout.flush()
    # Python would wait for that handler, or for a thread of the module's own.
    last_resort = threading.Timer(_EXIT_WAIT_S if is_drained else 0, os._exit, [0 if is_drained else 1])
    last_resort.daemon = True
    last_resort.start()
    if not is_drained:
        last_resort.join()


def _tell(task: AgentTask, sequel: Sequel) -> None:
    what = "reset" if task.is_reset else counted(task.wakes, "wake")
    state = f"again in {duration(sequel.delay_s)}" if sequel.state is TaskState.QUEUED else sequel.state.value
    say(
        (time.strftime("%H:%M:%S "), "dim"),
        f"{task.agent} in {task.session}, {what}: ",
        ("dead letter", "bold red") if sequel.state is TaskState.DEAD else (state, "bold"),
        f". {sequel.diagnosis}" if sequel.diagnosis else "",
    )
