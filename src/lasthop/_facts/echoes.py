"""Error messages quote prompts and arguments. This takes such quotes out, so that a message is safe to paste."""

import re
from collections.abc import Iterable

from lasthop._facts.redaction import redact_text

MAX_MESSAGE_LENGTH = 1000
_SHORTEST_ECHO = 4
_WORD = re.compile(r"[^\W_]+")
_MASKED_RUN = re.compile(r"…(?:[\W_]{0,3}(?:[^\W_]{1,3}[\W_]{1,3}){0,2}…)+")

# Words that error messages are made of. Finding one in a prompt too does not make it a quote.
_ERROR_WORDS = frozenset(
    re.findall(
        r"\w+",
        """
        about access account after again allowed already argument arguments assistant attribute available balance been
        before billing block blocked call calls cannot capacity check closed code connect connection content context
        could credit credits current denied details does each empty error errors exceed exceeded exceeds exist expected
        expired failed failure field filter followed found from function have http https input internal into invalid
        json large later least length limit limits list long maximum message messages minute missing model more must
        name none object only organization output overloaded parameter permission plan please prompt provided provider
        quota range rate reached redacted reduce refused request requested requests required response result results
        retry role schema second seconds server service should size status string supported system than that their
        this time timed timeout token tokens tool tools type unavailable unexpected unknown unsupported usage used user
        valid validation value visit wait were when which while will window with without your
        """,
    )
)


def safe_message(message: str, content: Iterable[str]) -> str:
    """Return `message` on one line, shortened, without secrets and without words that occur in `content`."""
    message = " ".join(redact_text(message[: MAX_MESSAGE_LENGTH * 8]).split())
    seen = "\n".join(content).casefold()

    def mask(match: re.Match[str]) -> str:
        word = match[0].casefold()
        return "…" if len(word) >= _SHORTEST_ECHO and word not in _ERROR_WORDS and word in seen else match[0]

    return _MASKED_RUN.sub("…", _WORD.sub(mask, message[:MAX_MESSAGE_LENGTH]))
