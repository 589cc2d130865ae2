"""The outside system that the test agents write to."""

import lasthop
from lasthop.testing import Call, HttpError, Reply

# SDKs obey this header, which keeps their retries from slowing the tests.
RATE_LIMITED = HttpError(429, "Rate limit reached.", code="rate_limit_exceeded", headers={"retry-after-ms": "1"})


def bill(vendor="Acme", amount=1250):
    return Call("create_bill", {"vendor": vendor, "amount": amount})


def asks_for(*calls, **options):
    return Reply(calls=calls, **options)


class Billing:
    def __init__(self, **tool_options):
        self.bills = []

        def create_bill(vendor: str = "nobody", amount: int = 0) -> dict:
            self.bills.append((vendor, amount))
            return {"bill": len(self.bills)}

        async def create_bill_async(vendor: str = "nobody", amount: int = 0) -> dict:
            return create_bill(vendor, amount)

        create_bill_async.__name__ = "create_bill"
        declare = lasthop.tool(effect="write", summary="Draft bill for {vendor}", **tool_options)
        self.undeclared = create_bill
        self.create_bill = declare(create_bill)
        self.acreate_bill = declare(create_bill_async)

    def tool_for(self, style):
        return self.acreate_bill if "async" in style else self.create_bill


def results_in(request):
    """How many tool results the request's history holds, in any format."""
    text = request.body.decode()
    return sum(text.count(marker) for marker in ('"tool_call_id"', '"function_call_output"', '"tool_result"'))


def model(*turns, then=None):
    """A script that goes by the history: each turn follows the results of those before it."""

    def answer(request):
        answered = results_in(request)
        for calls in turns:
            if answered <= 0:
                return asks_for(*calls)
            answered -= len(calls)
        return then or Reply("Billed.")

    return answer


def statuses(run):
    return [effect.status for effect in lasthop.why(run.id).side_effects]


def attempt(**options):
    return lasthop.run("billing", **{"session": "chat", "task": "message-1", **options})
