"""`lasthop retire`"""

from typing import Annotated

import typer

from lasthop._cli.lookup import existing_store
from lasthop._cli.options import Url
from lasthop._cli.output import say
from lasthop._facts.redaction import redact_id
from lasthop._operations import agents


def retire(agent: Annotated[str, typer.Argument(help="The agent's name.")], url: Url = None) -> None:
    """Forget an autonomous agent that no worker has any more, and its timer. Its runs and wakes stay."""
    name = redact_id(agent)
    agents.retire(existing_store(url), name)
    say(f"{name} is retired.")
