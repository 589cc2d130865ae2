"""Lasthop says where an LLM agent's run stopped and what it had already done, and makes the retry safe."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from lasthop._diagnosis.notice import Notice
    from lasthop._diagnosis.trimming import ContextTooLarge
    from lasthop._diagnosis.verdict import Verdict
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
    from lasthop._runtime.agents import agent
    from lasthop._runtime.api import aflush, awhy, flush, why
    from lasthop._runtime.blocks import Block, Revision
    from lasthop._runtime.checks import acheck, check
    from lasthop._runtime.decisions import aallow, allow, aresolve, resolve
    from lasthop._runtime.errors.api import capture
    from lasthop._runtime.halts import BrokenTurn, Halt
    from lasthop._runtime.outcomes import aoutcome, evaluator, outcome
    from lasthop._runtime.receipts import aacknowledge, acknowledge
    from lasthop._runtime.replaying import areplay, replay
    from lasthop._runtime.run import Run, current_run, run
    from lasthop._runtime.sessions import Session, session
    from lasthop._runtime.setup import init
    from lasthop._runtime.stream import stream
    from lasthop._runtime.tools.decorator import declare, idempotency_key, tool
    from lasthop._runtime.tools.results import NOT_APPLIED, ToolError, ToolFailure
    from lasthop._runtime.wakes import Wake, awake, wake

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
    "_diagnosis.notice": ("Notice",),
    "_diagnosis.trimming": ("ContextTooLarge",),
    "_diagnosis.verdict": ("Verdict",),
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
    "_runtime.agents": ("agent",),
    "_runtime.wakes": ("Wake", "awake", "wake"),
    "_runtime.blocks": ("Block", "Revision"),
    "_runtime.receipts": ("aacknowledge", "acknowledge"),
    "_runtime.checks": ("acheck", "check"),
    "_runtime.outcomes": ("aoutcome", "evaluator", "outcome"),
    "_facts.version": ("__version__",),
    "_runtime.api": ("aflush", "awhy", "flush", "why"),
    "_runtime.setup": ("init",),
    "_runtime.sessions": ("Session", "session"),
    "_runtime.errors.api": ("capture",),
    "_runtime.halts": ("BrokenTurn", "Halt"),
    "_runtime.run": ("Run", "current_run", "run"),
    "_runtime.stream": ("stream",),
    "_runtime.tools.decorator": ("declare", "idempotency_key", "tool"),
    "_runtime.tools.results": ("NOT_APPLIED", "ToolError", "ToolFailure"),
    "_runtime.decisions": ("aallow", "allow", "aresolve", "resolve"),
    "_runtime.replaying": ("areplay", "replay"),
}

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                # A child that was forked meanwhile would wait for ever for the half-imported module.
                with _import_module("lasthop._store.fork_gate").fork_gate:
                    value = globals()[name] = getattr(_import_module(f"lasthop.{home}"), name)
                return value
        if name in ("integrations", "testing", "web"):
            return _import_module(f"lasthop.{name}")
        raise AttributeError(f"module 'lasthop' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
