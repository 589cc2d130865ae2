"""Who acts on the console and the API, and what each may do."""

from enum import StrEnum, auto

from msgspec import Struct


class Role(StrEnum):
    """Each may do all that those before it may."""

    READER = auto()
    DECIDER = auto()
    ADMIN = auto()

    def includes(self, other: str) -> bool:
        order = list(Role)
        return order.index(self) >= order.index(Role(other))


class Account(Struct, frozen=True):
    """A name that an identity provider or an API token vouches for."""

    name: str
    role: Role


class ApiToken(Struct, frozen=True):
    name: str
    role: str
    created_by: str
    created_at: str
