"""How providers word each kind of failure. Patterns match lower-case text, and never a bare status number."""

import re


def plain(message: str) -> str:
    """The message in lower case, without links (which say "billing" and "rate-limits") and quotation marks."""
    words = re.sub(r"https?://\S+", " ", message.lower())
    return " ".join(re.sub(r"[`'\"\u2018\u2019]", "", words).split())


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


SPENDING = _any_of(
    r"\b(?:insufficient|not enough|out of|no|more|low|negative|depleted|exhausted)[ _](?:\w+ ){0,2}(?:credits?|balance|funds)\b",
    r"\b(?:credits?|balance|funds)\b.{0,40}\b(?:too low|insufficient|not enough|exhausted|depleted|required|run out|used up)",
    r"\b(?:used|spent|exhausted|exceeded|depleted) .{0,40}\bcredits\b",
    r"\b(?:have any|purchase|buy) credits\b",
    r"\b(?:budget|spend(?:ing)? (?:limit|cap)|credit limit|hard limit)\b.{0,30}\b(?:exceeded|reached|exhausted)",
    r"\b(?:exceeded|reached|hit)\b.{0,40}\b(?:spend(?:ing)? (?:limit|cap)|credit limit|budget\b(?!_))",
    r"payment (?:is )?required|\brecharge\b|\btop[ -]up\b|in arrears|余额不足|欠费",
)
OUT_OF_CREDIT = _any_of(
    SPENDING.pattern,
    r"exceeded your current quota|insufficient[ _]quota|out of (?:\w+ ){0,2}(?:quota|usage)",
    r"quota (?:is |has been )?(?:exhausted|used up)|exhausted your .{0,20}quota",
    r"(?:reached|hit|exceeded) .{0,40}usage limits?|usage limits? .{0,20}(?:reached|exceeded)",
    r"key limit exceeded|billing (?:is )?(?:not (?:active|enabled)|disabled|to be enabled)|extra usage is required",
)
NO_ALLOWANCE = _any_of(r"\blimit: 0\b")
LONG_WINDOW = _any_of(
    r"per[ _-]?(?:day|week|month)|\b(?:daily|weekly|monthly)\b|\b[rt]pd\b|\b(?:calls|requests) / (?:day|month)"
)
SHORT_WINDOW = _any_of(r"per[ _-]?(?:min|sec|hour)|\b(?:[io]?tpm|rpm|rps|qps)\b|\bconcurren|/ ?(?:min|sec)")
RATE_LIMIT = _any_of(r"rate[ _-]?limit", r"too many requests", r"\bthrottl", r"resource (?:has been )?exhausted")
OVERLOADED = _any_of(
    r"overload|\bcapacity\b|(?:high|heavy|unusual) (?:demand|load|traffic)|\b(?:too|server|service|system|is) busy",
    r"no (?:available )?slots?\b|queue is full|maximum pending requests|(?:loading|starting) (?:the )?model|currently loading",
)
TIMED_OUT = _any_of(r"timed[ -]out|time-?out|deadline (?:exceeded|expired)")
PROXY = _any_of(r"upstream connect error|no healthy upstream|bad gateway|reset before headers|proxy error")
WILL_NOT_LOAD = _any_of(
    r"(?:requires|needs) more (?:\w+ ){0,2}memory|(?:not enough|insufficient) (?:\w+ ){0,2}(?:memory|vram)",
    r"unable to (?:load model|allocate)|(?:failed to|error) load(?:ing)? (?:the )?model|too large (?:for|to fit)",
)

BAD_CREDENTIALS = _any_of(
    r"\b(?:invalid|incorrect|wrong|missing|expired|revoked|bad|no) (?:x-)?(?:api[ _-]?key|credentials|(?:auth\w*|access|bearer|security) (?:token|credentials|header))",
    r"(?:api[ _-]?key|credentials?|(?:security|access|bearer|auth\w*) token)\b.{0,50}\b(?:not valid|invalid|expired|revoked|incorrect|missing|leaked|not found)",
    r"signature (?:we calculated|expired)|authentication (?:failed|fails|error)|unregistered callers",
)
NO_ACCESS = _any_of(
    r"(?:location|region|country|countries|territory).{0,40}not (?:supported|available|allowed)|unsupported (?:countr|region)",
    r"not (?:available|supported|allowed) (?:in|from) your (?:region|country|location)",
    r"(?:do|does|did) ?no?t have (?:access|permission)|insufficient permissions|not (?:authorized|allowed|permitted) to (?:perform|access|use|call)",
    r"(?:access|permission) (?:is |was )?denied|must be verified|(?:organization|account|project) (?:has been|is|was) (?:disabled|suspended|deactivated)",
)
CONTEXT_OVERFLOW = _any_of(
    r"(?:exceed|over|longer than|greater than|larger than|beyond|too (?:long|large|many)|not fit).{0,80}context[ _-]?(?:length|window|size|limit)",
    r"context[ _-]?(?:length|window|size|limit).{0,60}(?:exceed|overflow|too (?:long|small)|is full|of only|is only|reached)",
    r"maximum (?:context|prompt|input|model|sequence) length|max(?:imum)?[ _](?:model|seq)[ _]len|context overflow",
    r"(?:prompt|input|conversation|messages|context)(?: \w+){0,2} (?:is |are |was )?too long",
    r"(?:prompt|input)(?: \w+)? (?:tokens?|token count|length).{0,60}\bexceed",
    r"(?:prompt|input|messages?).{0,40}exceeds? .{0,40}\btokens\b|exceeded model token limit|too many (?:input|prompt|total text) (?:tokens|bytes)",
    r"reduce the length of (?:the|your) (?:messages|prompt|input)|range of input length",
    r"inputs tokens \+ max_new_tokens|inputs must have less than",
    r"max_(?:completion_)?tokens must be at least 1, got -",  # the server took the prompt's length off the window
)
BAD_GENERATION = _any_of(
    r"failed to (?:call a function|generate json|parse tool call)|error parsing tool call|tool call validation failed",
    r"model (?:produced|generated) (?:an )?invalid",
)
BROKEN_HISTORY = _any_of(
    r"tool[ _]?(?:use|call|result)(?:s|_ids?| ids?)?\b.{0,120}(?:must be followed|corresponding|without|not found|did not have|must be unique|no matching|preced|previous (?:message|turn))",
    r"(?:role|message with role) tool\b.{0,60}(?:must|after|preced|follow)|unexpected (?:role|tool_use_id|tool call id)",
    r"no tool (?:output|call) found|(?:expected|missing|orphan\w*|duplicate) (?:tool[ _]?(?:result|use|call|response)|item)",
    r"without its required|function (?:call|response) (?:turn|parts)|number of function calls and responses",
    r"(?:must|should) alternate|(?:first|last) message must|conversation must (?:start|end)|expected last role",
    r"thinking.{0,60}(?:cannot be modified|must start with|block.{0,20}signature)|signature.{0,20}thinking block|expected thinking or",
    r"missing (?:a )?(?:thought_signature|reasoning_content)|reasoning_content.{0,40}(?:missing|passed back)",
)
CONTENT_FILTER = _any_of(
    r"content[ _-](?:filter|management|policy|moderation|exists risk)|usage polic|safety (?:system|filter|polic|reasons|check)",
    r"\bflagged\b|(?:inappropriate|unsafe|sensitive|prohibited|harmful) content|violat\w+ .{0,30}(?:polic|guidelines)|considered high risk",
)
TOO_MANY_BYTES = _any_of(
    r"(?:request|payload|body|entity|image|file|pdf)(?: \w+){0,2} (?:is )?too (?:large|big)",
    r"(?:request|payload|body|image|file)(?: \w+){0,2} exceeds .{0,40}(?:size|bytes|\d ?[mk]i?b\b)",
)
NO_SUCH_MODEL = _any_of(
    r"\b(?:model|deployment)s?\b(?:[ /:]+\S+){0,4}? (?:is |was |has been )?(?:not found|does ?no?t exist|not exist|decommissioned|retired|no longer (?:available|supported))",
    r"\b(?:invalid|unknown|unsupported|no such|not a valid|unrecognized) model\b(?! (?:param|option|input|output))",
    r"model (?:identifier|id|name) is invalid|no endpoints found for|end of (?:its )?life",
)
MODEL = _any_of(r"\b(?:model|deployment)s?\b")
