"""Reads from a request, or from a call, which earlier writes the conversation knows of."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from lasthop._facts.effects import TurnKnowledge
from lasthop._rules.tool_results import failure_in
from lasthop._wire.values import NOT_JSON, may_be_json, parse

_TOKEN = re.compile(r"\d+|[^\W\d_]+")
# What serialisers add to a value or spell differently, such as the T and Z of a time.
_NOISE = frozenset({"t", "z", "0", "none", "null", "redacted"})
_WRAPPERS = frozenset({"result", "output", "content", "return", "value", "text", "type", "json", "response"})


def shows_result(shown: str, recorded: object) -> bool:
    """Whether a tool message holds this result, as JSON, as a `repr` or as plain text."""
    parsed = parse(shown) if may_be_json(shown) else NOT_JSON
    present = _tokens(shown if parsed is NOT_JSON else parsed)
    wanted = _tokens(recorded)
    if not wanted <= present:
        # A `repr` escapes its newlines.
        present = _tokens(re.sub(r"\\[nrt]", " ", shown))
    if not wanted <= present or (failure_in(shown, is_write=True) and not failure_in(recorded, is_write=True)):
        return False
    # A bare value such as "ok" or 1 could be part of any sentence, so nothing else may stand beside it.
    return (isinstance(recorded, dict) and bool(wanted)) or present - wanted <= _WRAPPERS


def _tokens(value: object) -> set[str]:
    # Most words of a long text are repeats, which are cheaper to drop than to search.
    words = " ".join(set(" ".join(_leaves(value)).split())).casefold()
    return {token.lstrip("0") or "0" for token in set(_TOKEN.findall(words))} - _NOISE


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            if item is not None:
                yield str(key)
                yield from _leaves(item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def inherited(turns: Sequence[TurnKnowledge], marks: Iterable[str]) -> set[str]:
    """What the turns with these marks had accounted for. Providers reuse ids, so a mark counts for the least."""
    by_mark: dict[str, dict[str, TurnKnowledge]] = {}
    for turn in sorted(turns, key=lambda turn: turn.at, reverse=True):
        for mark in turn.marks:
            by_mark.setdefault(mark, {})[turn.root_id] = turn
    known: set[str] = set()
    for sources in {tuple(by_mark[mark].values()) for mark in marks if mark in by_mark}:
        known |= set.intersection(*(_known_at(source, turns) for source in sources))
    return known


def proposed_with(turns: Sequence[TurnKnowledge], marks: Collection[str]) -> set[str]:
    """The marks of all calls in the turns that proposed this call."""
    return {mark for turn in turns if any(mark in marks for mark in turn.marks) for mark in turn.marks}


def _known_at(source: TurnKnowledge, turns: Sequence[TurnKnowledge]) -> set[str]:
    return {
        effect for turn in turns if turn.root_id == source.root_id and turn.at <= source.at for effect in turn.learned
    }
