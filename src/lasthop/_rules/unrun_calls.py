"""Tells whether the answer to a tool call says that the call did not run."""

import re

_READ_LENGTH = 300
_VERDICTS = re.compile(
    r"denied|reject|declin|refus|cancel|skip|blocked|abort|interrupt|invalid|validation|error|fail|unknown tool"
    r"|limit|requires|await|waiting|(?:approved|confirmed|allowed)\W+false"
)
_NEGATIONS = re.compile(r"\b(?:not|no|never|cannot|unable)\b|n't\b")
# A field's name says nothing, as in `"error": null`, unless it is a flag.
_FIELD_NAMES = re.compile(r"""["'](?!approved|confirmed|allowed)\w+["']\s*:(?!\s*true)""")


def says_not_run(result: str, tool: str) -> bool:
    """Wide, since applications word this as they like, and a miss is a false alarm."""
    said = _FIELD_NAMES.sub("", result[:_READ_LENGTH].lower())
    # From `cancel_order`, "cancelled" is a success.
    return bool(_NEGATIONS.search(said)) or any(word not in tool.lower() for word in _VERDICTS.findall(said))
