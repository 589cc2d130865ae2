"""Removes secrets, by key name and by the shape of the value, from whatever is about to be stored.

The patterns that decide are too slow to search a text with, so each is tried only where a finder points. A finder
reads an outline of the text, with a byte for each character, and begins with a literal, to which `re` skips quickly.
It may point at too much, but never at too little: a new shape or name needs its place in a finder and in `_CLUE` too.
"""

import functools
import hashlib
import re
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any, AnyStr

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

# A private key goes on to its end, or to that of the text. `no_jwt` is a word that only begins like a JWT.
_SECRET_VALUE = re.compile(
    r"(?P<private_key>-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)"
    r"|(?<![A-Za-z0-9])(?:"
    r"sk-[\w*-]{12,}(?:\.{3}\w+)?|sk-[\w-]{0,12}(?:\*{3,}|\.{3})\w+"
    r"|(?:[sr]k_(?:live|test)|whsec|gsk|hf|r8|gh[pousr]|github_pat|lsv2)_[\w*]{12,}"
    r"|(?:xai|pplx|nvapi|csk|tvly)-[A-Za-z0-9_*]{20,}[\w-]*|(?:glpat|xox[abeprs])-[\w-]{12,}"
    r"|AIza[\w-]{20,}|ya29\.[\w.-]{20,}|(?:AKIA|ASIA)[A-Z0-9]{16}|ABSK[A-Za-z0-9+/=]{20,}"
    r"|(?<![_-])eyJ[A-Za-z0-9\w-]{6,}+(?:\.[\w-]{2,}+\.[\w-]*|(?P<no_jwt>))"  # ranges are faster than \w
    r")"
)
_END_OF_PRIVATE_KEY = re.compile(r"-----END [A-Z ]{0,30}PRIVATE KEY-----")
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,200}+:([^\s/]{1,500})@")
# In this order, each on what those before it have left. The first group is the label, which stays.
_AFTER_A_LABEL = (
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
_BEARER, _SCHEME, _QUERY, _DOUBLE_QUOTED, _SINGLE_QUOTED, _BARE = range(len(_AFTER_A_LABEL))

_MARGIN = b" " * 32  # before an outline, so that a finder can look behind the first character
_STEP = 1 << 18  # characters in one search, during which no other thread runs
_REACH = 1000  # no finder looks further ahead


def _table(alike: dict[bytes, bytes]) -> bytes:
    """For `bytes.translate`: each key stands for all the characters of its value."""
    return bytes.maketrans(b"".join(alike.values()), b"".join(key * len(value) for key, value in alike.items()))


def _finder(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.DOTALL)


# In both outlines, "?" also stands for whatever is not ASCII. In this one, each shape of a value holds "-" or "AK",
# and "*" may stand for a "-" in a long run. The group that takes part in a match begins where the value would.
_VALUE_OUTLINE = _table({b"-": b"_", b"A": b"Gy2", b"K": b"ISBJ9"})
_DASH_FINDER = _finder(
    r"-(?<=[aehlprsuvx][abcefikoprstuxA8]-)(?=[\w?-]{0,11}+(?:[\w?*-]|\.\.\.))"
    r"(?:(?<=\W(sk|rk|hf|r8)-)|(?<=\W([cg]sk|gh[pousr]|xai)-)"
    r"|(?<=\W(lsvA|pplx|tvlA|xox[abeprs])-)|(?<=\W(whsec|nvapi|glpat)-)|(?<=\W(github)-))"
)
_PAIR_FINDER = _finder(
    r"AK(?<!\weAK)(?<=[\WeaE]AK)(?:"
    r"(?=(?:za|KA|KK)[\w?+/=*-]{16})(?<=\W(A)K)"  # AIza, AKIA, ASIA and ABSK
    r"|(?<=[^\w-](e)AK)(?=[\w?*-]{6,99}+[\w?*.-])"  # eyJ
    r"|(?=\.[\w?*.-]{20})(?<=\W(A)aAK)"  # ya29.
    r"|(?=N [A-Z ]{0,30}PRKV)(?<=([*-]{5})KEAK))"  # -----BEGIN
)

# This one is in lower case, and "0" stands for the digits and symbols that make a word a secret.
_LABEL_OUTLINE = _table({b" ": b"\t\n\v\f\r\x1c\x1d\x1e\x1f", b"0": b"123456789_*+/!@#$%^-"}).lower()
_LIKE_ASCII = {"\u0130": "i", "\u0131": "i", "\u017f": "s", "\u212a": "k"}  # to a pattern that ignores case
_GAP = r"[ ?\"'\\]"  # up to seven of these stand between a name and its ":" or "="
_NAMES = "password|passwd|passphrase|pwd|secret|token|credential|credentials|cookie|cookies|auth|jwt|bearer|cvv|cvc"
_KINDS_OF_KEY = "api|access|secret|private|account|signing|encryption|subscription|license|master"
_PARAMETERS = "key|sig|signature|x0amz0signature"
_ENDINGS = sorted({name[-3:] for name in f"{_NAMES}|keys|authorization|{_PARAMETERS}".split("|")})
_NAME_BACKWARDS = _finder(
    rf"{_GAP}*+(?:{_NAMES[::-1]}|s?yek[0 ]?(?:{_KINDS_OF_KEY[::-1]})"
    rf"|(?P<scheme>{'authorization'[::-1]})|(?P<query>{_PARAMETERS[::-1]})[?&])"
)
_END_OF_A_NAME = (  # five characters each
    r"(?:token|sword|asswd|hrase|ecret|ntial|tials|ookie|okies|earer|ature|ation(?<=ization)|[^a-z]auth"
    r"|(?:pi|ss|et|te|nt|ng|on|se|er|[istegnr][0 ]|.[?&])key|[istegnr0 ]keys|..(?:pwd|jwt|cv[vc]|sig))"
)


@functools.cache  # compiling takes too long for an import
def _label_finder(sign: str) -> re.Pattern[bytes]:
    """Finds a sign between a name and a value. The checks that are cheap and often fail come first."""
    third, second, last = map("".join, zip(*_ENDINGS, strict=True))
    first_look = rf"(?<=[{last} ?\"'\\]{sign})"
    if sign == ":":  # JSON is full of these
        first_look += rf'(?<![^{last} ?\\]":)(?<![^{second}][a-z]":)(?<![^{third}].[a-z]":)(?<!"key":)'
    ending = ""  # `re` looks behind by a fixed width, so each width of the gap is spelled out
    for gap in reversed(range(8)):
        behind = "." * gap + sign
        further = ending and f"|(?<={_GAP}{behind})(?:{ending})"
        ending = f"(?<=(?:{'|'.join(_ENDINGS)}){behind}){further}"
    bare = "[a-z]{0,40}+[0?]|basic |token |digest " if sign == ":" else "[^ \"'&]"
    value = rf" {{0,5}}+(?:\\?\"(?P<double>[^\"\\])|'(?P<single>[^'])|(?P<unknown>\?)|{bare})"
    if sign == ":":
        value += "|(?<=sword:) {0,5}+[^ ]"  # a password may be a plain word
    name = "|".join(f"(?<={_END_OF_A_NAME}{_GAP * gap}{sign})" for gap in range(3))
    return _finder(f"{sign}{first_look}(?:{ending})(?={value})(?:{name}|(?<={_GAP * 3}{sign}))")


# A run of a sign, and what stands for it in the outline so that the finder stops only once.
_RUNS = {":": (b"::::::::", b":......."), "=": (b"========", b"=.......")}
# By the groups of the name and of the value.
_PATTERNS_TO_TRY = {
    (name, value): (_QUERY,) if name == "query" else (_SCHEME, *patterns) if name == "scheme" else patterns
    for name in ("query", "scheme", None)
    for value, patterns in {
        "double": (_DOUBLE_QUOTED,),
        "single": (_SINGLE_QUOTED,),
        "unknown": (_DOUBLE_QUOTED, _SINGLE_QUOTED, _BARE),
        None: (_BARE,),
    }.items()
}
_BEARER_FINDER = _finder(r"bearer(?=[ ?] {0,4}+[a-z.~]{0,19}+[a-z.~0=?])")
_AFTER_AN_ENDING = r"(?s:(?<![0-9].)(?:(?<={0}.)|(?<={1}.)(?:(?<={0}..)|(?<={1}..))))".format(
    f"(?i:{'|'.join(_ENDINGS)})", r"[\s\"'\\]"
)
# In a short text, making outlines costs more than to see that it has none of these.
_CLUE = re.compile(
    rf":{_AFTER_AN_ENDING}|={_AFTER_AN_ENDING}|://|\0|b(?i:earer)|B(?i:earer)|A[IKSB]|J(?<=eyJ)|\.(?<=29\.)"
    r"|-(?<=(?:sk|ai|lx|pi|ly|at|x.|--)-)|_(?<=(?:[sr]k|ec|hf|r8|h[pousr]|ub|v2)_)"
)
_SHORT = 80
_SURROGATE = re.compile("[\ud800-\udfff]")

_Span = tuple[int, int]


def storable(text: str) -> str:
    """Replace what neither database can hold: NUL and lone surrogates."""
    if "\0" in text:
        text = text.replace("\0", "\ufffd")
    if not text.isascii():
        steps = range(0, len(text), _STEP)
        try:
            for at in steps:
                text[at : at + _STEP].encode("utf-32")  # many times faster than a search
        except UnicodeEncodeError:
            return "".join(_SURROGATE.sub("\ufffd", text[at : at + _STEP]) for at in steps)
    return text


def redact_text(text: str) -> str:
    if len(text) < 20 and text.isascii() and text.isalnum():  # most names: no secret has this shape
        return text
    if len(text) < _SHORT and text.isascii() and not _CLUE.search(text):
        return text
    plain = _MARGIN + text.encode("ascii", "replace")
    redacted = text
    if spans := _values(redacted, plain):
        redacted = _without(redacted, spans)
    if "@" in redacted and (spans := _url_passwords(redacted)):
        redacted = _without(redacted, spans)
    folded = redacted
    if not folded.isascii():
        for letter, like in _LIKE_ASCII.items():
            if letter in folded:
                folded = folded.replace(letter, like)
    if folded is not text:
        plain = _MARGIN + folded.encode("ascii", "replace")
    if labels := _labels(redacted, plain):
        redacted = _redact_after(labels, redacted)
    return storable(redacted)


def _search(finder: re.Pattern[AnyStr], text: AnyStr, start: int) -> re.Match[AnyStr] | None:
    while len(text) - start > _STEP:
        found = finder.search(text, start, start + _STEP + _REACH)
        start += _STEP
        if found and found.start() < start:
            return found
    return finder.search(text, start)


def _without(text: str, spans: list[_Span]) -> str:
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return REDACTED.join([*kept, text[position:]])


def _values(text: str, plain: bytes) -> list[_Span]:
    """Where the text holds something that has the shape of a secret."""
    outline = plain.translate(_VALUE_OUTLINE).replace(b"----", b"-***")  # each "-" stops the finder
    dash, pair = _search(_DASH_FINDER, outline, 0), _search(_PAIR_FINDER, outline, 0)
    spans = []
    done = no_jwt_before = 0
    while found := (dash if dash and (not pair or dash.start() < pair.start()) else pair):
        start = found.start(found.lastindex or 0) - len(_MARGIN)
        # A word that is no JWT is read once, however many "eyJ" it holds.
        is_ruled_out = start < done or (start < no_jwt_before and text.startswith("eyJ", start))
        if not is_ruled_out and (value := _SECRET_VALUE.match(text, start)):
            if value.lastgroup == "no_jwt":
                no_jwt_before = value.end()
            else:
                last = _search(_END_OF_PRIVATE_KEY, text, value.end()) if value.lastgroup == "private_key" else value
                done = last.end() if last else len(text)
                spans.append((start, done))
        following = _search(found.re, outline, max(found.end(), done + len(_MARGIN)))
        dash, pair = (following, pair) if found is dash else (dash, following)
    return spans


def _url_passwords(text: str) -> list[_Span]:
    spans, position = [], 0
    while found := _search(_URL_PASSWORD, text, position):
        spans.append(found.span(1))
        position = found.end()
    return spans


def _labels(text: str, plain: bytes) -> dict[int, list[int]]:
    """For each pattern of `_AFTER_A_LABEL` that may match, where it may."""
    outline = plain.translate(_LABEL_OUTLINE)
    starts: dict[int, list[int]] = {}
    position = 0
    while found := _search(_BEARER_FINDER, outline, position):
        starts.setdefault(_BEARER, []).append(found.start() - len(_MARGIN))
        position = found.end()
    for sign, (run, broken_run) in _RUNS.items():
        if sign not in text:
            continue
        outline = outline.replace(run, broken_run)
        finder, position = _label_finder(sign), 0
        while found := _search(finder, outline, position):
            at, position = found.span()
            if not (name := _NAME_BACKWARDS.match(outline[at - 1 : at - len(_MARGIN) : -1])):
                continue
            start = at - name.end() - len(_MARGIN)
            for pattern in _PATTERNS_TO_TRY[name.lastgroup, found.lastgroup]:
                starts.setdefault(pattern, []).append(start)
    return starts


def _redact_after(labels: dict[int, list[int]], text: str) -> str:
    for number in sorted(labels):
        match = _AFTER_A_LABEL[number].match
        spans, ends, shifts, done = [], [], [0], 0
        for start in sorted(labels.pop(number)):
            if start >= done and (found := match(text, start)):
                value, done = found.end(1), found.end()
                spans.append((value, done))
                ends.append(done)
                shifts.append(shifts[-1] + len(REDACTED) - (done - value))
        if spans:
            text = _without(text, spans)
            # Redacting makes no new label, so the others only move.
            for starts in labels.values():
                starts[:] = [start + shifts[bisect_right(ends, start)] for start in starts]
    return text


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
