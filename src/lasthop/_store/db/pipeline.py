"""Several PostgreSQL statements in one round trip."""

import selectors
from collections.abc import Mapping, Sequence
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer

from lasthop._store.db.database import Compiled, Query, driver_of

COMMIT = Compiled("COMMIT")
_SUCCEEDED = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK)
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Pipeline:
    """Sends statements without waiting for each one's answer. After an error, the connection must be discarded.

    It drives libpq itself, since psycopg's cursors and pipeline cost more than the round trips that they save.
    """

    def __init__(self, driver: psycopg.Connection[Any]) -> None:
        self._link = driver.pgconn
        self._encoding = driver.info.encoding
        self._values = Transformer(driver)
        self._prepared: dict[str, bytes] = {}
        self.ahead: list[tuple[Query, list[Any]]] = []
        """What ran along with this transaction's BEGIN, with its rows."""
        self._queue: list[tuple[str, Sequence[Any] | None, Sequence[pq.Format] | None]] = []
        """Kept here until `finish`: the server's limits do not cover a client that freezes in mid-pipeline."""
        self._selector = _Selector()
        self._selector.register(self._link.socket, selectors.EVENT_READ)

    def begin(self, opening: Sequence[Query], ahead: Sequence[Query]) -> None:
        for query in opening:
            self.add(*query)
        self.ahead = list(zip(ahead, self.run_all(ahead), strict=True))

    def run_all(self, queries: Sequence[Query]) -> list[list[Any]]:
        skipped = len(self._queue)
        for query in queries:
            self.add(*query)
        return self.finish(skipped)

    def run(self, statement: Compiled, parameters: Mapping[str, Any]) -> list[Any]:
        for place, (query, rows) in enumerate(self.ahead):
            if query == (statement, parameters):
                del self.ahead[place]
                return rows
        return self.run_all([(statement, parameters)])[0]

    def add(self, statement: Compiled, parameters: Mapping[str, Any]) -> None:
        if not statement.order:
            self._queue.append((statement.sql, None, None))
            return
        values = statement.values(parameters)
        formats = [PyFormat.BINARY if type(value) is bytes else PyFormat.TEXT for value in values]
        self._queue.append((statement.sql, self._values.dump_sequence(values, formats), self._values.formats))

    def commit(self) -> None:
        """The server skips it if an earlier statement fails."""
        if self._link.transaction_status != pq.TransactionStatus.IDLE:
            self.add(COMMIT, {})
        self.finish()

    def finish(self, skipped: int = 0) -> list[list[Any]]:
        """Send what is queued, wait for every answer, and return the rows of all but the first `skipped`."""
        if not self._queue:
            return []
        self._link.enter_pipeline_mode()
        wanted = self._send_queue()
        self._link.pipeline_sync()
        self._flush()
        results = []
        for is_wanted in wanted:
            result = self._next_result()
            if result.status not in _SUCCEEDED:
                raise psycopg.errors.error_from_result(result, self._encoding)
            if is_wanted:
                results.append(result)
        self._next_result()  # the sync's
        self._link.exit_pipeline_mode()
        return [self._rows_of(result) for result in results[skipped:]]

    def _send_queue(self) -> list[bool]:
        """For each answer that is due, whether it is a statement's own, and not that to its preparation."""
        queue, self._queue, wanted = self._queue, [], []
        for sql, values, formats in queue:
            if values is None:
                self._link.send_query_params(sql.encode(), None)
            else:
                if sql not in self._prepared:
                    self._prepared[sql] = f"lasthop_{len(self._prepared)}".encode()
                    self._link.send_prepare(self._prepared[sql], sql.encode())
                    wanted.append(False)
                self._link.send_query_prepared(self._prepared[sql], values, formats)
            wanted.append(True)
        return wanted

    def _flush(self) -> None:
        while self._link.flush():
            # The server stops reading if its answers are not read.
            self._selector.modify(self._link.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            self._selector.select()
            self._selector.modify(self._link.socket, selectors.EVENT_READ)
            self._link.consume_input()

    def _next_result(self) -> pq.abc.PGresult:
        """The watchdog ends an overdue wait."""
        for _ in range(2):  # libpq puts a None between two statements' results
            while self._link.is_busy():
                self._selector.select()
                self._link.consume_input()
            if (result := self._link.get_result()) is not None:
                return result
        raise psycopg.OperationalError("the connection is lost")

    def _rows_of(self, result: pq.abc.PGresult) -> list[Any]:
        if not result.ntuples:
            return []
        self._values.set_pgresult(result)
        return self._values.load_rows(0, result.ntuples, tuple)


def pipeline_of(connection: sa.Connection) -> Pipeline:
    pipeline: Pipeline | None = connection.info.get("pipeline")
    if pipeline is None:
        pipeline = connection.info["pipeline"] = Pipeline(driver_of(connection))
    return pipeline


def catch_up(connection: sa.Connection, *statement: object) -> None:
    """What was sent runs before whatever SQLAlchemy runs next."""
    if pipeline := connection.info.get("pipeline"):
        pipeline.finish()
