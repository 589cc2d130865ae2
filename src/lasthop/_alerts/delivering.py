"""Sends the alerts that are due. Each destination has a thread while it has work, so a slow one delays no other."""

import functools
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from lasthop._alerts.destinations import Destination, problem_in
from lasthop._diagnosis.reports.alert_wording import event_view
from lasthop._facts.errors import StoreError
from lasthop._facts.operators.events import Delivery, FeedEvent, Gathering
from lasthop._rules.storms import alerts_from
from lasthop._runtime.base.containment import contained, log

if TYPE_CHECKING:
    from lasthop._store.store import Store

HANGS_AFTER_S = 300
_RENEW_EVERY_S = 2


class Courier:
    def __init__(self, store: "Store", stop: threading.Event) -> None:
        self.console_url = ""
        self._store = store
        self._stop = stop
        self._senders: dict[str, threading.Thread] = {}

    def serve(self, destinations: Sequence[Destination]) -> None:
        """Does not wait for any of them."""
        by_id = {self._store.secret.keyed(each.address): each for each in destinations}
        plans = {key: (each.name, functools.partial(_plan, each)) for key, each in by_id.items()}
        for key in self._store.deliveries.plan(plans) if plans else ():
            if not (key in self._senders and self._senders[key].is_alive()):
                self._senders[key] = _started(functools.partial(self._send_all_due, key, by_id[key]))

    def join(self, timeout: float) -> None:
        for sender in list(self._senders.values()):
            sender.join(timeout)

    def _send_all_due(self, key: str, destination: Destination) -> None:
        deliveries = self._store.deliveries
        with contained, suppress(StoreError):  # the sweep reports an outage
            while not self._stop.is_set() and (delivery := deliveries.claim(key)):
                if (problem := self._send(delivery, destination)) is None:
                    self._patiently(functools.partial(deliveries.succeeded, delivery))
                    continue
                if delivery.attempts == 1:
                    log.warning("An alert did not reach the %s, and will be sent again: %s", destination.name, problem)
                deliveries.failed(delivery, problem)
                break

    def _send(self, delivery: Delivery, destination: Destination) -> str | None:
        """Holds the claim meanwhile. Gives what went wrong."""
        problems: list[str] = []

        def send() -> None:
            try:
                destination.send(event_view(delivery.alert, self.console_url))
            except BaseException as error:
                problems.append(problem_in(error))

        sending, give_up_at = _started(send), time.monotonic() + HANGS_AFTER_S
        while True:
            sending.join(_RENEW_EVERY_S)
            if not sending.is_alive():
                return next(iter(problems), None)
            if time.monotonic() > give_up_at or self._stop.is_set():
                return "it did not return in time"
            with suppress(StoreError):
                self._store.deliveries.renew(delivery)

    def _patiently(self, note: Callable[[], None]) -> None:
        """An alert that is not noted as delivered would be sent again."""
        while True:
            with suppress(StoreError):
                return note()
            if self._stop.wait(0.5):
                return None


def _plan(to: Destination, gatherings: dict[str, Gathering], events: list[FeedEvent], now: float) -> list[FeedEvent]:
    return alerts_from(gatherings, filter(to.choice.takes, events), now)


def _started(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="lasthop-alert", daemon=True)
    thread.start()
    return thread
