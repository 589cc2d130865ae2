"""The names under which Lasthop's own classes appear on tapes and in error fingerprints. This is a stored format.

A stored name looks like a module path, but is only a name: it stays the same wherever its class moves.
"""

_names: dict[type, str] = {}
_classes: dict[str, type] = {}


def store_under(prefix: str, *classes: type) -> None:
    """For every class that a user's tool can raise or return. Never change a prefix, or the name of such a class."""
    for kind in classes:
        _names[kind] = f"{prefix}:{kind.__name__}"
        _classes[_names[kind]] = kind


def stored_name(kind: type) -> str:
    return _names.get(kind) or vars(kind).get("_stored_name") or f"{kind.__module__}:{kind.__qualname__}"


def own_class(name: str) -> type | None:
    return _classes.get(name)
