"""API tokens, and the sign-ins that the console's cookies stand for."""

import re
import secrets
import time
from typing import TYPE_CHECKING

from lasthop._facts.errors import InvalidDecision, NotFound
from lasthop._facts.moments import iso_time
from lasthop._facts.operators.people import Account, ApiToken, Role
from lasthop._facts.redaction import storable

if TYPE_CHECKING:
    from lasthop._store.store import Store

TOKEN_PREFIX, SIGN_IN_PREFIX = "lht_", "lhs_"
SIGN_IN_LIFE_S = 12 * 3600
"""So a person who is taken out of a group loses its role by the next day."""


def checked_token_name(name: str) -> str:
    """Never an e-mail address, so that no token can pass for a person who has signed in."""
    if not re.fullmatch(r"\w(?:[\w .-]{0,62}\w)?", name):
        raise ValueError(
            f"takes up to 64 letters, digits, spaces, dots and hyphens, such as deploy-bot; not {name!r:.80}"
        )
    return name


def create_token(store: "Store", name: str, role: Role, by: str) -> str:
    """Gives its secret, which is not stored."""
    secret = TOKEN_PREFIX + secrets.token_urlsafe(32)
    if not store.people.add_token(ApiToken(checked_token_name(name), role.value, by, iso_time(time.time())), secret):
        raise InvalidDecision(f"A token is named {name} already. Revoke it, or choose another name.")
    return secret


def tokens(store: "Store | None") -> list[ApiToken]:
    return store.people.tokens() if store else []


def revoke_token(store: "Store | None", name: str) -> None:
    if store is None or not store.people.revoke_token(storable(name)):
        raise NotFound(f"No token is named {name!r}. `lasthop tokens` lists them.")


def account_of(store: "Store", secret: str) -> Account | None:
    """Of a token or of a sign-in."""
    if not secret.isascii():
        return None
    people = store.people
    return people.account_of_token(secret) if secret.startswith(TOKEN_PREFIX) else people.account_of_sign_in(secret)


def sign_in(store: "Store", account: Account, token: str | None = None) -> str:
    """Gives the secret for its cookie."""
    secret = SIGN_IN_PREFIX + secrets.token_urlsafe(32)
    store.people.sign_in(secret, account, time.time() + SIGN_IN_LIFE_S, token)
    return secret


def sign_out(store: "Store", sign_in_id: str, longest_life_s: float) -> None:
    store.people.sign_out(sign_in_id, time.time() + longest_life_s)


def has_signed_out(store: "Store", sign_in_id: str) -> bool:
    return store.people.has_signed_out(sign_in_id)
