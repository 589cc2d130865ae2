"""Opens runs, knows their tokens, and lets go of those whose lease has lapsed."""

import asyncio
import hmac
from typing import NamedTuple

import msgspec

from lasthop._facts.errors import NotFound
from lasthop._facts.limits import Budget, Policy
from lasthop._gateway import endings
from lasthop._gateway.calls import reconcile
from lasthop._gateway.held_run import HeldRun
from lasthop._gateway.protocol import NewRun, Refused, RunEnd
from lasthop._gateway.tools import declare
from lasthop._public.run import Run, run
from lasthop._runtime.base.halts import Halt
from lasthop._runtime.base.threads import in_thread
from lasthop._runtime.catalog.registry import Catalog
from lasthop._runtime.journal.recorder import Recorder
from lasthop._store.store import Store

_TOKEN_PREFIX = "lhr1"
_STORE_WAIT_S = 5.0
_SWEEP_EVERY_S = 0.25


class _Entry(NamedTuple):
    held: HeldRun
    handle: Run | None
    """None for the run of `lasthop exec`, which ends with its command."""
    clients_id: str | None = None


class HeldRuns:
    def __init__(self, recorder: Recorder, most: int) -> None:
        self.recorder = recorder
        self._most = most
        self._entries: dict[str, _Entry] = {}
        self._commands: dict[str, str] = {}
        self._by_clients_id: dict[str, tuple[NewRun, asyncio.Task[HeldRun]]] = {}
        self._opening: set[asyncio.Task[HeldRun]] = set()
        self._ending: dict[str, asyncio.Task[None]] = {}

    async def store(self) -> Store:
        return self.recorder.connector.store or await in_thread(self.recorder.connector.open, _STORE_WAIT_S)

    async def token_of(self, run_id: str) -> str:
        """The store's secret signs it, so every gateway of that store can check it."""
        signed = f"{_TOKEN_PREFIX}.{run_id}"
        return f"{signed}.{(await self.store()).secret.signature(signed)}"

    async def named_by(self, token: str) -> str | None:
        """The id of the run that this token opens."""
        if token in self._commands:
            return self._commands[token]
        run_id = token.removeprefix(f"{_TOKEN_PREFIX}.").partition(".")[0]
        return run_id if token.isascii() and hmac.compare_digest(token, await self.token_of(run_id)) else None

    def held(self, run_id: str) -> HeldRun | None:
        entry = self._entries.get(run_id)
        return entry.held if entry and not entry.held.has_lapsed else None

    @property
    def are_any_held(self) -> bool:
        return bool(self._entries)

    def hold(self, held: HeldRun, token: str) -> None:
        """That of a command. Its token needs no store, so the command runs through an outage."""
        self._commands[token] = held.live.header.id
        self._entries[held.live.header.id] = _Entry(held, None)

    async def open(self, asked: NewRun) -> HeldRun:
        await self.store()
        if asked.id in self._by_clients_id:
            before, opening = self._by_clients_id[asked.id]
            if before != asked:
                raise Refused(422, "id_reused", f"The id {asked.id} is that of another run. A retry needs a new one.")
        elif len(self._entries) + len(self._opening) >= self._most:
            raise Refused(503, "too_many_runs", f"This gateway holds {self._most:,} runs, its limit (--max-runs).")
        else:
            opening = asyncio.create_task(self._open(asked))
            self._opening.add(opening)
            opening.add_done_callback(self._opening.discard)
            if asked.id is not None:
                self._by_clients_id[asked.id] = asked, opening
        return await asyncio.shield(opening)

    async def _open(self, asked: NewRun) -> HeldRun:
        try:
            handle = await _opened(asked)
        except BaseException:
            self._by_clients_id.pop(asked.id or "", None)
            raise
        held = HeldRun(handle._live, self.held(handle._live.header.parent_id or ""))
        if held.live.parent is not None:  # a child has its parent's catalog
            held.declare(asked.tools)
        self._entries[handle.id] = _Entry(held, handle, asked.id)
        return held

    async def end(self, run_id: str, ending: RunEnd) -> None:
        """Whether or not this gateway holds it. The first end stands."""
        if run_id not in self._ending:
            task = self._ending[run_id] = asyncio.create_task(self._end(run_id, ending))
            task.add_done_callback(lambda _: self._ending.pop(run_id))
        await asyncio.shield(self._ending[run_id])

    async def _end(self, run_id: str, ending: RunEnd) -> None:
        entry = self._entries.get(run_id)
        if entry is None:
            await in_thread(endings.end_from_the_store, self.recorder, run_id, ending)
        elif entry.handle is not None:
            await self._take_out(run_id).let_go()
            await endings.end_here(entry.handle, ending, entry.held.raised_by_a_call(ending.error))

    def _take_out(self, run_id: str) -> HeldRun:
        entry = self._entries.pop(run_id)
        self._by_clients_id.pop(entry.clients_id or "", None)
        return entry.held

    async def sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_EVERY_S)
            await self._drop([run_id for run_id, entry in self._entries.items() if entry.held.has_lapsed])

    async def close(self) -> None:
        await asyncio.gather(*self._ending.values(), return_exceptions=True)
        await self._drop([run_id for run_id, entry in self._entries.items() if entry.handle])

    async def _drop(self, run_ids: list[str]) -> None:
        """No end is recorded, so they read as lost. Their clients may still end them."""
        for held in [self._take_out(run_id) for run_id in run_ids]:
            await held.let_go()
            held.live.close(has_stragglers=False)


async def _opened(asked: NewRun) -> Run:
    given = msgspec.structs.asdict(asked)
    del given["id"], given["tools"]
    declare(catalog := Catalog(), asked.tools, reconcile)
    try:
        for name, kind in (("budget", Budget), ("policy", Policy)):
            if unknown := (given[name] or {}).keys() - set(kind.__struct_fields__):
                raise ValueError(f"A {name} has no {min(unknown)}. It has: {', '.join(kind.__struct_fields__)}")
            given[name] = None if given[name] is None else kind(**given[name])
        handle = run(**given)
    except (TypeError, ValueError) as error:
        raise Refused(422, "invalid_request", str(error)) from None
    life = handle._life
    life.catalog, life.options = catalog, life.options._replace(through_gateway=True)
    try:
        await life.admit_off_the_loop(None)
        life.open(handle, None)
    except NotFound as error:
        raise Refused(422, "no_such_parent", str(error)) from None
    except Halt as halt:
        raise Refused(403, halt.cause, str(halt)) from None
    return handle
