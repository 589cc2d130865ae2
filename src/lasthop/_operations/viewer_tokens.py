"""Tokens that open one session's notices. The store's secret signs them, so every process of that store agrees."""

import base64
import hmac
import math
import time
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from lasthop._facts.effects import Person
from lasthop._runtime.base.arguments import is_number

if TYPE_CHECKING:
    from lasthop._store.store import Store

PREFIX = "lhv1"
DEFAULT_LIFE_S = 12 * 3600


class Viewer(Struct, frozen=True, omit_defaults=True):
    session: str
    expires_at: float
    may_decide: bool
    is_operator: bool
    name: str | None = None
    """Vouched for by whoever issued the token, or by a sign-in."""

    @property
    def person(self) -> Person:
        return Person(self.name or ("operator" if self.is_operator else "user"), is_verified=self.name is not None)


def issue(
    store: "Store", session: str, expires_in: float, *, may_decide: bool, is_operator: bool, name: str | None = None
) -> str:
    if not is_number(expires_in) or not 0 < expires_in < math.inf:
        raise ValueError(f"expires_in must be a number of seconds above 0, not {expires_in!r}")
    viewer = Viewer(session, round(time.time() + expires_in, 3), bool(may_decide), bool(is_operator), name)
    signed = f"{PREFIX}.{base64.urlsafe_b64encode(msgspec.json.encode(viewer)).decode().rstrip('=')}"
    return f"{signed}.{store.secret.signature(signed)}"


def viewer_of(store: "Store", token: str) -> Viewer | None:
    """None if the token is forged, damaged or expired."""
    signed, _, signature = token.rpartition(".")
    if not (
        token.isascii()
        and signed.startswith(f"{PREFIX}.")
        and hmac.compare_digest(signature, store.secret.signature(signed))
    ):
        return None
    viewer = msgspec.json.decode(base64.urlsafe_b64decode(signed.partition(".")[2] + "=="), type=Viewer)
    return viewer if time.time() < viewer.expires_at else None
