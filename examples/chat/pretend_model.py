"""Stands in for a model provider, so that the chat needs no key, and fails on request."""

import re

from lasthop.testing import Call, HttpError, ReceivedRequest, Reply


def answer(request: ReceivedRequest) -> Reply | HttpError:
    messages, trouble = request.json["messages"], request.headers.get("x-trouble")
    questions = [message["content"] for message in messages if message["role"] == "user"]
    is_sent_back = "add the total" in questions[-1]
    requests = [text for text in questions if not re.search("add the total|try again", text, re.IGNORECASE)]
    bills = re.findall(r"(?!Bill\b)([A-Z]\S*) (\d+)", requests[-1] if requests else "")
    drafted = "I have drafted the bills for " + " and ".join(f"{name} ({amount})" for name, amount in bills)
    if not bills:
        return Reply("Name vendors and amounts, as in: Bill Acme 1250 and Birch 480.")
    if is_sent_back:
        return Reply(f"{drafted}. The total is {sum(int(amount) for _, amount in bills)}.", delay_s=0.5)
    if messages[-1]["role"] != "tool":
        return Reply(calls=[Call("create_bill", {"vendor": name, "amount": int(amount)}) for name, amount in bills])
    if trouble == "rate-limit":
        return HttpError.rate_limited(wait_s=20)
    if trouble == "credit":
        return HttpError.out_of_credit()
    return Reply(f"{drafted}.", delay_s=120 if trouble == "slow" else 0.3)
