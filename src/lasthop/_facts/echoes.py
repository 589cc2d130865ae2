"""Error messages quote prompts and arguments. This takes such quotes out, so that a message is safe to paste."""

import re
from collections.abc import Iterable

from lasthop._facts.redaction import redact_text

MAX_MESSAGE_LENGTH = 1000
_SHORTEST_ECHO = 4
_LONG_ENOUGH_ANYWHERE = 8
_WORD = re.compile(r"[^\W_]+")
_MASKED_RUN = re.compile(r"…(?:[\W_]{0,3}(?:[^\W_]{1,3}[\W_]{1,3}){0,2}…)+")

# Words that error messages are made of. Finding one in a prompt too does not make it a quote.
_ERROR_WORDS = frozenset(
    re.findall(
        r"\w+",
        """
        a an and are as at be by for in is it no not of on or the to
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


def one_line(message: str) -> str:
    return " ".join(redact_text(message[: MAX_MESSAGE_LENGTH * 8]).split())[:MAX_MESSAGE_LENGTH]


def without_echoes(message: str, content: Iterable[str] | None) -> str:
    """Mask the words that also occur in `content`. If that is None, any word might."""
    seen = None if content is None else "\n".join(content).casefold()
    words = list(_WORD.finditer(message))

    def occurs(start: int, end: int) -> bool:
        if seen is None:
            return True
        text = message[words[start].start() : words[end].end()].casefold()
        return text in seen and (
            len(text) >= _LONG_ENOUGH_ANYWHERE
            or re.search(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])", seen) is not None
        )

    masked = {at for at, word in enumerate(words) if len(word[0]) >= _SHORTEST_ECHO and occurs(at, at)}
    # Short words tell something only together, as in a name or a phone number.
    for at in range(len(words) - 1):
        if occurs(at, at + 1):
            masked.update((at, at + 1))
    for at in sorted(masked, reverse=True):
        if words[at][0].casefold() not in _ERROR_WORDS:
            message = f"{message[: words[at].start()]}…{message[words[at].end() :]}"
    return _MASKED_RUN.sub("…", message)
