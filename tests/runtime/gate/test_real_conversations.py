"""tau-bench's conversations, played live with a task for each user message and a 429 after every write."""

import json
from collections import Counter
from contextlib import suppress

import httpx2
import pytest

import lasthop
from lasthop.testing import Call, Reply
from tests.support.samples import RECORDINGS
from tests.support.talks import LIMITED

FILES = ("tau-bench-airline/gpt-4o-airline.subset.json", "agentrx-tau-retail/tau_dataset.subset.json")
WRITES = ("book_", "cancel_", "update_", "modify_", "exchange_", "return_", "send_", "transfer_")


class Task:
    """What the recording holds between two messages of the user. It stands for the model and for the tools."""

    def __init__(self, history, recorded):
        self.history = [
            {key: each[key] for key in ("role", "content", "tool_calls", "tool_call_id") if key in each}
            for each in history
        ]
        self.turns = [each for each in recorded if each["role"] == "assistant"]
        functions = [call["function"] for turn in self.turns for call in turn.get("tool_calls") or ()]
        results = [each["content"] for each in recorded if each["role"] == "tool"]
        self.calls = list(zip(functions, results, strict=False))
        self.made, self.limited_after = Counter(), set()
        self.position = 0

    def model(self, request):
        own = request.json["messages"][len(self.history) :]
        answered = sum(each["role"] == "tool" for each in own)
        if answered and self.calls[answered - 1][0]["name"].startswith(WRITES) and answered not in self.limited_after:
            self.limited_after.add(answered)
            return LIMITED
        turn = next(iter(self.turns[len(own) - answered :]), {})
        functions = [call["function"] for call in turn.get("tool_calls") or ()]
        return Reply(
            turn.get("content") or "" if functions else "Done.",
            [Call(each["name"], json.loads(each["arguments"])) for each in functions],
        )

    def tool(self, name):
        def body(**arguments):
            result = self.calls[self.position][1]
            self.made[self.position] += name.startswith(WRITES) and not result.startswith("Error")
            return result

        return lasthop.tool(effect="write" if name.startswith(WRITES) else "read", name=name)(body)

    def attempt(self, client, url):
        messages, self.position = list(self.history), 0
        while True:
            response = client.post(url, json={"model": "gpt-4o", "messages": messages}).raise_for_status()
            messages.append(message := response.json()["choices"][0]["message"])
            for call in message.get("tool_calls") or ():
                result = self.tool(call["function"]["name"])(**json.loads(call["function"]["arguments"]))
                self.position += 1
                content = result if isinstance(result, str) else json.dumps(result)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
            if not message.get("tool_calls"):
                return


def tasks_in(messages):
    starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        yield Task(messages[: start + 1], messages[start + 1 : end])


@pytest.mark.sqlite_only
@pytest.mark.parametrize("resume", [True, False])
@pytest.mark.parametrize("name", FILES)
def test_no_halt_and_no_repeat(store, provider, name, resume):
    if not (RECORDINGS / name).exists():
        pytest.skip("NOT TESTED: the public recordings are not beside this checkout")
    writes = 0
    with httpx2.Client() as client:
        for session, conversation in enumerate(json.loads((RECORDINGS / name).read_text())):
            for number, task in enumerate(tasks_in(conversation["traj"])):
                provider.play(task.model)
                for _ in range(len(task.calls) + 1):
                    run = lasthop.run("support", session=session, task=number, resume=resume, carry_over=3600)
                    with suppress(httpx2.HTTPStatusError), run:
                        task.attempt(client, f"{provider.base_url}/chat/completions")
                        break
                done = {
                    at: 1
                    for at, (call, result) in enumerate(task.calls)
                    if call["name"].startswith(WRITES) and not result.startswith("Error")
                }
                assert (task.position, +task.made) == (len(task.calls), done), (session, number)
                writes += len(done)
    assert writes > 30
