"""Lasthop says where an LLM agent's run stopped and what it had already done, and makes the retry safe."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from lasthop._diagnosis.reports.notice import Notice as Notice
    from lasthop._diagnosis.verdicts.verdict import Verdict as Verdict
    from lasthop._facts.errors import (
        InvalidDecision as InvalidDecision,
        InvalidReceipt as InvalidReceipt,
        LasthopError as LasthopError,
        NotFound as NotFound,
        RecordingError as RecordingError,
        SettingsError as SettingsError,
        StoreError as StoreError,
    )
    from lasthop._facts.limits import Budget as Budget, Policy as Policy
    from lasthop._facts.version import __version__ as __version__
    from lasthop._public.agents import agent as agent
    from lasthop._public.blocks import (
        Block as Block,
        Revision as Revision,
        aacknowledge as aacknowledge,
        acknowledge as acknowledge,
    )
    from lasthop._public.decisions import (
        aallow as aallow,
        adecline as adecline,
        allow as allow,
        aresolve as aresolve,
        atake_back as atake_back,
        decline as decline,
        resolve as resolve,
        take_back as take_back,
    )
    from lasthop._public.events import on_event as on_event
    from lasthop._public.lookups import (
        acheck as acheck,
        aflush as aflush,
        awhy as awhy,
        check as check,
        flush as flush,
        why as why,
    )
    from lasthop._public.outcomes import aoutcome as aoutcome, evaluator as evaluator, outcome as outcome
    from lasthop._public.replaying import areplay as areplay, replay as replay
    from lasthop._public.run import Run as Run, current_run as current_run, run as run
    from lasthop._public.sessions import Session as Session, session as session
    from lasthop._public.setup import init as init
    from lasthop._public.stream import stream as stream
    from lasthop._public.wakes import Wake as Wake, awake as awake, wake as wake
    from lasthop._rules.trimming import ContextTooLarge as ContextTooLarge
    from lasthop._runtime.base.halts import BrokenTurn as BrokenTurn, FinalHalt as FinalHalt, Halt as Halt
    from lasthop._runtime.catalog.results import (
        NOT_APPLIED as NOT_APPLIED,
        ToolError as ToolError,
        ToolFailure as ToolFailure,
    )
    from lasthop._runtime.errors.api import capture as capture
    from lasthop._runtime.tools.decorator import declare as declare, idempotency_key as idempotency_key, tool as tool

_HOMES = {
    "_diagnosis.reports.notice": ("Notice",),
    "_rules.trimming": ("ContextTooLarge",),
    "_diagnosis.verdicts.verdict": ("Verdict",),
    "_facts.errors": (
        *("InvalidDecision", "InvalidReceipt", "LasthopError", "NotFound"),
        *("RecordingError", "SettingsError", "StoreError"),
    ),
    "_facts.limits": ("Budget", "Policy"),
    "_public.agents": ("agent",),
    "_public.events": ("on_event",),
    "_public.wakes": ("Wake", "awake", "wake"),
    "_public.blocks": ("Block", "Revision", "aacknowledge", "acknowledge"),
    "_public.lookups": ("acheck", "aflush", "awhy", "check", "flush", "why"),
    "_public.outcomes": ("aoutcome", "evaluator", "outcome"),
    "_facts.version": ("__version__",),
    "_public.setup": ("init",),
    "_public.sessions": ("Session", "session"),
    "_runtime.errors.api": ("capture",),
    "_runtime.base.halts": ("BrokenTurn", "FinalHalt", "Halt"),
    "_public.run": ("Run", "current_run", "run"),
    "_public.stream": ("stream",),
    "_runtime.tools.decorator": ("declare", "idempotency_key", "tool"),
    "_runtime.catalog.results": ("NOT_APPLIED", "ToolError", "ToolFailure"),
    "_public.decisions": ("aallow", "adecline", "allow", "aresolve", "atake_back", "decline", "resolve", "take_back"),
    "_public.replaying": ("areplay", "replay"),
}

if not _TYPE_CHECKING:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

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
