"""With `otel=True`, links a run to the application's current OpenTelemetry span and puts its verdict there."""

import sys
from typing import TYPE_CHECKING, Any

from lasthop._facts.errors import StoreError
from lasthop._facts.records import RunFilter
from lasthop._runtime.base.containment import contained

if TYPE_CHECKING:
    from lasthop._runtime.state.live_run import LiveRun

_WAIT_S = 1.0
_FIELDS = ("state", "terminal_blocker", "cause", "retry", "retry_safety", "classification_confidence")


def current_span() -> Any:
    """None unless the application uses OpenTelemetry, which Lasthop never imports."""
    with contained:
        if (trace := sys.modules.get("opentelemetry.trace")) is not None:
            span = trace.get_current_span()
            return span if span.get_span_context().is_valid else None
    return None


def trace_id_of(span: Any) -> str | None:
    return None if span is None else f"{span.get_span_context().trace_id:032x}"


def put_verdict(run: "LiveRun") -> None:
    """Waits for the store, briefly: only that knows the task's other attempts and other processes' writes."""
    span, recorder, run_id = run.host_span, run.recorder, run.header.id
    with contained:
        # Every field is set, since an earlier attempt's may be on the same span.
        attributes: dict[str, object] = dict.fromkeys(_FIELDS, "unknown") | {"findings": []}
        try:
            if not (recorder.is_away or recorder.hangs):
                store = recorder.connector.open(_WAIT_S, can_do_without=True)
                for each in store.runs.diagnose(RunFilter(ids=(run_id,))) if recorder.flush(_WAIT_S) else ():
                    attributes = {name: getattr(each.verdict, name) or "" for name in _FIELDS}
                    attributes["findings"] = sorted({finding.code for _, finding in each.family_findings()})
        except StoreError as error:
            recorder.note_hang(error)
        span.set_attributes({f"lasthop.{name}": value for name, value in {"run_id": run_id, **attributes}.items()})
