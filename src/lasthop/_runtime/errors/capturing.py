"""The one path from an exception or a message to a queued record. Nothing on it waits for the store or raises."""

import socket
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from lasthop._facts.error_records import LEVELS, Amendment, ErrorRecord
from lasthop._facts.records import RunHeader
from lasthop._facts.vocabulary import Mode
from lasthop._runtime.base.containment import contained, log
from lasthop._runtime.base.exceptions import error_text, location_of
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.errors import fingerprint
from lasthop._runtime.errors.fingerprint import Identity
from lasthop._runtime.errors.marks import Sighting, WebRequest, current_request, faults_in, marks_of, run_left_by
from lasthop._runtime.errors.text import MAX_MESSAGE, bounded, id_text, tag_texts, traceback_text
from lasthop._runtime.errors.writers import error_writer
from lasthop._runtime.journal import process
from lasthop._runtime.state import context
from lasthop._runtime.state.live_run import open_runs

Tags = Mapping[str, Any]
_MAX_PATH = 500
_this_thread = threading.local()


@dataclass(kw_only=True)
class Occurrence:
    """An error as its source saw it. Nothing in it is redacted yet."""

    source: str
    level: str = "error"
    error: BaseException | None = None
    message: str = ""
    identity: Identity | None = None
    """Needed only without an exception, as is `location`."""
    location: str | None = None
    logger: str | None = None
    likely_run: RunHeader | None = None
    """Serves if the exception names no run and none is open."""
    default_tags: Tags | None = None
    tags: Tags | None = None
    session: object = None
    task: object = None
    run_id: object = None
    request_id: object = None


def record(describe: Callable[[], Occurrence | None]) -> str | None:
    """The id of the error's record, if it has one. `describe` may run the host's code, so it is called in here."""
    # What is logged meanwhile, by us or by an exception's `__str__`, must not come back in.
    if getattr(_this_thread, "is_recording", False):
        return None
    _this_thread.is_recording = True
    try:
        with contained:
            if process.recorder().settings.mode is not Mode.OFF and (seen := describe()):
                return _record(seen, current_request.get())
        return None
    finally:
        _this_thread.is_recording = False


def amend(sighting: Sighting, request: WebRequest | None, level: str | None = None) -> None:
    """An exception that a worker thread logged as a warning may yet go unhandled, and end a request with a 500."""
    known = sighting.level, sighting.status, sighting.request
    sighting.level = max(sighting.level, level or sighting.level, key=LEVELS.__getitem__)
    if request is not None:
        sighting.status, sighting.request = request.status, request
    if sighting.record_id is not None and known != (sighting.level, sighting.status, sighting.request):
        writer, request_id = error_writer(), request.id if request else None
        writer.backlog.amend(Amendment(sighting.record_id, sighting.level, sighting.status, request_id))
        writer.start()


def _record(seen: Occurrence, request: WebRequest | None) -> str | None:
    if seen.error is None:
        return _queue(seen, None, request)
    faults = faults_in(seen.error)
    if not faults:
        return None
    status = request.status if request else None
    new = [fault for fault in faults if _sighting_of(fault, request) is None]
    sighting = marks_of(faults[0]).sighting
    if new or sighting is None:
        sighting = Sighting(_queue(seen, (new or faults)[0], request), seen.level, status, request)
        for fault in new:
            marks_of(fault).sighting = sighting
    amend(sighting, request, seen.level)
    if request and LEVELS[seen.level] >= LEVELS["error"]:
        request.sighting = sighting
    return sighting.record_id


def _sighting_of(fault: BaseException, request: WebRequest | None) -> Sighting | None:
    """One instance that fails several requests is an error of each."""
    sighting = marks_of(fault).sighting
    return sighting if sighting and (request is None or sighting.request in (None, request)) else None


def _queue(seen: Occurrence, fault: BaseException | None, request: WebRequest | None) -> str | None:
    identity = seen.identity if fault is None else fingerprint.of_exception(fault)
    assert identity is not None
    writer = error_writer()
    try:
        # Before the traceback is formatted and redacted, which is most of the cost.
        if not writer.backlog.admits(identity):
            return None
        made = _redacted(seen, fault, request, identity.fingerprint, writer.backlog.keep_s)
        writer.backlog.put(made)
        return made.id
    except Exception:
        writer.backlog.count_dropped(identity.fingerprint)
        raise
    finally:
        writer.start()


def _redacted(
    seen: Occurrence, fault: BaseException | None, request: WebRequest | None, fingerprint: str, keep_s: float
) -> ErrorRecord:
    now, run = time.time(), _run_of(seen, fault, request)
    location = seen.location if fault is None else location_of(fault) or seen.location
    return ErrorRecord(
        id=new_id(),
        at=now,
        fingerprint=fingerprint,
        level=seen.level,
        source=seen.source,
        error_type=None if fault is None else bounded(type(fault).__name__),
        message=_message(seen.message, "" if fault is None else error_text(fault)),
        location=location and bounded(location),
        traceback=None if seen.error is None else traceback_text(seen.error),
        logger=seen.logger and bounded(seen.logger),
        request_id=id_text(seen.request_id) or (request.id if request else None),
        method=bounded(request.method) if request else None,
        path=bounded(request.path, _MAX_PATH) if request else None,
        status=request.status if request else None,
        run_id=run.id if run else id_text(seen.run_id),
        correlation_id=run.correlation_id if run else None,
        agent=run.agent if run else None,
        session=id_text(seen.session) or (run.session if run else None),
        task=id_text(seen.task) or (run.task if run else None),
        tags=_tags(seen, request, run),
        host=bounded(socket.gethostname()),
        expires_at=now + keep_s,
    )


def _message(said: str, own: str) -> str:
    # Each on its own: after "Bad password" and a colon, the exception's first word would look like one.
    parts = [said] if own in said else [said.strip(), own]
    return ": ".join(bounded(part, MAX_MESSAGE) for part in parts if part).strip()[:MAX_MESSAGE]


def _run_of(seen: Occurrence, fault: BaseException | None, request: WebRequest | None) -> RunHeader | None:
    named = id_text(seen.run_id)
    run = open_runs(process.recorder()).get(named) if named else context.run_for_calls()
    left = None if fault is None else run_left_by(fault)
    candidates = (left, run.header if run else None, seen.likely_run, request.latest_run if request else None)
    return next((each for each in candidates if each and named in (None, each.id)), None)


def _tags(seen: Occurrence, request: WebRequest | None, run: RunHeader | None) -> dict[str, str]:
    """The more specific source wins."""
    readers: list[Callable[[], Tags | None]] = [
        lambda: seen.default_tags,
        *(request.tag_readers if request else ()),
        lambda: run.tags if run else None,
        lambda: seen.tags,
    ]
    tags: dict[str, str] = {}
    for read in readers:
        try:
            tags.update(tag_texts(read() or {}))
        except Exception as error:
            log.warning("An error is recorded without some tags, since reading them raised %s.", type(error).__name__)
    return tags
