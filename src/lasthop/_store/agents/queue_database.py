"""Where the workers' queue is. All in it can be rebuilt from the store."""

import sqlite3
import time
from contextlib import closing, suppress

from lasthop._store.db.files import write_private_file
from lasthop._store.db.location import Location

_WAL_TRIES = 50


def prepared_queue_url(store: Location) -> str:
    url, path = store.sibling("queue")
    if path is None:
        return url
    with suppress(FileExistsError):
        write_private_file(path, b"")
    for _ in range(_WAL_TRIES):  # the switch fails at once while another worker makes it
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        time.sleep(0.1)
    return url
