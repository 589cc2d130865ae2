"""Opens the store off the caller's thread, so that every wait for it can be bounded."""

import importlib
import os
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from lasthop._facts.errors import StoreError
from lasthop._runtime.containment import contain
from lasthop._runtime.settings import Settings
from lasthop._store.fork_gate import fork_gate

if TYPE_CHECKING:
    from lasthop._store.store import Store


class Connector:
    def __init__(self, settings: Settings) -> None:
        self.store: Store | None = None
        self._settings = settings
        self._lock = threading.Lock()
        self._attempt: threading.Event | None = None
        self._imported = threading.Event()
        self._problem = ""

    @property
    def may_exist(self) -> bool:
        path = self._settings.url.path
        return self.store is not None or path is None or os.path.exists(path)

    def open(self, timeout: float | None = None) -> "Store":
        """The time that imports take is not counted against `timeout`: it says nothing about the store."""
        if self.store is not None:
            return self.store
        with self._lock:
            attempt, is_new = self._attempt or threading.Event(), self._attempt is None
            self._attempt = attempt
        if is_new:
            try:
                threading.Thread(target=self._open, args=(attempt,), name="lasthop-open", daemon=True).start()
            except RuntimeError:  # no thread can start while the interpreter shuts down
                self._open(attempt)
        self._imported.wait(30)
        if not attempt.wait(timeout):
            raise StoreError(f"Cannot use the store at {self._settings.url}: no answer within {timeout:g} s")
        if self.store is None:
            raise StoreError(self._problem)
        return self.store

    def _open(self, attempt: threading.Event) -> None:
        try:
            with fork_gate:
                from lasthop._store.store import Store

                with suppress(ImportError):  # opening the store says which extra is missing
                    importlib.import_module("lasthop._store." + ("sqlite" if self._settings.url.path else "postgresql"))
            self._imported.set()
            self.store = self.store or Store(self._settings.url, self._settings.lost_after)
        except StoreError as error:
            self._problem = str(error)
        except Exception as error:
            self._problem = f"Cannot use the store at {self._settings.url}: {type(error).__name__}: {error}"
            contain(error)
        finally:
            self._attempt = None
            self._imported.set()
            attempt.set()
