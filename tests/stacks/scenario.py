"""One agent for every stack: a read, two writes and an answer, from a model that words its email anew each time."""

import itertools
import json

import lasthop
from lasthop.testing import Call, HttpError, Reply

PROMPT, ANSWER = "Bill Acme and tell them.", "Billed."
RATE_LIMITED = HttpError(
    429, "Rate limit reached for this account.", code="rate_limit_exceeded", headers={"retry-after-ms": "1"}
)
_RESULTS = ("vendor-7", "bill-41", "mail-93")


class Office:
    """`how` is "decorated", "declared" or "undeclared"."""

    def __init__(self, how):
        self.writes = []

        def find_vendor(name: str) -> str:
            """Find a vendor.

            Args:
                name: Its name.
            """
            return _RESULTS[0]

        def create_bill(vendor: str, amount: int) -> str:
            """Draft a bill.

            Args:
                vendor: Whom to bill.
                amount: How much.
            """
            self.writes.append(f"bill {amount}")
            return _RESULTS[1]

        def send_email(text: str) -> str:
            """Send an email.

            Args:
                text: What to say.
            """
            self.writes.append("email")
            return _RESULTS[2]

        self.tools = [find_vendor, create_bill, send_email]
        for at, (tool, effect) in enumerate(zip(self.tools, ("read", "write", "write"), strict=True)):
            if how == "decorated":
                self.tools[at] = lasthop.tool(effect=effect)(tool)
            elif how == "declared":
                lasthop.declare(tool.__name__, effect=effect)


def by_tool_calls(call, **options):
    return Reply(ANSWER) if call is None else Reply(calls=[call], **options)


def ending_in_a_tool(call, **options):
    return by_tool_calls(call or Call("final_answer", {"answer": ANSWER}), **options)


def in_code(call, **options):
    call = call or Call("final_answer", {"answer": ANSWER})
    return Reply(f"Thought: on.\n<code>\nprint({call.name}(**{json.dumps(call.arguments)}))\n</code>", **options)


def with_thoughts(call, **options):
    call = call or Call("submit", {"answer": ANSWER})
    return Reply("<next_thought>\nOn.\n</next_thought>", [call], **options)


_wordings = itertools.count()


def model(speak, *, last=None, cuts_the_bill=False):
    """`last` stands in for the answer."""

    def answer(request):
        done = max(count for count, result in enumerate(("", *_RESULTS)) if result.encode() in request.body)
        if done == 0:
            return speak(Call("find_vendor", {"name": "Acme"}))
        if done == 1:
            cut = {"cut_after": '"amount": 12', "out_of_tokens": True} if cuts_the_bill else {}
            return speak(Call("create_bill", {"vendor": "Acme", "amount": 1250}), **cut)
        if done == 2:
            return speak(Call("send_email", {"text": f"Your bill, in wording {next(_wordings)}."}))
        return last or speak(None)

    return answer
