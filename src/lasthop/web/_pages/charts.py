"""The geometry of charts, in percent. The content policy allows no inline style, so they are drawn as SVG."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lasthop._diagnosis.verdicts.waterfall import Span
from lasthop._facts.vocabulary import State

_GAP = 0.22
_THINNEST = 1.0


class Segment(NamedTuple):
    column: int
    series: str
    value: float
    x: float
    y: float
    width: float
    height: float


class Stacks(NamedTuple):
    blocks: list[Segment]
    top: float


def stacked(columns: Sequence[Mapping[str, float]], order: Sequence[str]) -> Stacks:
    top, step = _round_top(max((sum(column.values()) for column in columns), default=0)), 100 / max(1, len(columns))
    blocks = []
    for place, column in enumerate(columns):
        y = 100.0
        for series in sorted(column, key=lambda name: order.index(name) if name in order else len(order)):
            height = column[series] / top * 100
            y -= height
            blocks.append(
                Segment(place, series, column[series], (place + _GAP / 2) * step, y, step * (1 - _GAP), height)
            )
    return Stacks(blocks, top)


def _round_top(highest: float) -> float:
    """Its half is round too, for the middle line."""
    unit = 10 ** math.floor(math.log10(highest or 1))
    return next(float(factor * unit) for factor in (2, 4, 6, 8, 10) if factor * unit >= highest)


class Bar(NamedTuple):
    span: Span
    x: float
    width: float


class Waterfall(NamedTuple):
    bars: list[Bar]
    length_s: float


def laid_out(spans: Sequence[Span]) -> Waterfall:
    """A span with no end reaches to now if it is running, and else to the last thing that was seen."""
    start = min(span.started_at for span in spans)
    end = max(time.time() if span.status == State.RUNNING else span.ended_at or span.started_at for span in spans)
    scale = 100 / max(end - start, 1e-6)
    bars = []
    for span in spans:
        width = max(_THINNEST, ((span.ended_at or end) - span.started_at) * scale)
        bars.append(Bar(span, min((span.started_at - start) * scale, 100 - width), width))
    return Waterfall(bars, end - start)
