"""Runs as CSV. Names and ids are users' text, and a spreadsheet must not read them as formulas, numbers or dates."""

import csv
import json
import re
import sys
from collections.abc import Iterable

from lasthop._cli.output import harmless
from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._facts.vocabulary import EffectStatus

_FIELDS = (
    *("run_id", "started_at", "ended_at", "agent", "session", "task", "number", "attempt", "parent_id", "state"),
    *("terminal_blocker", "cause", "retry", "retry_safety", "classification_confidence", "source", "trace_id"),
)
_USAGE = ("input_tokens", "output_tokens", "cost_usd")
_COUNTS = ("turns", "tool_calls", "writes_done", "writes_in_doubt", "findings", "tags")
_FORMULA = "=+\\-@\uff1d\uff0b\uff0d\uff20"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NOT_TEXT = re.compile(rf"[{_FORMULA}'\s]|(?:[\d\s.,:/%$€£()e+-]+|true|false|{_MONTH}[ -]?\d+)$", re.IGNORECASE)
# Where the list separator is a semicolon, a spreadsheet starts a new cell at one.
_NEW_CELL = re.compile(rf"(?<=;)(?=[\s\"]*[{_FORMULA}])")


def write_csv(verdicts: Iterable[Verdict]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*_FIELDS, *_USAGE, *_COUNTS])
    for verdict in verdicts:
        statuses = [effect.status for effect in verdict.side_effects]
        cells = [
            *(getattr(verdict, name) for name in _FIELDS),
            *(getattr(verdict.usage, name) for name in _USAGE),
            *(len(verdict.turns), len(verdict.tool_calls)),
            *(statuses.count(EffectStatus.DONE), statuses.count(EffectStatus.IN_DOUBT)),
            " ".join(dict.fromkeys(finding.code for finding in verdict.findings)),
            json.dumps(verdict.tags, ensure_ascii=False) if verdict.tags else None,
        ]
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)


def _as_text(cell: str) -> str:
    cell = _NEW_CELL.sub("'", harmless(cell))
    return f"'{cell}" if _NOT_TEXT.match(cell) else cell
