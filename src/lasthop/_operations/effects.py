"""The ledger's effects, and the questions that they put to a person."""

from typing import TYPE_CHECKING

from lasthop._diagnosis.reports.effect_views import Question, question_on
from lasthop._facts.effects import Effect
from lasthop._facts.records import Cursor, EffectFilter, RunHeader
from lasthop._facts.vocabulary import EffectStatus
from lasthop._operations import access

if TYPE_CHECKING:
    from lasthop._store.store import Store

EffectRow = tuple[Effect, RunHeader]
"""An effect, and the run that asked for it."""


def matching(store: "Store | None", wanted: EffectFilter) -> list[EffectRow]:
    """Newest first."""
    return store.ledger.find(wanted) if store else []


def find_effect(store: "Store", effect_id: str) -> Effect:
    return access.only_match(
        "effect", effect_id, lambda prefix: store.ledger.find(EffectFilter(id_prefix=prefix, limit=2))
    )[0]


def undecided(store: "Store", before: Cursor | None, limit: int) -> list[EffectRow]:
    """Writes in doubt, and refused calls that wait for a decision. Newest first."""
    in_doubt = store.ledger.find(EffectFilter(status=EffectStatus.IN_DOUBT, before=before, limit=limit))
    return sorted([*in_doubt, *store.ledger.held_calls(before, limit)], key=place_of, reverse=True)


def place_of(row: EffectRow) -> Cursor:
    return row[0].started_at, row[0].id


def question_about(store: "Store", row: EffectRow) -> Question:
    done = store.ledger.find(EffectFilter(task_key=row[0].task_key, status=EffectStatus.DONE))
    return question_on(*row, [effect for effect, _ in reversed(done)])
