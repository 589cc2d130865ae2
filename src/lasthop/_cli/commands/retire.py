"""`lasthop retire`"""

from typing import Annotated

import typer

from lasthop._cli.lookup import existing_store
from lasthop._cli.options import Url
from lasthop._cli.output import fail, say
from lasthop._facts.redaction import redact_id


def retire(agent: Annotated[str, typer.Argument(help="The agent's name.")], url: Url = None) -> None:
    """Forget an autonomous agent that no worker has any more, and its timer. Its runs and wakes stay."""
    store, name = existing_store(url), redact_id(agent)
    if store is not None and any(name in worker.agents for worker in store.workers.alive_and_lost()[0]):
        fail(f"A live worker still has {name}. Take the agent out of its module, and restart it.")
    if store is None or not store.wakes.retire(name):
        fail(f"No worker has declared an agent named {name!r}. `lasthop doctor` lists them.")
    say(f"{name} is retired.")
