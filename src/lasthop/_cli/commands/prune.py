"""`lasthop prune`"""

from typing import Annotated

import typer

from lasthop._cli.lookup import existing_store
from lasthop._cli.options import AsJson, Url
from lasthop._cli.output import print_json, say
from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._operations import retention
from lasthop._runtime.base.settings import Settings

_NOUNS = {"runs": "run", "facts": "fact", "effects": "effect", "contents": "expired text", "errors": "error record"}


def prune(
    keep_days: Annotated[
        float | None, typer.Option(help="Delete tasks older than this. By default LASTHOP_KEEP_DAYS, or 90.")
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Delete expired content and error records, and old runs, now. Recording processes also do this every hour.

    A task with a write in doubt is kept.
    """
    settings = Settings.load(url=url, keep_days=keep_days)
    deleted = retention.prune(existing_store(url), settings)
    if as_json:
        print_json({kind: deleted[kind] for kind in _NOUNS})
    elif deleted:
        say(
            "Deleted " + ", ".join(counted(deleted[kind], noun) for kind, noun in _NOUNS.items() if deleted[kind]) + "."
        )
    else:
        say("Nothing has expired.")
