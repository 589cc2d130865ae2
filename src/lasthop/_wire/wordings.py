"""How providers word each kind of failure. Patterns match lower-case text, and never a bare status number.

Most patterns are statements of what went wrong. Those named `*_HINT` also fit advice, or a server's trouble with its
own parts, so they count only where the status already blames the request. Every gap is bounded, to keep time linear.
"""

import re
from collections.abc import Iterable


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


ECHO = _any_of(r"\braw=", r"\binput_value=", r"""['"](?:input|failed_generation)['"]:""", r"(?<=at pos )\d{1,9}:")
"""Where a server starts to quote the request or the model's output."""


def plain(texts: Iterable[str]) -> str:
    """The error's own words in lower case: no echo, quotation marks or links (which say "billing", "rate-limits")."""
    words = " ".join(ECHO.split(text, maxsplit=1)[0] for text in dict.fromkeys(texts)).lower()
    words = re.sub(r"https?://\S+", " ", words)
    return " ".join(re.sub(r"[`'\"\u2018\u2019]", "", words).split())


# Money and allowances

SPENDING = _any_of(
    r"\b(?:insufficient|not enough|out of|no|(?:requires?|needs?) more|negative|depleted|exhausted)[ _]"
    r"(?:\w{1,20} ){0,2}(?:credits?|balance|funds)\b",
    r"\b(?:credits?|balance|funds)\b[^.:]{0,40}\b(?:too low|insufficient|not enough|exhausted|depleted|run out|used up)",
    r"\b(?:credits|balance|payment(?: method)?|extra usage) (?:is |are )?required|\bhave any credits\b",
    r"\b(?:used|spent|exhausted|exceeded|depleted) [^.]{0,40}\bcredits\b",
    r"\b(?:spend(?:ing)?|credit|billing|billing hard) (?:limit|cap)\b[^.]{0,30}\b(?:exceeded|reached|exhausted)",
    r"\b(?:exceed|reach|hit)[^.]{0,40}\b(?:spend(?:ing)?|credit|billing) (?:limit|cap)",
    # A thinking budget is a parameter, and a retry budget is a proxy's.
    r"(?<!thinking )(?<!reasoning )(?<!token )(?<!retry )\bbudget (?:limit )?(?:has been |is |was )?(?:exceeded|reached|exhausted)",
    r"\b(?:exceeded|crossed|over) ?(?:(?:your|its|the|max|monthly|daily) ){0,2}budget\b(?!_)",
    r"billing (?:is |account is )?(?:not (?:active|enabled)|disabled|to be enabled)|not active.{0,30}\bbilling",
    r"\b(?:plan|subscription|trial|package|credits) (?:has |have |is )?(?:expired|ended)",
    r"\bfree (?:allocated quota|quota|tier)[^.]{0,30}(?:exhausted|used up)|free allocated quota exceeded",
    r"(?:invalid|valid|no|missing|expired|declined)[ _]payment[ _](?:instrument|method)|payment (?:has |was )?(?:failed|declined)",
    r"in arrears|overdue (?:payment|invoice|balance)|unpaid invoice|余额不足|额度不足|额度已用尽|欠费",
)
OUT_OF_CREDIT = _any_of(
    SPENDING.pattern,
    r"exceeded (?:your )?current quota|insufficient[ _]quota|out of (?:\w{1,20} ){0,2}(?:quota|usage)",
    r"quota (?:is |has been )?(?:exhausted|used up|not enough)|exhausted your .{0,20}quota",
    r"(?:reached|hit|exceeded) .{0,40}usage limits?|usage limits? .{0,20}(?:reached|exceeded)|key limit exceeded",
)
PAY_HINT = _any_of(r"\b(?:purchase|buy|add) (?:more )?(?:credits|funds)\b|\brecharge your\b|\btop[ -]up your\b")
UPSELL = _any_of(r"\b(?:upgrade|subscribe|switch) to [^.]{0,200}")
NO_ALLOWANCE = _any_of(r"(?<!remaining )\blimit:? 0\b(?!\.\d)")

# Limits and load

WINDOW = _any_of(
    r"(?P<long>per[ _-]?(?:day|week|month|86400 ?s)|\b(?:daily|weekly|monthly)\b|\b[rt]pd\b|/ ?(?:day|month)\b|每日|今日)",
    r"per[ _-]?(?:\d{1,3} ?)?(?:min|sec|hour)|\b(?:[io]?tpm|rpm|[rtq]ps|qpm)\b|\bconcurren|/ ?(?:min|sec)",
    r"\b\d{1,2}-hour (?:\w{1,20} )?(?:limit|quota|window)|limit reached for \d{1,2} hour|\bhourly\b",
)
"""The period that a limit counts over. The group `long` is set for a day or more."""
RATE_LIMIT = _any_of(
    r"rate[ _-]?limit(?!er)|too many (?:concurrent |parallel )?requests|\bthrottl|resource(?: has been |[ _])exhausted",
    r"\b(?:per (?:min|minute|second|hour|day)|[rt]p[mds]|qps|concurrency|concurrent requests?) (?:limit|quota)",
    r"too many (?:\w{1,20} )?tokens(?: per|, please wait)|requests too (?:quickly|fast|frequently)|限流|速率限制|请求过于频繁",
)
TOKEN_THROTTLE = _any_of(r"(?<![Ff]ree )[Aa]llocated quota exceeded|error-code#token-limit")
"""Alibaba sends its per-minute token limit as `insufficient_quota`. Matches the raw message, for the link."""
OVERLOADED = _any_of(
    r"overload|(?<!your )(?<!provisioned )(?<!context )(?<!window )\bcapacity\b",
    r"(?:high|heavy|unusual) (?:demand|load|traffic)",
    r"\b(?:too|server|service|system|model|is|are) busy|no (?:available )?slots?\b|queue is full|maximum pending requests",
    r"(?<!error )(?:loading|starting) (?:the )?model|(?:currently|still) loading|warming up|负载已饱和|繁忙|访问量过大",
)
TEMPORARY = _any_of(r"temporar|(?:try again|retry) (?:later|shortly|soon|in a)|please retry|稍后")
WILL_PASS = _any_of(
    r"temporarily (?:unavailable|locked|unable)|\btransient\b|(?<!or )(?:try again|retry) (?:later|shortly|soon|(?:in|after) (?:a few|a moment|several))",
    r"(?:another|a different) (?:request|process|operation|response) is (?:currently |already |still )?(?:working|operating|running|in progress)",
    r"locked by (?:another|a different) (?:request|process|operation)|(?:because of|due to) an internal (?:server )?error|^overloaded\W?$",
)
"""Strong enough to outrank a status that blames the request."""

# The server, and the way to it

TIMED_OUT = _any_of(r"timed[ -]out|time-?out|deadline (?:exceeded|expired)|took too long")
RAN_OUT_OF_TIME = _any_of(
    r"timed[ -]out|time-?out (?:while|when|during|occurred|\w{3,12}ing\b)|before the timeout|deadline exceeded|took too long"
)
"""Unlike TIMED_OUT, it does not fit a complaint about a parameter of that name."""
PROXY = _any_of(
    r"upstream connect error|no healthy upstream|bad gateway|reset before headers|proxy error",
    r"cannot connect to host|all connection attempts failed",
)
EDGE_BLOCK = _any_of(r"^error code: 10\d\d$|^rbac: access denied$")
"""The whole plain-text body with which Cloudflare or Envoy turns a client away."""
RELAYED = _any_of(r"provider returned (?:an )?error|error from provider")
WRAPPED = _any_of(r"\blitellm\.\w{1,40}: \w{1,40}exception\w{0,10} -")
"""LiteLLM answers 500 for any of the provider's errors that it does not know."""
WILL_NOT_LOAD = _any_of(
    r"(?:requires|needs) more (?:\w{1,20} ){0,2}memory|(?:memory|vram) to load|too large (?:for|to fit in) [^.]{0,30}(?:memory|ram)",
    r"unable to (?:load model|allocate \w{1,20} buffer)|(?:failed to|error) load(?:ing)? (?:the )?model",
)

# Who is asking

_KEY = r"(?:(?:x-)?api[ _-]?key|subscription key|credentials?|(?:auth\w{0,10}|access|bearer|security) (?:token|header))"
BAD_CREDENTIALS = _any_of(
    rf"\b(?:invalid|incorrect|wrong|expired|revoked|bad) (?:authentication )?{_KEY}|\bexpired key",
    rf"{_KEY}\b[^.]{{0,50}}\b(?:not valid|invalid|expired|revoked|incorrect|leaked)",
    r"signature (?:we calculated|expired)|unregistered callers|unable to locate credentials|(?:didnt|did not) provide an api key",
)
BAD_CREDENTIALS_HINT = _any_of(
    rf"\b(?:missing|no) {_KEY}|{_KEY} (?:is |was )?(?:missing(?! (?:the |a |required )?(?:permission|scope))|not found|required)",
    r"authentication ?(?:failed|fails|error|required)|not authenticated|could not validate credentials",
)
NO_ACCESS = _any_of(
    r"(?:user location|country|countries|territory).{0,40}not (?:supported|available|allowed)|unsupported countr",
    r"not (?:available|supported|allowed) (?:in|from) your (?:region|country|location)",
    r"must be verified|verify your organization|use case details have not been|access was terminated",
    r"(?:organization|account|project) (?:has been|is|was) (?:disabled|suspended|deactivated|restricted|banned|blocked)",
    r"(?:access to (?:the |this )?model|model access) (?:is|was) (?:denied|not allowed)|(?:^|\W )(?:this )?operation (?:is )?not allowed\W{0,5}$",
    r"(?:iam (?:user|role)|user: arn:aws)\S{0,200}(?: \w{1,20}){0,4} is not authorized to perform|not allowed for this account",
)
NO_ACCESS_HINT = _any_of(
    r"(?:do|does|did) ?no?t have (?:access|permission)|insufficient permissions|missing scopes?",
    r"not (?:authorized|allowed|permitted) to (?:perform|access|use|call)|(?:access|permission)[ _](?:is |was )?denied",
)

# What was asked

BAD_PARAMETER = _any_of(
    r"\b(?:unknown|unsupported|unrecognized) (?:request )?(?:param|argument)|invalid schema for",
    r"\bparam requires --|does not support (?:tools|parameters|thinking)|image input is not supported",
    r"unexpected endpoint or method|not a chat model|only supported in v1/",
)
_CONTEXT = r"context[ _-]?(?:length|window|size|limit)"
CONTEXT_OVERFLOW = _any_of(
    rf"(?:exceed|(?:longer|greater|larger|more) than|beyond|too (?:long|large|many)|not fit).{{0,80}}{_CONTEXT}",
    rf"{_CONTEXT}.{{0,60}}(?:exceed|overflow|too (?:long|small)|is full|of only|is only|reached)",
    r"maximum (?:context|prompt|input|model|sequence) length|max(?:imum)?[ _](?:model|seq)[ _]len|context[ _]overflow",
    r"(?:prompt|input|conversation|messages|context)(?: \w{1,20}){0,2} (?:is |are |was )?too long",
    r"(?:prompt|conversation|context) (?:is |was )?too large|(?:prompt|input) exceeds (?:the )?max\w{0,4} length",
    r"(?:prompt|input|total)(?: \w{1,20})? (?:tokens?|token count|length).{0,60}\b(?:exceed|only supports)",
    r"(?:prompt|input|messages?)\b[^:]{0,40}exceeds? .{0,40}\btokens?\b|exceeded model token limit",
    r"too many (?:input|prompt) tokens|number of (?:input tokens|tokens in the prompt)|range of input length",
    r"inputs tokens \+ max_new_tokens|inputs must have less than|超[过出].{0,12}(?:上下文|最大长度)",
    r"max_(?:completion_)?tokens must be at least 1, got -",  # the server took the prompt's length off the window
)
CONTEXT_OVERFLOW_HINT = _any_of(
    r"reduce the length of (?:the|your) (?:messages|prompt|input)|max size: \d{1,9} tokens",
    r"too many tokens|(?<!output )(?<!completion )token limit (?:exceeded|reached)",
)
OUTPUT_CAP = _any_of(r"could not finish the message|max completion tokens reached")
BAD_GENERATION = _any_of(
    r"failed to (?:call a function|(?:generate|validate) json|parse (?:tool call|input at pos))",
    r"error parsing tool call|tool call validation failed|model (?:produced|generated) (?:an )?(?:invalid|malformed)",
)
BROKEN_HISTORY = _any_of(
    r"tool[ _]?(?:use|call|result)(?:s|_?ids?| ids?)?\b.{0,120}(?:must be followed|corresponding|without .{0,30}tool|not found"
    r"|did not have|must be unique|no matching|preced|previous (?:message|turn)|does not follow|single result|duplicate)",
    r"(?:role|message with role) tool\b.{0,60}(?:must|after|preced|follow)|unexpected (?:role|tool_use_id|tool call id)",
    r"no tool (?:output|call) found|(?:expected|missing|orphan\w{0,2}|duplicate) (?:tool[ _]?(?:result|use|call|response)|item)",
    r"item with id \S{1,100} not found|without its required|function (?:call|response) (?:turn|parts)|number of function calls and responses",
    r"(?:must|should) alternate|(?:first|last) message must|conversation must (?:start|end)|expected last role",
    r"(?:successive|consecutive) (?:user|assistant)|messages must have non-empty content|content blocks must be non-empty",
    r"thinking.{0,60}(?:cannot be modified|must start with|block.{0,20}signature)|signature.{0,20}thinking block|expected thinking or",
    r"(?:missing|corrupted|invalid) (?:a )?(?:thought[ _]signature|reasoning_content)|thought signature is not valid",
    r"reasoning_content.{0,40}(?:missing|passed back)|encrypted content.{0,80}could not be (?:verified|decrypted)",
)
CONTENT_FILTER = _any_of(
    r"\b(?:blocked|filtered|rejected|flagged|triggered)\b.{0,60}(?:content[ _-](?:filter|management|policy|moderation)|guardrail|safety)",
    r"(?:prompt|input|content|request|output) (?:was|has been|is) flagged|content exists risk|considered high risk",
    r"(?:inappropriate|unsafe|sensitive|prohibited|harmful) content|violat\w{1,4} .{0,30}(?:polic|guidelines)",
    r"\b(?:input|output) new_sensitive|contentpolicyviolation|敏感内容",
)
CONTENT_FILTER_HINT = _any_of(
    r"content[ _-](?:filter|management|policy|moderation)|usage polic|safety (?:system|filter|polic|reasons|check)|\bflagged\b"
)
TOO_MANY_BYTES = _any_of(
    r"(?:request|payload|body|entity|image|file|pdf)(?: \w{1,20}){0,2} (?:is )?too (?:large|big)",
    r"(?:request|payload|body|image|file)(?: \w{1,20}){0,2} exceeds .{0,40}(?:size|bytes|\d ?[mk]i?b\b)",
    r"too many (?:\w{1,20} ){0,2}bytes|bytes\)? is larger than|length limit exceeded",
)
# Between "model" and the verb there may be one name, which has a digit or a separator, but no other words.
_MODEL = r"\b(?:model|deployment)s?\b(?:[ /:]{1,3}(?=\S{0,200}[\d/:.-])\S{1,200})?"
NO_SUCH_MODEL = _any_of(
    rf"{_MODEL} (?:is |was |has been )?(?:not found|does ?no?t exist|not exist|decommissioned|deprecated|retired"
    r"|no longer (?:available|supported))",
    r"\b(?:invalid|unknown|unsupported|no such|not a valid|unrecognized) model\b(?! (?:param|option|input|output|resp))",
    r"model (?:identifier|id|name) is invalid|no endpoints found for|end of (?:its )?life|no models? (?:is |are )?loaded",
)
NO_SUCH_MODEL_HINT = _any_of(r"\b(?:model|deployment)s?\b(?: \S{1,200}){0,4}? (?:was )?(?:not found|does ?no?t exist)")
MODEL = _any_of(r"\b(?:model|deployment)s?\b")
RETIRED = _any_of(
    r"(?<!\S)(?!v\d{1,2} |/)(?=\S{0,200}[\d:-])\S{1,200} (?:is|was|has been) "
    r"(?:retired|decommissioned|discontinued|sunset|deprecated|no longer (?:available|served|supported))",
    r"(?<!\S)(?!v\d{1,2} |/)(?=\S{0,200}[\d:-])\S{1,200} has reached (?:its |the )?end of (?:service|support)",
)
"""Said of a name with a digit or a separator, which is no path or version."""
