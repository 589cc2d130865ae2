"""Deleting what has expired."""

from collections import Counter
from typing import TYPE_CHECKING

from lasthop._facts.moments import DAY_S
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.errors.api import existing_error_store

if TYPE_CHECKING:
    from lasthop._store.store import Store


def prune(store: "Store | None", settings: Settings) -> Counter[str]:
    """How much was deleted, by kind."""
    deleted = sum(store.retention.prune_steps(settings.keep_days * DAY_S) if store else (), Counter[str]())
    with existing_error_store(settings.errors_location) as errors:
        return deleted + Counter(errors=sum(errors.prune_steps()) if errors else 0)


def last_pruned(store: "Store") -> float | None:
    return store.retention.last_pruned()
