"""The one token that opens everything, and its cookies. Both work while the store is away."""

import hashlib
import hmac
import secrets
import time
from typing import NamedTuple
from urllib.parse import quote, unquote

from lasthop._facts.moments import DAY_S

COOKIE_LIFE_S = 7 * DAY_S


class AdminSignIn(NamedTuple):
    id: str
    """It stays the same when the name is changed."""
    name: str


class AdminToken:
    def __init__(self, configured: str | None) -> None:
        self.is_generated = configured is None
        self.value = configured or secrets.token_urlsafe(24)
        self.known_sign_ins: dict[str, bool] = {}
        """Whether each was open when this process last knew. That must do while the store is away."""

    def matches(self, given: str) -> bool:
        return are_equal(given, self.value)

    def new_sign_in(self, name: str) -> AdminSignIn:
        sign_in = AdminSignIn(f"{int(time.time()) + COOKIE_LIFE_S}.{secrets.token_hex(8)}", name)
        self.known_sign_ins[sign_in.id] = True
        return sign_in

    def cookie_for(self, sign_in: AdminSignIn) -> str:
        """Signed with the token, so that changing the token ends it."""
        signed = f"{sign_in.id}.{quote(sign_in.name, safe='')}"
        return f"{signed}.{signature(self.value, 'cookie', signed)}"

    def sign_in_of(self, cookie: str) -> AdminSignIn | None:
        signed, _, given = cookie.rpartition(".")
        if not are_equal(given, signature(self.value, "cookie", signed)):
            return None
        expires_at, random, name = signed.split(".", 2)
        return AdminSignIn(f"{expires_at}.{random}", unquote(name)) if time.time() < int(expires_at) else None


def signature(key: str, purpose: str, text: str = "") -> str:
    return hmac.new(key.encode(), f"{purpose} {text}".encode(errors="replace"), hashlib.sha256).hexdigest()


def are_equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())
