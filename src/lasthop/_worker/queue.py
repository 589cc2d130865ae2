"""The queue and its delays, on DBOS.

It holds only calls to look at a session or a timer. The store decides what is due and who has a session, so a call that
is lost is made again, and one that comes twice does nothing.
"""

import contextvars
import functools
import hashlib
import logging
import threading
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import cast

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetEnqueueOptions

from lasthop._facts.moments import DAY_S
from lasthop._store.agents.queue_database import queue_settings
from lasthop._store.db.location import Location
from lasthop._store.db.outages import unusable

_POLL_S = 0.25
_KEEP_FINISHED_S = 60
_LOG_AGAIN_S = 60


class Queue:
    def __init__(self, store: Location, worker_id: str, work: Callable[[str, str | None], None]) -> None:
        """`work` gets an agent and a session, or None for its timer."""
        self._store = store
        config: DBOSConfig = {
            "name": "lasthop",
            "application_version": "1",  # DBOS would take a hash of the code, and strand work at every upgrade
            "executor_id": worker_id,
            "serializer": DBOSPortableJSONSerializer(),
            "enable_otlp": False,
            "use_listen_notify": False,
            "log_level": "WARNING",
        }
        DBOS(config=cast(DBOSConfig, config | queue_settings(store)))
        logging.getLogger("dbos").addFilter(_OnceInAWhile())

        @DBOS.workflow(name="lasthop.look")
        def look(agent: str, session: str | None) -> None:
            contextvars.Context().run(work, agent, session)

        self._look = look

    def start(self, agents: Iterable[str], concurrency: int) -> None:
        # Timers have their own queue, so that they fire while every place for a run is taken.
        limits = {_queue_name(agent, is_timer): concurrency for agent in agents for is_timer in (False, True)}
        DBOS.listen_queues(list(limits))
        try:
            DBOS.launch()
        except Exception as error:
            raise unusable(self._store.sibling("queue"), error) from None
        for name, limit in limits.items():
            DBOS.register_queue(
                name, worker_concurrency=limit, polling_interval_sec=_POLL_S, on_conflict="always_update"
            )

    def offer(self, agent: str, session: str | None, identity: str, delay_s: float) -> None:
        """Does nothing while an offer with this identity is in the queue."""
        with SetEnqueueOptions(
            deduplication_id=_digest(identity),
            duplication_policy="return-existing",
            delay_seconds=delay_s if delay_s > 0 else None,
        ):
            DBOS.enqueue_workflow(_queue_name(agent, session is None), self._look, agent, session)
        self.nudge(agent, is_timer=session is None)

    def nudge(self, agent: str, *, is_timer: bool = False) -> None:
        DBOS.wake_queue(_queue_name(agent, is_timer))

    def release(self, worker_id: str) -> None:
        """A lost worker's calls would stay in the queue for ever, and keep their like out of it."""
        for call in DBOS.list_workflows(executor_id=worker_id, status="PENDING", load_input=False, load_output=False):
            DBOS.cancel_workflow(call.workflow_id)

    def tidy(self) -> None:
        before = datetime.fromtimestamp(time.time() - _KEEP_FINISHED_S, UTC).isoformat()
        ended = ["SUCCESS", "ERROR", "CANCELLED"]
        old = DBOS.list_workflows(status=ended, end_time=before, limit=2000, load_input=False, load_output=False)
        if old:
            DBOS.delete_workflows([call.workflow_id for call in old])

    def stop_taking(self) -> None:
        """Calls under way go on."""
        close = functools.partial(DBOS.destroy, workflow_completion_timeout_sec=DAY_S)
        threading.Thread(target=close, name="lasthop-queue-close", daemon=True).start()


class _OnceInAWhile(logging.Filter):
    """During an outage each of DBOS's pollers would log several times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("DBOS failed to launch"):  # `start` says it in one line
            return False
        place = record.pathname, record.lineno
        if is_news := record.created - self._logged_at.get(place, 0) > _LOG_AGAIN_S:
            self._logged_at[place] = record.created
        return is_news


def _queue_name(agent: str, is_timer: bool) -> str:
    return f"lasthop-{'timer' if is_timer else 'runs'}-{_digest(agent)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
