"""Reads one setting's value. `origin` is the argument or variable that gave it."""

import math
import os
import re
from collections.abc import Iterable
from typing import Any

from lasthop._facts.errors import SettingsError
from lasthop._facts.redaction import storable
from lasthop._facts.vocabulary import Mode
from lasthop._store.db.location import Location

MAX_RETRIES = 10
_MAY_BE_ZERO = ("tape_days", "keep_days", "write_wait", "stale_after", "carry_over")
_SWITCH = {"true": True, "1": True, "on": True, "false": False, "0": False, "off": False}
_HOST = r"(?:[\w-]+(?:\.[\w-]+)*|\[[\da-f:.]+\])"
_LISTED = {
    "harmless_hosts": (
        rf"(?:\*\.)?{_HOST}(?::\d+)?",
        "hosts, such as search.example.com, *.example.com or localhost:6379",
    ),
    "allowed_hosts": (rf"\*|(?:\*\.)?{_HOST}", "names without a port, such as ops.example.com or *.example.com"),
    "allowed_origins": (
        rf"[a-z][a-z+-]*://{_HOST}(?::\d+)?",
        "origins without a path, such as https://app.example.com",
    ),
}


def parse_setting(name: str, origin: str, value: Any) -> object:
    if name in ("url", "errors_url"):
        return Location.from_url(str(value))
    if name.endswith("_token"):
        if not (isinstance(value, str) and re.fullmatch(r"[!-~]+", value)):
            raise SettingsError(f"{origin} must be ASCII text without spaces, since it is sent in a header")
        return value
    if name in _LISTED:
        return _parse_list(origin, value, *_LISTED[name])
    if name in ("writes", "reads", "shown_tags") or name.endswith(("_types", "_agents")):
        return tuple(glob for item in _items(value) for glob in _items(item))
    if name in ("oidc_readers", "oidc_deciders", "oidc_admins"):
        return tuple(_items(value))
    if name in ("alert_urls", "oidc_scopes"):
        # An address of Apprise's may have commas of its own.
        return tuple(filter(None, re.split(r",?\s+", value.strip()) if isinstance(value, str) else map(str, value)))
    if name in ("console_url", "webhook_url", "oidc_issuer"):
        return _web_address(origin, str(value), keeps_slash=name != "console_url")
    if name in ("webhook_secret", "oidc_client_id", "oidc_client_secret", "oidc_groups_claim"):
        return str(value)
    if name in ("otel", "serverless"):
        if (word := str(value).lower()) not in _SWITCH:
            raise SettingsError(f"{origin} must be true or false, not {value!r}")
        return _SWITCH[word]
    if name == "task_header":
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", str(value)):
            raise SettingsError(f"{origin} must be a header's name, such as x-task-id, not {value!r}")
        return str(value).lower()
    if name == "spool_dir":
        return os.path.abspath(os.path.expanduser(value))
    if name == "mode":
        try:
            return Mode(str(value).lower())
        except ValueError:
            raise SettingsError(f"{origin} must be guard, observe or off, not {value!r}") from None
    if name.endswith("_retries"):
        if str(value) not in map(str, range(MAX_RETRIES + 1)):
            raise SettingsError(f"{origin} must be a whole number from 0 to {MAX_RETRIES}, not {value!r}")
        return int(value)
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number) or number < 0 or (number == 0 and name not in _MAY_BE_ZERO):
        least = "0 or more" if name in _MAY_BE_ZERO else "above 0"
        raise SettingsError(f"{origin} must be a number, {least}, not {value!r}")
    return number


def _web_address(origin: str, value: str, *, keeps_slash: bool) -> str:
    # The value is not repeated, since it may be a secret.
    if not re.fullmatch(rf"https?://(?:[^\s/]*@)?{_HOST}(?::\d{{1,5}})?(?:[/?]\S*)?", value, re.IGNORECASE):
        raise SettingsError(f"{origin} must be an address that starts with https:// or http://")
    return value if keeps_slash else value.rstrip("/")


def _items(value: Any) -> list[str]:
    given = value if isinstance(value, Iterable) and not isinstance(value, str) else str(value).split(",")
    return [storable(text) for item in given if (text := str(item).strip())]


def _parse_list(origin: str, value: Any, pattern: str, expected: str) -> tuple[str, ...]:
    items = tuple(item.lower().removesuffix("/") for item in _items(value))
    for item in items:
        if not re.fullmatch(pattern, item):
            raise SettingsError(f"{origin} takes {expected}; not {item!r}")
    return items
