"""Reads error records back, and logs into them."""

import logging
from contextlib import contextmanager

from lasthop._facts.error_records import ErrorFilter
from lasthop._runtime.errors.api import flush_errors, open_error_store
from lasthop._runtime.errors.handler import ErrorHandler
from lasthop._runtime.journal import process
from lasthop._store.errors.tables import metadata
from tests.support.stores import StoreUnderTest


def flushed_store():
    assert flush_errors(60)
    return open_error_store()


def records(**wanted):
    """Oldest first."""
    return flushed_store().records(ErrorFilter(limit=10_000, **wanted))[::-1]


def groups(**wanted):
    return flushed_store().groups(ErrorFilter(limit=10_000, **wanted))


def error_database():
    return StoreUnderTest(process.recorder().settings.errors_location.url)


def dump():
    flushed_store()
    return error_database().dump(*metadata.tables)


def lock_out_error_writers():
    """Until the returned connection is closed."""
    database = error_database()
    connection = database.connect()
    connection.execute("BEGIN IMMEDIATE" if database.is_sqlite else "BEGIN; LOCK lasthop_errors IN EXCLUSIVE MODE")
    return connection


@contextmanager
def handling(name="app", **options):
    logger, handler = logging.getLogger(name), ErrorHandler(**options)
    logger.addHandler(handler)
    try:
        yield logger
    finally:
        logger.removeHandler(handler)
