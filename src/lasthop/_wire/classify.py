"""Names the cause of a provider's error: by status and structured fields first, by its own words last."""

import re

from lasthop._facts.causes import describe
from lasthop._facts.facts import Failure
from lasthop._facts.vocabulary import Cause, Owner, Retry
from lasthop._wire import wordings as says
from lasthop._wire.error_codes import CAUSE_OF_CODE, STATUS_OF_CODE
from lasthop._wire.provider_error import ProviderError

_Finding = Cause | tuple[Cause, Retry]

_TIMEOUT_STATUSES = (408, 504, 524, 598)
_GATEWAY_STATUSES = (502, 520, 521, 522, 523, 525, 526, 527, 530)

# What a rejected request may really be about, most specific first.
_REJECTIONS = (
    (says.OUT_OF_CREDIT, Cause.QUOTA_EXHAUSTED),
    (says.BAD_CREDENTIALS, Cause.AUTH_INVALID),
    (says.CONTEXT_OVERFLOW, Cause.CONTEXT_OVERFLOW),
    (says.BAD_GENERATION, Cause.INVALID_JSON),
    (says.BROKEN_HISTORY, Cause.HISTORY_MALFORMED),
    (says.CONTENT_FILTER, Cause.CONTENT_FILTERED),
    (says.TOO_MANY_BYTES, Cause.REQUEST_TOO_LARGE),
    (says.NO_SUCH_MODEL, Cause.MODEL_NOT_FOUND),
    (says.NO_ACCESS, Cause.PERMISSION_DENIED),
)


def classify(error: ProviderError, stage: str) -> Failure:
    finding = _find(error, says.plain(error.message))
    cause, retry = finding if isinstance(finding, tuple) else (finding, describe(finding).retry)
    return Failure(
        stage,
        cause,
        retry,
        retry_after_s=error.retry_after_s if retry is Retry.LATER else None,
        timeout_owner=Owner.PROVIDER if cause is Cause.PROVIDER_TIMEOUT else None,
    )


def _find(error: ProviderError, words: str) -> _Finding:
    status = error.status
    if status == 200:
        status = next((stated for code, stated in STATUS_OF_CODE.items() if code in error.codes), 200)
    if status < 400 and status != 200:
        return Cause.GATEWAY_ERROR, Retry.AFTER_CHANGE
    if error.is_challenge or (error.is_page and status < 500 and status not in (401, 402, 408, 413, 429)):
        return Cause.GATEWAY_ERROR, Retry.AFTER_CHANGE

    coded = next((cause for code, cause in CAUSE_OF_CODE.items() if code in error.codes), None)
    if coded is Cause.MODEL_NOT_FOUND and status == 403:
        return Cause.PERMISSION_DENIED
    if coded is not None:
        return coded
    if status == 402:
        return Cause.QUOTA_EXHAUSTED
    if status in (401, 403):
        return _refused_access(status, words)
    if status == 413:
        return Cause.CONTEXT_OVERFLOW if says.CONTEXT_OVERFLOW.search(words) else Cause.REQUEST_TOO_LARGE
    if status == 429:
        return _limited(error, words)
    if status >= 500 or status in (200, 408, 409, 424, 498, 499):
        return _server_failure(error, status, words)
    return _rejected(error, status, words)


def _refused_access(status: int, words: str) -> Cause:
    if says.OUT_OF_CREDIT.search(words):
        return Cause.QUOTA_EXHAUSTED
    if says.BAD_CREDENTIALS.search(words):
        return Cause.AUTH_INVALID
    if status == 403 and says.CONTENT_FILTER.search(words):
        return Cause.CONTENT_FILTERED
    return Cause.PERMISSION_DENIED if status == 403 or says.NO_ACCESS.search(words) else Cause.AUTH_INVALID


def _limited(error: ProviderError, words: str) -> Cause:
    """A 429 may be a rate limit, a spent allowance, a request that can never fit, or the provider's own load."""
    if any("perday" in code for code in error.codes) or says.NO_ALLOWANCE.search(words):
        return Cause.QUOTA_EXHAUSTED
    if any("perminute" in code for code in error.codes):
        return Cause.RATE_LIMITED
    if _exceeds_whole_limit(words):
        return Cause.REQUEST_TOO_LARGE
    if says.LONG_WINDOW.search(words):
        return Cause.QUOTA_EXHAUSTED
    if says.SHORT_WINDOW.search(words):
        return Cause.RATE_LIMITED
    if says.OUT_OF_CREDIT.search(words) and error.retry_after_s is None:
        return Cause.QUOTA_EXHAUSTED
    if says.SPENDING.search(words):
        return Cause.QUOTA_EXHAUSTED
    return Cause.OVERLOADED if says.OVERLOADED.search(words) else Cause.RATE_LIMITED


def _exceeds_whole_limit(words: str) -> bool:
    numbers = re.search(r"limit:? (\d{1,12})\b.{0,40}?requested:? ~?(\d{1,12})", words.replace(",", ""))
    return int(numbers[2]) > int(numbers[1]) if numbers else "request too large" in words


def _rejected(error: ProviderError, status: int, words: str) -> Cause:
    if cause := _named_rejection(words):
        return cause
    if says.RATE_LIMIT.search(words):
        return _limited(error, words)
    if status in (404, 410) and says.MODEL.search(words):
        return Cause.MODEL_NOT_FOUND
    return Cause.PERMISSION_DENIED if status == 451 else Cause.INVALID_REQUEST


def _named_rejection(words: str) -> Cause | None:
    return next((cause for wording, cause in _REJECTIONS if wording.search(words)), None)


def _server_failure(error: ProviderError, status: int, words: str) -> _Finding:
    if status in _TIMEOUT_STATUSES:
        return Cause.PROVIDER_TIMEOUT
    if status in (498, 529):
        return Cause.OVERLOADED
    if error.is_page or "cloudflareerror" in error.codes or says.PROXY.search(words):
        return Cause.GATEWAY_ERROR
    if says.WILL_NOT_LOAD.search(words):
        return Cause.PROVIDER_ERROR, Retry.AFTER_CHANGE
    if says.RATE_LIMIT.search(words):
        return _limited(error, words)
    # Gateways and local servers report a bad request as a 500, or inside a 200 with no status at all.
    if cause := _named_rejection(words):
        return cause
    if says.OVERLOADED.search(words):
        return Cause.OVERLOADED
    if status in _GATEWAY_STATUSES or (status == 503 and not error.is_json):
        return Cause.GATEWAY_ERROR
    if says.TIMED_OUT.search(words):
        return Cause.PROVIDER_TIMEOUT
    return Cause.OVERLOADED if status == 503 else Cause.PROVIDER_ERROR
