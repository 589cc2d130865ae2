"""Providers' error codes and types, in lower case without separators. Where several are present, the first wins."""

from lasthop._facts.vocabulary import Cause
from lasthop._wire.values import by_word

RENEWED_ALLOWANCE_CODES = ("usagelimitreached", "quotaexhausted", "terminalquotaexhausted")
"""These may be about a period's allowance. The other codes of a spent quota are about money."""

CAUSE_OF_CODE = by_word(
    {
        Cause.QUOTA_EXHAUSTED: "insufficientquota insufficientbalance insufficientcredits insufficientfunds "
        "insufficientuserquota budgetexceeded billingerror billinghardlimitreached billingnotactive billingdisabled "
        "creditlimit paymentrequired arrearage exceededcurrentquotaerror blockedapiaccess "
        "allocationquotafreetieronly accountoverdueerror " + " ".join(RENEWED_ALLOWANCE_CODES),
        Cause.CONTEXT_OVERFLOW: "contextlengthexceeded exceedcontextsizeerror contextwindowexceeded "
        "contextwindowexceedederror modelmaxprompttokensexceeded prompttoolong",
        Cause.CONTENT_FILTERED: "contentfilter contentfiltered contentpolicyviolation responsibleaipolicyviolation "
        "datainspectionfailed moderationblocked biopolicy cyberpolicy misalignmentpolicyviolation "
        "imagecontentpolicyviolation",
        Cause.INVALID_JSON: "toolusefailed jsonvalidatefailed outputparsefailed",
        Cause.AUTH_INVALID: "invalidapikey apikeyinvalid apikeyexpired expiredtokenexception expiredtoken tokenexpired "
        "unrecognizedclientexception invalidsignatureexception accesstokenexpired wrongapikey expiredkey",
        Cause.PERMISSION_DENIED: "unsupportedcountryregionterritory servicedisabled modeltermsrequired "
        "accessterminated organizationrestricted keymodelaccessdenied teammodelaccessdenied",
        Cause.MODEL_NOT_FOUND: "modelnotfound deploymentnotfound modeldecommissioned invalidmodel unknownmodel "
        "modelnotavailable modelnotsupported",
        Cause.REQUEST_TOO_LARGE: "requesttoolarge payloadtoolarge imagetoolarge imagefiletoolarge",
        Cause.OVERLOADED: "overloadederror overloaded serverisoverloaded serveroverloaded engineoverloaded "
        "engineoverloadederror capacityexceeded servicetiercapacityexceeded nocapacity modelnotreadyexception "
        "queueexceeded modelcapacityexhausted resourceunavailable",
        Cause.PROVIDER_TIMEOUT: "modeltimeoutexception timeouterror deadlineexceeded vectorstoretimeout",
        Cause.HISTORY_MALFORMED: "invalidrequestmessageorder invalidencryptedcontent",
        Cause.INVALID_REQUEST: "unknownparameter unsupportedparameter invalidfunctionparameters invalidimageurl "
        "dataresidencymismatch invalidimage invalidimageformat invalidbase64image imagetoosmall imageparseerror "
        "invalidimagemode unsupportedimagemediatype emptyimagefile failedtodownloadimage imagefilenotfound",
        Cause.PROVIDER_ERROR: "conversationlocked",
    }
)
"""Codes that settle the cause."""

STATUS_OF_CODE = by_word(
    {
        429: "ratelimitexceeded ratelimiterror ratelimit ratelimited toomanyrequests resourceexhausted "
        "throttlingexception servicequotaexceededexception throttling throttlingerror throttlingratequota "
        "throttlingallocationquota ratelimitreached ratelimitreachederror toomanyrequestserror",
        401: "authenticationerror unauthenticated unauthorized",
        403: "permissionerror permissiondenied accessdeniedexception forbidden",
        404: "notfounderror notfound resourcenotfoundexception",
        504: "timeout requesttimeout",
        503: "unavailable serviceunavailable serviceunavailableexception serviceunavailableerror",
        500: "servererror apierror internal internalerror internalservererror internalserverexception",
        400: "invalidrequesterror invalidrequest invalidargument badrequesterror validationexception invalidprompt "
        "failedprecondition memorypreconditionfailederror memorypathconflicterror",
    }
)
"""Codes that say no more than a status does. They stand in for it inside a 200."""

RATE_LIMIT_CODES = frozenset(code for code, status in STATUS_OF_CODE.items() if status == 429)
