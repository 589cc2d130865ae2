"""Imports what the background threads will need, on the application's own thread.

A module that is half imported is already in `sys.modules`, where other code looks: openai 2 uses any `httpx2` that it
finds there. So nothing is imported in the background.
"""

import functools
import importlib

from lasthop._runtime.base.containment import contained
from lasthop._runtime.journal.connector import Connector
from lasthop._runtime.journal.spool import Spool
from lasthop._store.db.fork_barrier import fork_barrier


def load_for_runs(connector: Connector, spool: Spool) -> None:
    """Before a run opens, so that no model call of any run is under way."""
    if not connector.is_loaded:
        with contained, fork_barrier:
            importlib.import_module("httpx2")  # the price list imports it
            connector.load()
            if spool.waiting():
                load_prices()


@functools.cache
def load_prices() -> None:
    with contained, fork_barrier:
        from lasthop._wire.billing.prices import listed_as

        listed_as("gpt-4o")  # the list itself is read at the first question
