"""The application that the pages on Celery, Temporal and Django take for granted."""

import json
import os
import re
from pathlib import Path

import requests

import lasthop

_PAGES = Path(__file__).parents[2] / "docs" / "hosts"


def example(page):
    """The page's code, with this module's names at hand."""
    (source,) = re.findall(r"^```python\n(.*?)^```", (_PAGES / f"{page}.md").read_text(), re.MULTILINE | re.DOTALL)
    return (
        f"import sys; sys.path.append({str(_PAGES.parents[1])!r})\nfrom tests.stacks.hosted import ask_agent\n{source}"
    )


def bills():
    return Path("bills").read_text().split()


def ask_agent(prompt):
    @lasthop.tool(effect="write", summary="Draft bill for {vendor}")
    def create_bill(vendor, amount):
        with open("bills", "a") as file:
            print(vendor, file=file)
        if vendor == "Slow":
            raise TimeoutError("The ERP did not answer")
        return "bill-41"

    messages = [{"role": "user", "content": prompt}]
    while True:
        response = requests.post(
            f"{os.environ['PROVIDER']}/chat/completions", json={"model": "m", "messages": messages}
        )
        response.raise_for_status()
        messages.append(reply := response.json()["choices"][0]["message"])
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            result = create_bill(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
