"""The record of writes to the outside world. An intent is on disk before its write is made."""

import hmac
from collections.abc import Sequence

import sqlalchemy as sa

from lasthop._facts.records import Intent, RunHeader, Settlement
from lasthop._facts.vocabulary import EffectStatus
from lasthop._store.database import Database
from lasthop._store.registry import Numbers, register
from lasthop._store.schema import effect_contents, effects


def begin(database: Database, secret: bytes, intent: Intent, new_runs: Sequence[RunHeader], timeout: float) -> Numbers:
    def keyed(digest: str) -> str:
        return hmac.digest(secret, digest.encode(), "sha256")[:16].hex()

    effect = {
        "id": intent.id,
        "task_key": intent.run.task_key,
        "run_id": intent.run.id,
        "root_id": intent.run.root_id,
        "parent_id": intent.parent_id,
        "tool": intent.tool,
        "key": keyed(intent.key),
        "arguments_digest": keyed(intent.arguments_digest),
        "status": EffectStatus.IN_FLIGHT.value,
        "started_at": intent.at,
    }
    content = {
        "effect_id": intent.id,
        "summary": intent.summary,
        "arguments": intent.arguments,
        "expires_at": intent.expires_at,
    }
    with database.write(timeout, synced=True) as connection:
        numbers = register(database, connection, new_runs) if new_runs else {}
        connection.execute(sa.insert(effects), effect)
        connection.execute(sa.insert(effect_contents), content)
    return numbers


def settle(connection: sa.Connection, settlement: Settlement) -> None:
    is_open = (effects.c.id == settlement.effect_id) & (effects.c.status == EffectStatus.IN_FLIGHT.value)
    update = sa.update(effects).where(is_open).values(status=str(settlement.status), ended_at=settlement.at)
    if connection.execute(update).rowcount and settlement.result is not None:
        is_its_content = effect_contents.c.effect_id == settlement.effect_id
        connection.execute(sa.update(effect_contents).where(is_its_content).values(result=settlement.result))
