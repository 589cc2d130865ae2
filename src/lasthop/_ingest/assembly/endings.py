"""Whether a trace shows its run's end, and what ended it."""

from typing import NamedTuple

from msgspec.structs import replace

from lasthop._facts.facts import Failure, fact_id
from lasthop._facts.traces import Kind, SeenSpan, Signal, message_seq
from lasthop._facts.vocabulary import Cause, Owner, Stage
from lasthop._ingest.assembly.tree import Tree

_CLOCK_SKEW_S = 1.0


class End(NamedTuple):
    at: float | None
    """None if the trace does not show it."""
    missing_parents: int
    failure: Failure | None = None
    is_paused: bool = False


def own_failure(run_id: str, span: SeenSpan, failure: Failure) -> Failure:
    """The failure with this span's type of error, and the place of its message."""
    kind = span.fault.type if span.fault else None
    return replace(failure, error_type=kind, source=fact_id(run_id, message_seq(span.id)))


def end_of(run_id: str, tree: Tree, failures: dict[str, Failure]) -> End:
    """`failures` are those of the calls, by span."""
    outermost = _outermost(tree)
    missing = len({span.parent for span in tree.tops if span.parent and span not in outermost}) + tree.has_cycle
    if not outermost or any(span.end is None for span in outermost) or _goes_on(tree):
        return End(None, missing)
    end = End(max(span.end or span.start for span in tree.spans), missing)
    last_turn = max((call for call in reversed(tree.calls) if call.generation), key=tree.replied_at, default=None)
    last_calls = _calls_from(tree, last_turn)
    frames = _failed_frames(tree, outermost, last_calls[-1] if last_calls else None)
    signals = {span.fault.signal for span in (*frames, *last_calls[-1:]) if span.fault}
    if Signal.PAUSE in signals or _is_interrupted_after(tree):
        return end._replace(is_paused=True)
    if Signal.CANCEL in signals and (frames or last_calls[-1].generation):
        return end._replace(failure=Failure.of(Stage.ORCHESTRATION, Cause.CANCELLED, timeout_owner=Owner.UNKNOWN))
    return end._replace(failure=_blocker(run_id, tree, failures, last_turn, frames))


def _is_interrupted_after(tree: Tree) -> bool:
    """A graph's step that waits for a person stands beside the last call, and the graph itself ends well."""
    since = tree.calls[-1].start if tree.calls else 0
    return any(span.start >= since and span.fault and span.fault.signal == Signal.PAUSE for span in tree.spans)


def _calls_from(tree: Tree, turn: SeenSpan | None) -> list[SeenSpan]:
    """The turn, and the tool calls that began after it."""
    if turn is None:
        return tree.calls
    return [turn, *(call for call in tree.calls[tree.calls.index(turn) + 1 :] if call.call)]


def _blocker(
    run_id: str, tree: Tree, failures: dict[str, Failure], last_turn: SeenSpan | None, frames: list[SeenSpan]
) -> Failure | None:
    # A tool that asks a model of its own began before that call, and ends after it.
    tools_around = [span for span in tree.above(last_turn) if span.kind == Kind.TOOL] if last_turn else []
    is_recovered = any(tool.fault is None and tool.end for tool in tools_around)
    unrecovered = None if is_recovered or last_turn is None else failures.get(last_turn.id)
    if not frames:
        return unrecovered
    for call in tree.calls:
        is_recent = last_turn is None or (call.end or 0) > last_turn.start
        if is_recent and call.id in failures and _reached(call, frames):
            return failures[call.id]
    # Frameworks wrap a provider's error in words of their own.
    if unrecovered:
        return unrecovered
    suspects = (*_calls_from(tree, last_turn), *tools_around)
    raised = [failures[call.id] for call in suspects if call.call and call.fault and call.id in failures]
    return _blame(run_id, frames, raised)


def _reached(call: SeenSpan, frames: list[SeenSpan]) -> bool:
    """The call's own error shows again in a span around it."""
    return any(call.fault and frame.fault and call.fault.is_like(frame.fault) for frame in frames)


def _outermost(tree: Tree) -> list[SeenSpan]:
    """The spans whose end is the run's. A caller in another service may never send its own."""
    if roots := [span for span in tree.tops if span.parent is None]:
        return roots
    held = {[call, *tree.above(call)][-1].id for call in (*tree.calls[:1], *tree.calls[-1:])}
    top = tree.by_id[held.pop()] if len(held) == 1 else None
    return [top] if top and top in tree.tops and (top.is_entry or top.kind == Kind.AGENT) else []


def _goes_on(tree: Tree) -> bool:
    """A request that only starts an agent ends before that does, and the agent's own span comes last."""
    if not tree.calls:
        return False
    last = tree.calls[-1]
    if last.fault or (last.generation and last.generation.calls == []):
        return False
    around = [span for span in tree.spans if span.kind not in (Kind.MODEL, Kind.TOOL, Kind.HTTP)]
    if last.parent is None:  # nothing wraps the loop, so each of its calls is a trace
        return bool(last.generation and (last.generation.calls or last.generation.promises_a_call))
    return not any((span.end or 0) + _CLOCK_SKEW_S >= last.start for span in around)


def _failed_frames(tree: Tree, outermost: list[SeenSpan], last: SeenSpan | None) -> list[SeenSpan]:
    """Those around the run's last call. A span that failed elsewhere, such as a lookup's 404, stopped nothing."""
    around: list[SeenSpan] = []
    for span in tree.above(last) if last else ():
        around.append(span)
        if span.kind == Kind.TOOL:
            around.clear()
    later = [
        span
        for span in tree.spans
        if span.kind == Kind.AGENT
        and (last is None or span.start >= last.start)
        and span.fault
        and span.id not in tree.inside_a_tool
    ]
    frames = [*around, *later, *(span for span in outermost if last is None or (span.end or 0) >= last.start)]
    failed = (span for span in frames if span.fault and span.fault.signal != Signal.JUMP)
    return [span for span in failed if span.kind not in (Kind.MODEL, Kind.TOOL)]


def _blame(run_id: str, frames: list[SeenSpan], raised_by_tools: list[Failure]) -> Failure:
    telling = next((span for span in reversed(frames) if span.fault and span.fault.type), frames[0])
    failure = telling.fault.failure if telling.fault else None
    if failure and failure.stage == Stage.ORCHESTRATION:  # a session's own word on its end
        return own_failure(run_id, telling, failure)
    if failure and failure.cause != Cause.UNKNOWN:
        return own_failure(run_id, telling, replace(failure, inferred=True))
    if raised_by_tools:
        return replace(raised_by_tools[-1], inferred=True)
    return own_failure(run_id, telling, Failure.of(Stage.ORCHESTRATION, Cause.APPLICATION_ERROR))
