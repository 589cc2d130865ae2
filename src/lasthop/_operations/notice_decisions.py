"""What a session's user may decide from its notices, and what they are told when someone was quicker."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from lasthop._diagnosis.reports.notice import Action, Notice
from lasthop._facts.effects import AS_OPERATOR, AS_USER, BY_THE_APPLICATION, Effect, Person
from lasthop._facts.errors import InvalidDecision
from lasthop._facts.records import EffectFilter
from lasthop._operations import decisions, notices
from lasthop._operations.viewer_tokens import Viewer

if TYPE_CHECKING:
    from lasthop._store.store import Store


class Rebuff(NamedTuple):
    """Why nothing was recorded. It names no operator."""

    code: str
    """`stale`, `too_late` or `not_yours`."""
    decision: str | None = None
    """The latest one on that action."""
    by: str | None = None
    """`you`, `user`, `operator` or `application`."""
    name: str | None = None
    """Another user's, if their token gave one."""


def answer(store: "Store", viewer: Viewer, effect_id: str, yes: bool, version: int | None) -> Rebuff | None:
    """Settles a doubt, or rules on a held action, that one of the session's notices shows."""
    shown = notices.notices_of(store, viewer.session, finished=True)
    doubts = {action.id: action for notice in shown for action in (*notice.in_doubt, *notice.unproven)}
    # Without a task no later run is the same one, so a permission could never be used.
    held = {action.id: action for notice in shown if notice.task or not yes for action in notice.held}
    if asked := doubts.get(effect_id) or held.get(effect_id):
        by, seen = _person(viewer), asked.version if version is None else version
        try:
            if effect_id in doubts:
                decisions.resolve(store, effect_id, yes, None, by, seen)
            else:
                (decisions.allow if yes else decisions.decline)(store, effect_id, by, seen)
        except InvalidDecision:
            pass
        else:
            return None
    return _stale(_find(store, viewer, effect_id), viewer, version)


def take_back(store: "Store", viewer: Viewer, effect_id: str, version: int | None) -> Rebuff | None:
    effect = _find(store, viewer, effect_id)
    if effect is None or effect.decision is None or version not in (None, effect.version):
        return _stale(effect, viewer, version)
    if not _may_take_back(viewer, effect.history[-1].viewer):
        return Rebuff("not_yours")
    try:
        # With the version whose maker was checked, so that a ruling made since then stays.
        decisions.take_back(store, effect_id, _person(viewer), effect.version)
    except InvalidDecision:
        now = _find(store, viewer, effect_id)
        return Rebuff("too_late") if now and now.version == effect.version else _stale(now, viewer, effect.version)
    return None


def as_seen_by(viewer: Viewer, notice: Notice, texts: Mapping[str, str]) -> Notice:
    """Without the questions and offers on which this viewer cannot act."""
    if notice.advice == "decide" and not viewer.may_decide:
        keys = {**notice.text_keys, "next_step": "next.ask_admin"}
        notice = replace(notice, advice="ask_admin", next_step=texts["next.ask_admin"], text_keys=keys)
    if not (notice.allowed or notice.declined or notice.not_happened):
        return notice

    def offered(actions: list[Action]) -> list[Action]:
        return [
            each if _may_take_back(viewer, each.revocable_by) else replace(each, revocable_by=None) for each in actions
        ]

    return replace(
        notice,
        allowed=offered(notice.allowed),
        declined=offered(notice.declined),
        not_happened=offered(notice.not_happened),
    )


def _may_take_back(viewer: Viewer, made_as: str | None) -> bool:
    return viewer.may_decide and (made_as == AS_USER or (made_as == AS_OPERATOR and viewer.is_operator))


def _person(viewer: Viewer) -> Person:
    return viewer.person._replace(viewer=AS_OPERATOR if viewer.is_operator else AS_USER)


def _find(store: "Store", viewer: Viewer, effect_id: str) -> Effect | None:
    rows = store.ledger.find(EffectFilter(id_prefix=effect_id, session=viewer.session, limit=1))
    return next((effect for effect, _ in rows if effect.id == effect_id), None)


def _stale(effect: Effect | None, viewer: Viewer, seen: int | None) -> Rebuff:
    if effect is None or not effect.history or (seen or 0) >= effect.version:
        return Rebuff("stale")
    latest, me = effect.history[-1], _person(viewer)
    if latest.is_verified and (latest.by, latest.viewer) == (me.name, me.viewer):
        return Rebuff("stale", latest.decision, "you")
    if latest.viewer == AS_USER:
        return Rebuff("stale", latest.decision, "user", latest.by if latest.is_verified else None)
    return Rebuff("stale", latest.decision, "application" if latest.by in BY_THE_APPLICATION else "operator")
