"""Where the workers' queue is. All in it can be rebuilt from the store."""

import sqlite3
import time
from contextlib import closing, suppress
from typing import Any

from lasthop._store.db.files import write_private_file
from lasthop._store.db.location import Location
from lasthop._store.db.url_parameters import parameters_of

_WAL_TRIES = 50
_LONGEST_NAME = 63


def queue_settings(store: Location) -> dict[str, Any]:
    """As DBOS takes them."""
    url, path = store.sibling("queue")
    if path is not None:
        _prepare_file(path)
        return {"system_database_url": url}
    from lasthop._store.agents.queue_engine import queue_engine

    # Stores in two schemas of one database must not take each other's calls.
    schema = parameters_of(url).schema
    name = "lasthop_queue" if schema in (None, "public") else f"lasthop_queue_{schema}"
    return {
        "system_database_engine": queue_engine(store),
        "dbos_system_schema": name.encode()[:_LONGEST_NAME].decode(errors="ignore"),
    }


def _prepare_file(path: str) -> None:
    with suppress(FileExistsError):
        write_private_file(path, b"")
    for _ in range(_WAL_TRIES):  # the switch fails at once while another worker makes it
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        time.sleep(0.1)
