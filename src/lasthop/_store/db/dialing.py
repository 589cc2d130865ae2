"""Makes the PostgreSQL connections of the store and of the workers' queue."""

from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from lasthop._store.db.location import Location
from lasthop._store.db.narrow_text import escape_where_needed
from lasthop._store.db.outages import unusable
from lasthop._store.db.url_parameters import parameters_of

_DEFAULTS = {"connect_timeout": 4, "application_name": "lasthop"}


class Dialer:
    def __init__(self, location: Location) -> None:
        address, given, self.schema = parameters_of(location.url)
        try:
            in_address = conninfo_to_dict(address)
        except (psycopg.Error, UnicodeError):
            # The driver's message would quote the URL, password and all.
            raise unusable(location, "the URL is malformed") from None
        self._parameters: dict[str, Any] = {**_DEFAULTS, **in_address, **given, "client_encoding": "UTF8"}

    def connect(self) -> psycopg.Connection[Any]:
        """In autocommit. It prepares no statements until `prepare_if_direct`."""
        connection = self._reach_the_primary()
        connection.autocommit, connection.prepare_threshold = True, None
        escape_where_needed(connection)
        return connection

    def _reach_the_primary(self) -> psycopg.Connection[Any]:
        parameters = self._parameters
        if "," in f"{parameters.get('host')}{parameters.get('hostaddr')}" and "target_session_attrs" not in parameters:
            try:
                return psycopg.connect(**parameters, target_session_attrs="read-write")
            except psycopg.OperationalError as error:
                if "read-only" not in str(error):  # else a replica still serves those who read
                    raise
        return psycopg.connect(**parameters)


def prepare_if_direct(connection: psycopg.Connection[Any]) -> bool:
    """A prepared statement lives in one server process, and a pooler may give each transaction another.

    A pooler makes up the process id that it tells at login, since requests to cancel must come back to it.
    """
    if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
        connection.prepare_threshold = 5
    return connection.prepare_threshold is not None
