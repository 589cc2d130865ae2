"""Whether a trace shows its run's end, and what ended it."""

from typing import NamedTuple

from msgspec.structs import replace

from lasthop._facts.facts import Failure, fact_id
from lasthop._facts.traces import Fault, Kind, SeenSpan, Signal, message_seq
from lasthop._facts.vocabulary import Cause, Owner, Stage
from lasthop._ingest.tree import Tree

_CLOCK_SKEW_S = 1.0


class End(NamedTuple):
    at: float | None
    """None if the trace does not show it."""
    missing_parents: int
    failure: Failure | None = None
    is_paused: bool = False
    is_recovered: bool = False
    """The last model call was a tool's, and that tool returned all the same."""


def own_failure(run_id: str, span: SeenSpan, failure: Failure) -> Failure:
    kind = span.fault.type if span.fault else None
    return replace(failure, error_type=kind, source=fact_id(run_id, message_seq(span.id)))


def end_of(run_id: str, tree: Tree, failures: dict[str, Failure]) -> End:
    """`failures` are those of the calls, by span."""
    outermost = _outermost(tree)
    missing = len({span.parent for span in tree.tops if span.parent and span not in outermost}) + tree.has_cycle
    if not outermost or any(span.end is None for span in outermost) or _goes_on(tree):
        return End(None, missing)
    end = End(max(span.end or span.start for span in tree.spans), missing)
    last_turn = next((call for call in reversed(tree.calls) if call.generation), None)
    since = tree.calls[tree.calls.index(last_turn) :] if last_turn else tree.calls
    around = list(tree.above(last_turn)) if last_turn else []
    # A tool that asks a model of its own began before that call, and ends after it.
    tools_around = [span for span in around if span.kind == Kind.TOOL]
    end = end._replace(is_recovered=any(tool.fault is None and tool.end for tool in tools_around))
    frames = [span for span in _frames(tree, outermost, since) if span.fault and span.fault.signal != Signal.JUMP]
    signals = {span.fault.signal for span in (*frames, *since[-1:]) if span.fault}
    if Signal.PAUSE in signals:
        return end._replace(is_paused=True)
    if Signal.CANCEL in signals and (frames or since[-1].generation):
        return end._replace(failure=Failure.of(Stage.ORCHESTRATION, Cause.CANCELLED, timeout_owner=Owner.UNKNOWN))
    if not frames:
        return end
    suspects = [*since[end.is_recovered :], *tools_around]
    return end._replace(failure=_blame(run_id, frames, [call for call in suspects if call.id in failures], failures))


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
    return not any((span.end or 0) + _CLOCK_SKEW_S >= last.start for span in around) and last.parent is not None


def _frames(tree: Tree, outermost: list[SeenSpan], since: list[SeenSpan]) -> list[SeenSpan]:
    """The spans around the run's last step. One that failed elsewhere, such as a lookup's 404, stopped nothing."""
    last = since[-1] if since else None
    around: list[SeenSpan] = []
    for span in tree.above(last) if last else ():
        around = [] if span.kind == Kind.TOOL else [*around, span]
    later = [
        span
        for span in tree.spans
        if span.kind == Kind.AGENT
        and (last is None or span.start >= last.start)
        and span.fault
        and not any(each.kind == Kind.TOOL for each in tree.above(span))
    ]
    frames = [*around, *later, *(span for span in outermost if last is None or (span.end or 0) >= last.start)]
    return [span for span in frames if span.kind not in (Kind.MODEL, Kind.TOOL)]


def _blame(run_id: str, frames: list[SeenSpan], failed: list[SeenSpan], failures: dict[str, Failure]) -> Failure:
    faults = [span.fault or Fault() for span in frames]
    for call in failed:
        if call.fault and any(map(call.fault.is_like, faults)):
            return failures[call.id]
    if turn := next((call for call in failed if call.generation), None):
        # Frameworks wrap a provider's error in words of their own.
        return failures[turn.id]
    telling = next((span for span in reversed(frames) if span.fault and span.fault.type), frames[0])
    if telling.fault and telling.fault.failure and telling.fault.failure.cause != Cause.UNKNOWN:
        return own_failure(run_id, telling, replace(telling.fault.failure, inferred=True))
    if raised := [call for call in failed if call.fault]:
        return replace(failures[raised[-1].id], inferred=True)
    return own_failure(run_id, telling, Failure.of(Stage.ORCHESTRATION, Cause.APPLICATION_ERROR))
