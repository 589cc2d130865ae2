"""An agent that keeps a fleet of nodes up. Run it with `lasthop worker examples/fleet/fleet.py`.

A timer wakes it, and so does `python examples/fleet/fleet.py NODE...`, which takes those nodes down.
"""

import json
import sys
from pathlib import Path

import openai

import lasthop
from lasthop.testing import Call, Reply, ScriptedProvider

SESSION = "eu-west"
DOWN = Path(".lasthop/fleet/down")
"""Stands for the real fleet: a file for each node that is down."""
HISTORY = DOWN.with_name("history.json")


@lasthop.tool(effect="read")
def nodes_down() -> list[str]:
    return sorted(path.name for path in DOWN.glob("*"))


def was_restarted(call: object) -> object:
    node = call.arguments["node"]
    return lasthop.NOT_APPLIED if (DOWN / node).exists() else f"{node} is up"


@lasthop.tool(effect="write", summary="Restart {node}", reconcile=was_restarted)
def restart(node: str) -> str:
    (DOWN / node).unlink()
    return f"{node} is up"


def clear_history(session: str) -> None:
    HISTORY.unlink(missing_ok=True)


@lasthop.agent(
    "fleet",
    session=SESSION,
    every="30s",
    on_reset=clear_history,
    budget=lasthop.Budget(model_calls=20),
    context_limit=4000,
)
def fleet(run: lasthop.Run, wakes: list[lasthop.Wake]) -> None:
    history = json.loads(HISTORY.read_text()) if HISTORY.exists() else []
    history.append({"role": "user", "content": "Woken by: " + ", ".join(wake.reason for wake in wakes)})
    with ScriptedProvider(pretend_model) as provider, openai.OpenAI(base_url=provider.base_url, api_key="-") as client:
        while True:
            messages = run.fit(history)
            reply = client.chat.completions.create(model="gpt-4.1-mini", messages=messages).choices[0].message
            history.append(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                break
            for call in reply.tool_calls:
                tool = {"nodes_down": nodes_down, "restart": restart}[call.function.name]
                result = tool(**json.loads(call.function.arguments))
                history.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    print(f"Run {run.number}: {reply.content}", flush=True)
    if run.epoch == lasthop.session(run.session).epoch():  # or else a reset has come meanwhile
        HISTORY.parent.mkdir(parents=True, exist_ok=True)
        HISTORY.write_text(json.dumps(history))


def pretend_model(request: object) -> Reply:
    """Takes the place of a provider, so that the example needs no key."""
    last = request.json["messages"][-1]
    if last["role"] == "user":
        return Reply(calls=[Call("nodes_down", {})])
    result = json.loads(last["content"])
    if result and isinstance(result, list):
        return Reply(calls=[Call("restart", {"node": node}) for node in result])
    return Reply("Restarted what was down." if result else "All nodes are up.")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        DOWN.mkdir(parents=True, exist_ok=True)
        (DOWN / Path(name).name).touch()
        lasthop.wake("fleet", session=SESSION, reason=f"{name} is down", data={"node": name})
