"""Names the cause of a provider's error: by status and structured fields first, by its own words last.

`never` and `after_change` stop the SDK's own retries, so a 429 or a 5xx gets them only from a code or a statement.
"""

import re

from lasthop._facts.causes import describe
from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Owner, Retry
from lasthop._wire import wordings as says
from lasthop._wire.error_codes import CAUSE_OF_CODE, RATE_LIMIT_CODES, RENEWED_ALLOWANCE_CODES, STATUS_OF_CODE
from lasthop._wire.provider_error import ProviderError

_Finding = Cause | tuple[Cause, Retry]
_Wordings = tuple[tuple[re.Pattern[str], _Finding], ...]

_TIMEOUT_STATUSES = (408, 504, 524, 598)
_GATEWAY_STATUSES = (502, 520, 521, 522, 523, 525, 526, 527, 530)

# What a failed request may really be about, most specific first. The first two may name any tool or parameter.
_STATEMENTS: _Wordings = (
    (says.BAD_GENERATION, Cause.INVALID_JSON),
    (says.BAD_PARAMETER, Cause.INVALID_REQUEST),
    (says.OUT_OF_CREDIT, Cause.QUOTA_EXHAUSTED),
    (says.BAD_CREDENTIALS, Cause.AUTH_INVALID),
    (says.WILL_NOT_LOAD, (Cause.PROVIDER_ERROR, Retry.AFTER_CHANGE)),
    (says.CONTEXT_OVERFLOW, Cause.CONTEXT_OVERFLOW),
    (says.OUTPUT_CAP, Cause.OUTPUT_TRUNCATED),
    (says.BROKEN_HISTORY, Cause.HISTORY_MALFORMED),
    (says.CONTENT_FILTER, Cause.CONTENT_FILTERED),
    (says.TOO_MANY_BYTES, Cause.REQUEST_TOO_LARGE),
    (says.NO_SUCH_MODEL, Cause.MODEL_NOT_FOUND),
    (says.NO_ACCESS, Cause.PERMISSION_DENIED),
)
_HINTS: _Wordings = (
    (says.PAY_HINT, Cause.QUOTA_EXHAUSTED),
    (says.BAD_CREDENTIALS_HINT, Cause.AUTH_INVALID),
    (says.CONTEXT_OVERFLOW_HINT, Cause.CONTEXT_OVERFLOW),
    (says.CONTENT_FILTER_HINT, Cause.CONTENT_FILTERED),
    (says.NO_SUCH_MODEL_HINT, Cause.MODEL_NOT_FOUND),
    (says.NO_ACCESS_HINT, Cause.PERMISSION_DENIED),
)
_REFUSALS: _Wordings = (
    (says.OUT_OF_CREDIT, Cause.QUOTA_EXHAUSTED),
    (says.BAD_CREDENTIALS, Cause.AUTH_INVALID),
    (says.NO_ACCESS, Cause.PERMISSION_DENIED),
    (says.CONTENT_FILTER, Cause.CONTENT_FILTERED),
    (says.NO_ACCESS_HINT, Cause.PERMISSION_DENIED),
    (says.BAD_CREDENTIALS_HINT, Cause.AUTH_INVALID),
    (says.PAY_HINT, Cause.QUOTA_EXHAUSTED),
)


def classify(error: ProviderError, stage: str) -> Failure:
    words = says.plain(error.texts)
    finding = _find(error, words)
    if finding is Cause.QUOTA_EXHAUSTED and _waiting_helps(error, words):
        finding = Cause.RATE_LIMITED
    cause, retry = finding if isinstance(finding, tuple) else (finding, describe(finding).retry)
    return Failure(
        stage,
        cause,
        retry,
        retry_after_s=error.retry_after_s if retry is Retry.LATER else None,
        timeout_owner=Owner.PROVIDER if cause is Cause.PROVIDER_TIMEOUT else None,
    )


def _waiting_helps(error: ProviderError, words: str) -> bool:
    """A stated wait outranks the error's words, but not a code which says that the money is gone."""
    if error.retry_after_s is None or says.NO_ALLOWANCE.search(words):
        return False
    # Google states the time to the next minute, whichever limit was hit.
    if error.retry_after_s <= 60 and "resourceexhausted" in error.codes and _names_period(error, "perday"):
        return False
    spent = (code for code in error.codes if CAUSE_OF_CODE.get(code) is Cause.QUOTA_EXHAUSTED)
    return all(code in RENEWED_ALLOWANCE_CODES for code in spent)


def _names_period(error: ProviderError, period: str) -> bool:
    return any(period in code for code in error.codes)


def _find(error: ProviderError, words: str) -> _Finding:
    status = _meant_status(error)
    if _turned_away_at_the_edge(error, status, words):
        return Cause.GATEWAY_ERROR, Retry.AFTER_CHANGE
    if coded := _coded_cause(error, status, words):
        return coded
    if status == 402:
        return Cause.QUOTA_EXHAUSTED
    if status in (401, 403):
        return _refused_access(error, status, words)
    if status == 413:
        is_about_tokens = says.CONTEXT_OVERFLOW.search(words) or says.CONTEXT_OVERFLOW_HINT.search(words)
        return Cause.CONTEXT_OVERFLOW if is_about_tokens and not says.WINDOW.search(words) else Cause.REQUEST_TOO_LARGE
    if status == 429:
        return _limited(error, words)
    if status >= 500 or status in (200, 408, 409, 424, 425, 498, 499):
        return _server_failure(error, status, words)
    return _rejected(error, status, words)


def _meant_status(error: ProviderError) -> int:
    if error.status == 200:
        coded = (status for code, status in STATUS_OF_CODE.items() if code in error.codes)
        return error.stated_status or next(coded, 200)
    # Bedrock and Google throttle with a 400 or a 403, and gateways pass an upstream's 429 on as a 500.
    if error.status in (400, 403, 500, 502) and (error.stated_status == 429 or error.codes & RATE_LIMIT_CODES):
        return 429
    return error.status


def _turned_away_at_the_edge(error: ProviderError, status: int, words: str) -> bool:
    if error.is_challenge or status == 407 or (status < 400 and status != 200):
        return True
    is_from_edge = error.is_page or (not error.is_json and bool(says.EDGE_BLOCK.search(words)))
    return is_from_edge and status < 500 and status not in (401, 402, 408, 413, 429)


def _coded_cause(error: ProviderError, status: int, words: str) -> Cause | None:
    """The cause that a code names, but for the codes that providers are known to lend to another kind of failure."""
    cause = next((cause for code, cause in CAUSE_OF_CODE.items() if code in error.codes), None)
    if cause is Cause.QUOTA_EXHAUSTED and status == 429:
        window = says.WINDOW.search(words)
        if (window and not window["long"] and not says.SPENDING.search(words)) or _is_token_throttle(error, words):
            return Cause.RATE_LIMITED
    if cause is Cause.INVALID_REQUEST and says.RAN_OUT_OF_TIME.search(words) and not says.BAD_PARAMETER.search(words):
        return Cause.PROVIDER_TIMEOUT
    if cause is Cause.MODEL_NOT_FOUND:
        if status == 403 or says.NO_ACCESS.search(words):
            return Cause.PERMISSION_DENIED
        if (status == 429 or status >= 500) and (says.OVERLOADED.search(words) or says.TEMPORARY.search(words)):
            return None
    return cause


def _is_token_throttle(error: ProviderError, words: str) -> bool:
    return bool(says.TOKEN_THROTTLE.search(error.message)) and not says.SPENDING.search(words)


def _first_match(wordings: _Wordings, words: str) -> _Finding | None:
    return next((finding for wording, finding in wordings if wording.search(words)), None)


def _refused_access(error: ProviderError, status: int, words: str) -> _Finding:
    lifts_later = error.retry_after_s is not None and (says.WINDOW.search(words) or "quota" in words)
    if status == 403 and (lifts_later or says.RATE_LIMIT.search(words)):
        return _limited(error, words)
    return _first_match(_REFUSALS, words) or (Cause.PERMISSION_DENIED if status == 403 else Cause.AUTH_INVALID)


def _limited(error: ProviderError, words: str) -> Cause:
    """A 429 may be a rate limit, a spent allowance, a request that can never fit, or the provider's own load."""
    words = says.UPSELL.sub("", words)
    if _names_period(error, "perday") or says.NO_ALLOWANCE.search(words):
        return Cause.QUOTA_EXHAUSTED
    if _names_period(error, "perminute"):
        return Cause.RATE_LIMITED
    if _exceeds_whole_limit(words):
        return Cause.REQUEST_TOO_LARGE
    # The limit that was hit is named first; any others describe the plan.
    if window := says.WINDOW.search(words):
        return Cause.QUOTA_EXHAUSTED if window["long"] else Cause.RATE_LIMITED
    if says.SPENDING.search(words):
        return Cause.QUOTA_EXHAUSTED
    # Google words every limit as a spent quota, and a stated wait promises that waiting helps.
    if error.retry_after_s is None and "resourceexhausted" not in error.codes:
        if says.OUT_OF_CREDIT.search(words) and not _is_token_throttle(error, words):
            return Cause.QUOTA_EXHAUSTED
        if says.NO_ACCESS.search(words) and not says.TEMPORARY.search(words):
            return Cause.PERMISSION_DENIED
    return Cause.OVERLOADED if says.OVERLOADED.search(words) else Cause.RATE_LIMITED


def _exceeds_whole_limit(words: str) -> bool:
    numbers = re.search(r"limit:? (\d{1,12})\b.{0,40}?requested:? ~?(\d{1,12})", words.replace(",", ""))
    return int(numbers[2]) > int(numbers[1]) if numbers else "request too large" in words


def _rejected(error: ProviderError, status: int, words: str) -> _Finding:
    stated = _first_match(_STATEMENTS, words)
    # Throttling talks of too many tokens, as overflow does.
    if says.RATE_LIMIT.search(words) and (stated is None or says.WINDOW.search(words)):
        return _limited(error, words)
    if finding := stated or _first_match(_HINTS, words):
        return finding
    may_pass = error.retry_after_s is not None or says.WILL_PASS.search(words)
    if (may_pass or says.TEMPORARY.search(words)) and says.OVERLOADED.search(words):
        return Cause.OVERLOADED
    if says.RAN_OUT_OF_TIME.search(words) or (says.TEMPORARY.search(words) and says.TIMED_OUT.search(words)):
        return Cause.PROVIDER_TIMEOUT
    if status in (404, 410) and (says.MODEL.search(words) or says.RETIRED.search(words)):
        return Cause.MODEL_NOT_FOUND
    if may_pass:
        return Cause.PROVIDER_ERROR
    return Cause.PERMISSION_DENIED if status == 451 else Cause.INVALID_REQUEST


def _server_failure(error: ProviderError, status: int, words: str) -> _Finding:
    if status in _TIMEOUT_STATUSES:
        return Cause.PROVIDER_TIMEOUT
    if status in (498, 529):
        return Cause.OVERLOADED
    if error.is_page or "cloudflareerror" in error.codes or says.PROXY.search(words):
        return Cause.GATEWAY_ERROR
    if says.OVERLOADED.search(words) and not says.WILL_NOT_LOAD.search(words):
        return Cause.OVERLOADED
    if says.RATE_LIMIT.search(words):
        return _limited(error, words)
    # Gateways and local servers report a bad request as a 500, or inside a 200 with no status at all.
    may_pass = error.retry_after_s is not None or says.TEMPORARY.search(words) or says.TIMED_OUT.search(words)
    wordings = (*_STATEMENTS, *_HINTS) if says.WRAPPED.search(words) else _STATEMENTS
    if not may_pass and (stated := _first_match(wordings, words)):
        return stated
    # A gateway that got as far as a 200, or that relays the provider's error, has done its part.
    is_relayed = error.status == 200 or says.RELAYED.search(words)
    if (status in _GATEWAY_STATUSES and not is_relayed) or (status == 503 and not error.is_json):
        return Cause.GATEWAY_ERROR
    if says.TIMED_OUT.search(words):
        return Cause.PROVIDER_TIMEOUT
    return Cause.OVERLOADED if status == 503 else Cause.PROVIDER_ERROR
