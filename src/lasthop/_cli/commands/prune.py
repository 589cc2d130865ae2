"""`lasthop prune`"""

from collections import Counter
from typing import Annotated

import typer

from lasthop._cli.lookup import existing_store
from lasthop._cli.options import AsJson, Url
from lasthop._cli.output import print_json, say
from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._facts.moments import DAY_S
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.errors.api import existing_error_store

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
    store = existing_store(url)
    deleted = sum(store.prune_steps(settings.keep_days * DAY_S) if store else (), Counter[str]())
    with existing_error_store(settings.errors_location) as errors:
        deleted += Counter(errors=sum(errors.prune_steps()) if errors else 0)
    if as_json:
        print_json({kind: deleted[kind] for kind in _NOUNS})
    elif deleted:
        say(
            "Deleted " + ", ".join(counted(deleted[kind], noun) for kind, noun in _NOUNS.items() if deleted[kind]) + "."
        )
    else:
        say("Nothing has expired.")
