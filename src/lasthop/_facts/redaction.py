"""Removes secrets, by key name and by the shape of the value, from whatever is about to be stored."""

import functools
import hashlib
import re
from collections.abc import Mapping
from typing import Any

REDACTED = "[redacted]"

# Matched against the end of a name, so that `access_token` is a secret and `max_tokens` or `token_count` is not.
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|pwd|secret|(?<!page)(?<!page_)(?<!next)(?<!next_)token|credentials?|authorization"
    r"|cookies?|(?:api|access|secret|private|account|signing|encryption|subscription|license|master)[-_ ]?keys?"
    r"|(?<![a-z])(?:auth|jwt|bearer|cvv|cvc))"
)
_SECRET_KEY = re.compile(
    rf"{_SECRET_NAME}(?:[-_]?(?:value|hash|header|confirm(?:ation)?|base|prod|live|test|dev|\d+))?$|[a-z]_pass$",
    re.IGNORECASE,
)

# Every repetition is bounded or anchored, to keep the search linear on hostile text.
_SECRET_VALUE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|\Z)"
    r"|(?<![A-Za-z0-9])(?:"
    r"sk-[\w*-]{12,}(?:\.{3}\w+)?|sk-[\w-]{0,12}(?:\*{3,}|\.{3})\w+"
    r"|(?:[sr]k_(?:live|test)|whsec|gsk|hf|r8|gh[pousr]|github_pat|lsv2)_[\w*]{12,}"
    r"|(?:xai|pplx|nvapi|csk|tvly)-[A-Za-z0-9_*]{20,}[\w-]*|(?:glpat|xox[abeprs])-[\w-]{12,}"
    r"|AIza[\w-]{20,}|ya29\.[\w.-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|ABSK[A-Za-z0-9+/=]{20,}"
    r"|(?<![_-])eyJ[\w-]{6,}\.[\w-]{2,}\.[\w-]*"
    r")"
)
# Each of those values holds one of these. Looking for them is much faster.
_MARKS_OF_VALUES = (
    *("-----BEGIN", "sk-", "k_live", "k_test", "whsec_", "gsk_", "hf_", "r8_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
    *("github_pat", "lsv2_", "xai-", "pplx-", "nvapi-", "tvly-", "glpat-", "xox", "AIza", "ya29.", "AKIA", "ASIA"),
    *("ABSK", "eyJ"),
)
_ANY_MARK = re.compile("|".join(map(re.escape, _MARKS_OF_VALUES)))
_AFTER_A_LABEL = (
    re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)"),
    re.compile(r"(\bBearer\s{1,5})(?=[\w.~+/=-]{0,200}[\d_=-]|[\w.~+/=-]{20})[\w.~+/=-]{6,}", re.IGNORECASE),
    re.compile(r"((?i:authorization)[\"']?\s{0,5}[:=]\s{0,5}[\"']?(?i:basic|token|digest)\s{1,5})[^\s\"',;]+"),
    re.compile(r"([?&](?:key|sig|signature|x-amz-signature)=)[^\s&\"']+", re.IGNORECASE),
    re.compile(rf"({_SECRET_NAME}\\?[\"']?\s{{0,5}}[:=]\s{{0,5}}\\?\")[^\"\\\n]+", re.IGNORECASE),
    re.compile(rf"({_SECRET_NAME}[\"']?\s{{0,5}}[:=]\s{{0,5}}')[^'\n]+", re.IGNORECASE),
    # After a colon, prose such as "invalid token: expired" is not a secret; a value with a digit or symbol may be.
    re.compile(
        rf"({_SECRET_NAME}(?:\s{{0,5}}=\s{{0,5}}|:\s{{0,5}}(?=[a-z]{{0,40}}[\d_*+/!@#$%^-])|(?<=password):\s{{0,5}}))"
        r"(?!\[redacted)[^\s\"'\\&,;)]+",
        re.IGNORECASE,
    ),
)
# Those are slow, and none matches a text without "://", "bearer" or one of these names before a value.
_ENDS_OF_LABELS = (
    *("word", "wd", "phrase", "secret", "token", "credential", "credentials", "auth", "authorization", "cookie"),
    *("cookies", "key", "keys", "jwt", "cvv", "cvc", "sig", "signature"),
)
_BEFORE_A_VALUE = r"\\?[\"']?\s{0,5}[:=]"
_LABELS = {name: re.compile(name + _BEFORE_A_VALUE) for name in _ENDS_OF_LABELS}
_ANY_LABEL = re.compile(f"(?:{'|'.join(_ENDS_OF_LABELS)}){_BEFORE_A_VALUE}")
_LONG, _VERY_LONG = 100, 2000
_DOTTED = {0x130: "i", 0x131: "i"}  # a pattern that ignores case takes both for an i
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace what neither database can hold: NUL and lone surrogates."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)


def redact_text(text: str) -> str:
    if len(text) < 20 and text.isascii() and text.isalnum():  # most names: no secret has this shape
        return text
    # No mark or label holds a comma, and a stream repeats most of what stands between its commas.
    clues = text if len(text) < _VERY_LONG else ",".join(set(text.split(",")))
    if _has_a_mark(clues):
        text = _SECRET_VALUE.sub(REDACTED, text)
    if _has_a_label(clues.lower() if clues.isascii() else clues.translate(_DOTTED).casefold()):
        for pattern in _AFTER_A_LABEL:
            text = pattern.sub(rf"\1{REDACTED}", text)
    return storable(text)


def _has_a_mark(text: str) -> bool:
    return bool(_ANY_MARK.search(text)) if len(text) < _LONG else any(map(text.__contains__, _MARKS_OF_VALUES))


def _has_a_label(text: str) -> bool:
    if "://" in text or "bearer" in text:
        return True
    if ":" not in text and "=" not in text:
        return False
    if len(text) < _LONG:
        return _ANY_LABEL.search(text) is not None
    return any(_LABELS[name].search(text) for name in filter(text.__contains__, _LABELS))


def redact(value: Any) -> Any:
    """A redacted copy of JSON-like data."""
    if isinstance(value, str):
        return redact_text(value)
    if isinstance(value, Mapping):
        return {
            redact_id(str(key)): REDACTED if _is_secret(str(key), item) else redact(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        # Headers and the like are often pairs.
        if (
            len(value) == 2
            and isinstance(value[0], str)
            and isinstance(value[1], str)
            and _is_secret(value[0], value[1])
        ):
            return [value[0], REDACTED]
        return [redact(item) for item in value]
    return value


def redact_id(identifier: str) -> str:
    """Redact an id so that it still names one thing only, as when a JWT is used as a session id."""
    redacted = redact_text(identifier)
    if redacted == identifier:
        return identifier
    return f"{redacted}~{hashlib.sha256(identifier.encode(errors='surrogatepass')).hexdigest()[:16]}"


def _is_secret(key: str, value: object) -> bool:
    if key.lower() == "token" and isinstance(value, str) and len(value) < 6:  # such as a currency
        return False
    return value is not None and not isinstance(value, bool) and _is_secret_name(key[-60:])


@functools.lru_cache(maxsize=1024)
def _is_secret_name(name: str) -> bool:
    return _SECRET_KEY.search(name) is not None
