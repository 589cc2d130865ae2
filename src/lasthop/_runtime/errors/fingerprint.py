"""Names a fault so that its occurrences group together, whatever their ids, numbers and line numbers."""

import hashlib
import linecache
import os
import re
from typing import NamedTuple

from lasthop._facts.redaction import REDACTED, redact_text
from lasthop._facts.stored_names import stored_name
from lasthop._runtime.base.exceptions import deepest_own_frame, error_text, links

_COMPARED_LENGTH = 400
_COMPARED_WORDS = 20
_MAX_CAUSES = 3
_VALUE = re.compile(
    r"""(?<!\w)b?'[^']*(?:'|$)|"[^"]*(?:"|$)"""  # quoted text
    r"|(?<!\S)\S*[/@]\S+|(?<==)\S+"  # paths, URLs, addresses, and what follows `name=`
    r"|(?<![\w-])(?:[\w-]*\d[\w-]*|[\w-]{20,})"  # numbers and ids
)
_WORD = re.compile(r"[^\W\d]+")
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[\d.#+-]*[a-z]")


class Identity(NamedTuple):
    fingerprint: str
    place: str
    """Where it is raised or logged. One place gives many fingerprints if its message holds names."""

    @classmethod
    def of(cls, place: str, *details: object) -> "Identity":
        return cls(_digest(place, *details), _digest(place))


def of_exception(error: BaseException) -> Identity:
    """Not by the whole stack: that grows as the exception travels, and differs with each caller."""
    causes = [_origin(link) for link in list(links(error, for_fingerprint=True))[1:][-_MAX_CAUSES:]]
    return Identity.of(_origin(error), without_values(error_text(error)), *causes)


def of_log_line(logger: str, template: str, message: str, location: str) -> Identity:
    # A template such as "%s" says nothing.
    has_words = _WORD.search(_PLACEHOLDER.sub("", template[:_COMPARED_LENGTH]))
    return Identity(_digest(logger, without_values(template if has_words else message)), _digest(location))


def without_values(text: str) -> str:
    """Redacted too, since a digest of a weak password could be guessed."""
    text = redact_text(text[:_COMPARED_LENGTH]).replace(REDACTED, "0")
    # Longer values push words over the cut, so only the first words count.
    return " ".join(_WORD.findall(_VALUE.sub(" ", text))[:_COMPARED_WORDS])


def _origin(error: BaseException) -> str:
    kind = stored_name(type(error)).replace(":", ".")
    # Lasthop's own files and lines change with each release, and a fault's group must not.
    if (found := deepest_own_frame(error, may_be_lasthops=False)) is None:
        return kind
    code, line = found
    source = linecache.getline(code.co_filename, line or 0).strip()
    return f"{kind} {os.path.basename(code.co_filename)} {code.co_qualname} {source}"


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
