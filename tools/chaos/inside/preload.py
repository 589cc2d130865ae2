"""Imported once by the parent that forks the victims, so that a killed one is back in milliseconds."""

import gc
import importlib

from lasthop._facts.redaction import redact_text
from tests.support.isolation import isolate

_SLOW_MODULES = (
    "encodings.idna",  # else a fork may meet its first import, and hang
    "genai_prices.data",
    "httpcore2",
    "lasthop._cli",
    "lasthop._gateway.server",
    "lasthop._store.errors.store",
    "lasthop._store.db.postgresql",
    "lasthop._store.db.sqlite",
    "lasthop._worker.worker",
    "lasthop.web._app",
    "openai.resources.chat",
    "sqlalchemy.dialects.postgresql.psycopg",
    "tools.chaos.inside.boot",
    "uvicorn",
)

isolate()
for module in _SLOW_MODULES:
    importlib.import_module(module)
redact_text("password=" * 100)  # its patterns take long to compile
gc.freeze()
