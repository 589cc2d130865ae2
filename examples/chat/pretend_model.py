"""Stands in for a model provider, so that the chat needs no key, and fails on request."""

import re

from lasthop.testing import Call, HttpError, ReceivedRequest, Reply


def answer(request: ReceivedRequest) -> Reply | HttpError:
    messages, trouble = request.json["messages"], request.headers.get("x-trouble")
    question = next(message["content"] for message in reversed(messages) if message["role"] == "user")
    bills = re.findall(r"(?!Bill\b)([A-Z]\S*) (\d+)", question)
    if not bills:
        return Reply("Name vendors and amounts, as in: Bill Acme 1250 and Birch 480.")
    if messages[-1]["role"] != "tool":
        return Reply(calls=[Call("create_bill", {"vendor": name, "amount": int(amount)}) for name, amount in bills])
    if trouble == "rate-limit":
        return HttpError.rate_limited(wait_s=20)
    if trouble == "credit":
        return HttpError.out_of_credit()
    drafted = " and ".join(f"{name} ({amount})" for name, amount in bills)
    return Reply(f"I have drafted the bills for {drafted}.", delay_s=120 if trouble == "slow" else 0.3)
