"""Whether the model that served a call is the one that was asked for, under another spelling."""

import re

from lasthop._wire.billing.prices import listed_as

_VENDOR = re.compile(
    r"^(?:(?:us|eu|apac|global)\.)?(?:anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen)\."
)
_SNAPSHOT = re.compile(
    r"(?:[-@_](?:20\d\d-?\d\d-?\d\d|\d\d-20\d\d|[01]\d-[0-3]\d|\d{4}|0\d\d|0|latest|preview|exp|instruct))+$"
)
_DATE = re.compile(r"20\d\d-?\d\d-?\d\d")
_ROUTER = re.compile(r"^arn:|(?:^|[/-])(?:auto|router|default)(?:$|[/-])|^@preset/", re.IGNORECASE)
_OWN_NAMES = ("azure.com", "azure.us", "azure-api.net")


def names_a_model(requested: str, host: str) -> bool:
    """False for a deployment's or router's name, which says nothing about the model behind it."""
    return not (_ROUTER.search(requested) or host.endswith(_OWN_NAMES))


def is_same_model(requested: str, served: str) -> bool:
    if served.lower().endswith(".gguf"):  # a local server names its file, whatever it was asked for
        return True
    if len({date.replace("-", "") for name in (requested, served) for date in _DATE.findall(name)}) > 1:
        return False
    asked, got = _words(requested), _words(served)
    if "latest" in requested.lower():
        # Such an alias may leave the version out.
        return [word for word in got if not word.isdecimal() or word in asked] == asked
    if got and got[:-1] == asked and got[-1].isalpha():
        # A family's name may stand for one of its tiers, which the price list then gives as that name's own.
        return (listed_as(requested.rpartition("/")[2]) or "").endswith(f"-{got[-1]}")
    return sorted(asked, key=str.isdecimal) == sorted(got, key=str.isdecimal)


def _words(name: str) -> list[str]:
    name = re.sub(r"(?:-v\d)?:\d+$|:(?:latest|free|nitro|floor|online)$", "", name.lower().rpartition("/")[2])
    return re.findall(r"[a-z0-9]+", _SNAPSHOT.sub("", _VENDOR.sub("", name)))
