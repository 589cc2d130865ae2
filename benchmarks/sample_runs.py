"""One real task of each kind that a large store is made of."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import lasthop
from lasthop.testing import HttpError, Reply, ScriptedProvider
from tests.support import scenes
from tests.support.billing import attempt, bill, model
from tests.support.troubles import Chat

AGENT, SESSION, TASK, TENANT = "billing", "~session~", "~task~", "~tenant~"
"""Each copy has values of its own in their place."""


class Kind(NamedTuple):
    share: int
    """Of 10,000 tasks."""
    play: Callable[..., object]


def _answered(served="gpt-4.1-mini", **options):
    return scenes.play([Reply("Done.", model=served, input_tokens=1800, output_tokens=240)], **options)


def _wrote(**options):
    scenes.play(model([bill()]), **options)


def _retried(**options):
    scenes.rate_limited(**options)
    scenes.play(model(scenes.TWO_BILLS), **options)


def _delegated(**options):
    with ScriptedProvider([Reply("Done.")]) as provider, attempt(**options), lasthop.run("researcher"):
        Chat(provider).turn(Reply("Found.", model="gpt-4.1-nano"))


def _judged(ok, served, **options):
    lasthop.outcome(_answered(served, **options).id, ok=ok, score=0.9 if ok else 0.2, evaluator="thumbs")


def _rejected(**options):
    with attempt(**options) as run:
        run.block().propose("A draft").reject("no_total")


def _cancelled(**options):
    with suppress(lasthop.Halt), attempt(**options) as run:
        run.cancel(by="user")


def _refused(error, **options):
    scenes.play([error], **options)


KINDS = {
    "answered": Kind(3900, _answered),
    "answered by a large model": Kind(1500, partial(_answered, "gpt-4.1")),
    "answered by an unpriced model": Kind(300, partial(_answered, "house-model")),
    "wrote": Kind(1200, _wrote),
    "retried": Kind(400, _retried),
    "delegated": Kind(700, _delegated),
    "judged well": Kind(700, partial(_judged, True, "gpt-4.1-mini")),
    "judged badly": Kind(200, partial(_judged, False, "gpt-4.1-nano")),
    "rate limited": Kind(300, partial(_refused, HttpError.rate_limited(20))),
    "provider failed": Kind(200, partial(_refused, HttpError(500))),
    "crashed": Kind(300, scenes.crashed),
    "cancelled": Kind(143, _cancelled),
    "rejected": Kind(100, _rejected),
    "lost": Kind(50, _answered),
    "in doubt": Kind(5, scenes.in_doubt),
    "held": Kind(2, scenes.diverged),
    "unauthorised": Kind(0, partial(_refused, HttpError(401))),
    "running": Kind(0, _answered),
}
NEVER_ENDED = ("lost", "running")
"""Their copies lack the fact of their end."""


def record(url: str) -> None:
    """Each kind's runs are in a session that is `SESSION` and its name."""
    lasthop.init(url, tape_days=0)
    for name, kind in KINDS.items():
        kind.play(session=SESSION + name, task=TASK, tags={"tenant": TENANT, "region": "eu"})
    lasthop.flush()
