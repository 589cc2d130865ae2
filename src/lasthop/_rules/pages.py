"""Tells a web page that came in the place of data from one that was asked for."""

import functools
import re
from collections.abc import Mapping
from contextlib import suppress

from lasthop._rules.tool_results import ReturnedFailure
from lasthop._wire.values import TooComplex, parse

_READ_LENGTH = 200_000
_LONGEST_NAME = 128
_SHORT_PAGE = 1500
"""Characters of visible text. A longer page has content of its own, whatever form stands in its corner."""
_DOCUMENT = re.compile(
    r"[\s\ufeff]*+(?><\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(?:!doctype\s+html|html|head|body|title|meta|form)\b",
    re.IGNORECASE | re.DOTALL,
)
_NOT_VISIBLE = re.compile(r"<(script|style|svg)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL)
_HEADING = re.compile(r"<(?:title|h1|h2)\b[^<>]{0,200}>\s*([^<]{0,200})", re.IGNORECASE)
_SEPARATOR = re.compile(r"\s[-\u2013\u2014|·•]\s|: ")
_LOGIN_FORM = re.compile(
    r"<input\b[^<>]{0,400}(?:type\s*=\s*[\"']?password|name\s*=\s*[\"']?SAMLRequest)"
    r"|(?:<form\b[^<>]{0,400}action|refresh[^<>]{0,40}url|location(?:\.href)?)\s*=\s*[\"']?[^\s\"'<>]{0,200}"
    r"(?:log-?[io]n|sign[-_]?in|/sso\b|/oauth2?/authorize)",
    re.IGNORECASE,
)
_TITLES = {
    "denied": r"(?:please |\w+ )?(?:log|sign)[ -]?[io]n(?: (?:to|with|required|page)\b.*)?|single sign-on"
    r"|(?:your )?session (?:has )?(?:expired|timed out)|authentication required|redirecting to (?:log|sign) ?in.*"
    r"|anmeld(?:en|ung)|connexion|iniciar sesión|accedi|вход|登录|ログイン|로그인"
    r"|(?:40[137] )?(?:forbidden|unauthori[sz]ed|access denied|authorization required)"
    r"|just a moment|attention required|are you (?:a )?(?:human|robot)|(?:\w+ ){0,2}captcha|request rejected",
    "not_found": r"(?:404 )?(?:page )?not found|(?:error )?404",
    "rate_limited": r"(?:429 )?too many requests",
    "unavailable": r"(?:(?:site|down|scheduled|under|for) ){1,3}maintenance|we.ll be (?:right )?back(?: soon)?"
    r"|(?:application|server|runtime) error|whitelabel error page|4\d\d [a-z ]{5,30}",
}
_TITLE_PATTERNS = {code: re.compile(rf"(?:{words})\W*", re.IGNORECASE) for code, words in _TITLES.items()}
_REASONS = {"denied": "A login or access page came in the place of the data."}
_WRAPPING = frozenset({"status", "status_code", "code", "ok", "success", "url", "headers", "content_type"})
_BODIES = frozenset({"data", "result", "body", "text", "content", "response", "raw", "output"})
_FOR_PAGES = re.compile(
    r"html|pages?|brows\w+|web\w*|urls?|scrape\w*|crawl\w*|navigate|visit|click|render\w*|site|dom|source|templates?"
    r"|files?|cat|bash|shell|curl|https?|generate|preview|form"
)
_FOR_WRITINGS = re.compile(r"(?:[eg]?mail|message|newsletter|article|doc|document|note|post|draft|attachment)s?")
_NAME_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_A_PAGE_IN_ARGUMENTS = re.compile(r"https?://|\bwww\.|\.(?:html?|php|jsp|j2|vue)\b|<[a-z!][^<>]*>", re.IGNORECASE)


def asks_for_a_page(tool: str, arguments: object) -> bool:
    """Then any page is the result, a login page too."""
    if _is_named_for_pages(tool[:_LONGEST_NAME]):
        return True
    values = arguments.values() if isinstance(arguments, Mapping) else ()
    return any(isinstance(value, str) and _A_PAGE_IN_ARGUMENTS.search(value, 0, 2000) for value in values)


@functools.lru_cache(maxsize=1024)
def _is_named_for_pages(tool: str) -> bool:
    words = [word.lower() for word in _NAME_WORDS.findall(tool)]
    return words[:1] != ["list"] and any(map(_FOR_PAGES.fullmatch, words))


def is_for_writings(tool: str) -> bool:
    """An e-mail or an article is often HTML, and its heading may well be "Sign in" or "Scheduled maintenance"."""
    return any(_FOR_WRITINGS.fullmatch(word.lower()) for word in _NAME_WORDS.findall(tool[:_LONGEST_NAME]))


def asks_to_log_in(page: str) -> bool:
    return _LOGIN_FORM.search(page) is not None


def page_in(result: object) -> str | None:
    """The HTML document that a result is, or that it only wraps. One field of a record is data."""
    if isinstance(result, str) and result.startswith(("{", '"')) and "<" in result[:500]:
        with suppress(TooComplex):
            result = parse(result)
    if isinstance(result, Mapping) and len(result) <= len(_WRAPPING):
        bodies = [key for key in result if key not in _WRAPPING]
        result = result[bodies[0]] if len(bodies) == 1 and bodies[0] in _BODIES else None
    if isinstance(result, bytes):
        result = result[:_READ_LENGTH].decode(errors="replace")
    return result[:_READ_LENGTH] if isinstance(result, str) and _DOCUMENT.match(result) else None


def failure_in_page(page: str) -> ReturnedFailure | None:
    """For a page that says that it stands in the way: a login, a challenge or an error."""
    if len(" ".join(_NOT_VISIBLE.sub(" ", page).split())) > _SHORT_PAGE:
        return None
    titles = [part.strip() for heading in _HEADING.findall(page)[:3] for part in _SEPARATOR.split(heading)]
    codes = (code for code, pattern in _TITLE_PATTERNS.items() if any(map(pattern.fullmatch, titles)))
    code = next(codes, "denied" if asks_to_log_in(page) else None)
    return None if code is None else ReturnedFailure(code, _REASONS.get(code, ""))
