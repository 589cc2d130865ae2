"""Lasthop says where an LLM agent's run stopped and what it had already done, and makes the retry safe."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from lasthop._diagnosis.reports.notice import Notice
    from lasthop._diagnosis.verdicts.verdict import Verdict
    from lasthop._facts.errors import (
        InvalidDecision,
        InvalidReceipt,
        LasthopError,
        NotFound,
        RecordingError,
        SettingsError,
        StoreError,
    )
    from lasthop._facts.limits import Budget, Policy
    from lasthop._facts.version import __version__
    from lasthop._public.agents import agent
    from lasthop._public.blocks import Block, Revision
    from lasthop._public.decisions import aallow, allow, aresolve, resolve
    from lasthop._public.lookups import acheck, aflush, awhy, check, flush, why
    from lasthop._public.outcomes import aoutcome, evaluator, outcome
    from lasthop._public.receipts import aacknowledge, acknowledge
    from lasthop._public.replaying import areplay, replay
    from lasthop._public.run import Run, current_run, run
    from lasthop._public.sessions import Session, session
    from lasthop._public.setup import init
    from lasthop._public.stream import stream
    from lasthop._public.wakes import Wake, awake, wake
    from lasthop._rules.trimming import ContextTooLarge
    from lasthop._runtime.base.halts import BrokenTurn, Halt
    from lasthop._runtime.catalog.results import NOT_APPLIED, ToolError, ToolFailure
    from lasthop._runtime.errors.api import capture
    from lasthop._runtime.tools.decorator import declare, idempotency_key, tool

__all__ = [
    "NOT_APPLIED",
    "Block",
    "BrokenTurn",
    "Budget",
    "ContextTooLarge",
    "Halt",
    "InvalidDecision",
    "InvalidReceipt",
    "LasthopError",
    "NotFound",
    "Notice",
    "Policy",
    "RecordingError",
    "Revision",
    "Run",
    "Session",
    "SettingsError",
    "StoreError",
    "ToolError",
    "ToolFailure",
    "Verdict",
    "Wake",
    "__version__",
    "aacknowledge",
    "aallow",
    "acheck",
    "acknowledge",
    "aflush",
    "agent",
    "allow",
    "aoutcome",
    "areplay",
    "aresolve",
    "awake",
    "awhy",
    "capture",
    "check",
    "current_run",
    "declare",
    "evaluator",
    "flush",
    "idempotency_key",
    "init",
    "outcome",
    "replay",
    "resolve",
    "run",
    "session",
    "stream",
    "tool",
    "wake",
    "why",
]

_HOMES = {
    "_diagnosis.reports.notice": ("Notice",),
    "_rules.trimming": ("ContextTooLarge",),
    "_diagnosis.verdicts.verdict": ("Verdict",),
    "_facts.errors": (
        "InvalidDecision",
        "InvalidReceipt",
        "LasthopError",
        "NotFound",
        "RecordingError",
        "SettingsError",
        "StoreError",
    ),
    "_facts.limits": ("Budget", "Policy"),
    "_public.agents": ("agent",),
    "_public.wakes": ("Wake", "awake", "wake"),
    "_public.blocks": ("Block", "Revision"),
    "_public.receipts": ("aacknowledge", "acknowledge"),
    "_public.lookups": ("acheck", "aflush", "awhy", "check", "flush", "why"),
    "_public.outcomes": ("aoutcome", "evaluator", "outcome"),
    "_facts.version": ("__version__",),
    "_public.setup": ("init",),
    "_public.sessions": ("Session", "session"),
    "_runtime.errors.api": ("capture",),
    "_runtime.base.halts": ("BrokenTurn", "Halt"),
    "_public.run": ("Run", "current_run", "run"),
    "_public.stream": ("stream",),
    "_runtime.tools.decorator": ("declare", "idempotency_key", "tool"),
    "_runtime.catalog.results": ("NOT_APPLIED", "ToolError", "ToolFailure"),
    "_public.decisions": ("aallow", "allow", "aresolve", "resolve"),
    "_public.replaying": ("areplay", "replay"),
}

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                # A child that was forked meanwhile would wait for ever for the half-imported module.
                with _import_module("lasthop._store.db.fork_barrier").fork_barrier:
                    value = globals()[name] = getattr(_import_module(f"lasthop.{home}"), name)
                return value
        if name in ("integrations", "testing", "web"):
            return _import_module(f"lasthop.{name}")
        raise AttributeError(f"module 'lasthop' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
