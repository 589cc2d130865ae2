"""Opens a store off the caller's thread, so that every wait for it can be bounded."""

import importlib
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Generic, TypeVar

from lasthop._facts.errors import StoreError
from lasthop._runtime.base.containment import contain
from lasthop._runtime.base.settings import Settings
from lasthop._store.db.fork_barrier import fork_barrier
from lasthop._store.db.location import Location
from lasthop._store.db.outages import no_answer, unusable

if TYPE_CHECKING:
    from lasthop._store.errors.store import ErrorStore
    from lasthop._store.store import Store

_Store = TypeVar("_Store")
_SET_UP_S = 60


class _Connector(ABC, Generic[_Store]):
    def __init__(self, location: Location) -> None:
        self.store: _Store | None = None
        self._location = location
        self._lock = threading.Lock()
        self._attempt: threading.Event | None = None
        self._open_store: Callable[[], _Store] | None = None
        self._problem = ""
        self._is_being_set_up = False

    @property
    def may_exist(self) -> bool:
        path = self._location.path
        return self.store is not None or path is None or os.path.exists(path)

    @property
    def is_loaded(self) -> bool:
        return self._open_store is not None

    def load(self) -> Callable[[], _Store]:
        """Imports all that opening the store takes. See `libraries.py` for why that is not left to the background."""
        if self._open_store is None:
            with fork_barrier:
                open_store = self._import()
                with suppress(ImportError):  # opening the store says which extra is missing
                    importlib.import_module("lasthop._store.db." + ("sqlite" if self._location.path else "postgresql"))
            self._open_store = open_store
        return self._open_store

    def open(self, timeout: float | None = None, *, can_do_without: bool = False) -> _Store:
        """`timeout` is for the store's first answer. Imports, and making its tables, are no outage.

        A caller that `can_do_without` the store does not wait for its tables.
        """
        if self.store is not None:
            return self.store
        with suppress(Exception):  # the attempt meets it again, and reports it
            self.load()
        with self._lock:
            attempt, is_new = self._attempt or threading.Event(), self._attempt is None
            self._attempt = attempt
        if is_new:
            try:
                threading.Thread(target=self._open, args=(attempt,), name="lasthop-open", daemon=True).start()
            except RuntimeError:  # no thread can start while the interpreter shuts down
                self._open(attempt)
        if not attempt.wait(timeout):
            if self._is_being_set_up and can_do_without:
                raise unusable(self._location, "it is still being set up")
            if not attempt.wait(_SET_UP_S if self._is_being_set_up else 0):
                raise no_answer(self._location, timeout or 0)
        if self.store is None:
            raise StoreError(self._problem)
        return self.store

    @abstractmethod
    def _import(self) -> Callable[[], _Store]:
        """Import the store's code, and give what opens it."""

    def _note_answer(self) -> None:
        # A store that has failed before has had its chance, and holds nobody up again.
        self._is_being_set_up = not self._problem

    def _open(self, attempt: threading.Event) -> None:
        try:
            self.store = self.store or self.load()()
        except StoreError as error:
            self._problem = str(error)
        except Exception as error:
            self._problem = str(unusable(self._location, f"{type(error).__name__}: {error}"))
            contain(error)
        finally:
            self._attempt, self._is_being_set_up = None, False
            attempt.set()


class Connector(_Connector["Store"]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.url)
        self._lost_after = settings.lost_after

    def _import(self) -> "Callable[[], Store]":
        from lasthop._store.store import Store

        return lambda: Store(self._location, self._lost_after, on_answer=self._note_answer)


class ErrorConnector(_Connector["ErrorStore"]):
    def _import(self) -> "Callable[[], ErrorStore]":
        from lasthop._store.errors.store import ErrorStore

        return lambda: ErrorStore(self._location)
