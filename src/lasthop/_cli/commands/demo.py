"""`lasthop demo`: a small billing agent, stopped in three ways and retried."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lasthop._cli.commands.why import print_diagnosis
from lasthop._cli.options import Url
from lasthop._cli.output import fail, say
from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._facts.redaction import redact_text
from lasthop._facts.vocabulary import Cause, Mode, Stage
from lasthop._operations import access
from lasthop._operations.runs import diagnose
from lasthop._public.run import run
from lasthop._runtime.base.ids import new_id
from lasthop._runtime.base.settings import Settings
from lasthop._runtime.journal import process
from lasthop._runtime.tools.decorator import tool

if TYPE_CHECKING:
    import httpx2

_MAX_TURNS = 4
_TRIES = 3
_TIMEOUT_S = 600
_BILLS = {"Acme": 1250, "Birch": 480, "Cedar": 1250}
_BILL_SCHEMA: Any = {
    "type": "function",
    "function": {
        "name": "create_bill",
        "description": "Create a bill.",
        "parameters": {
            "type": "object",
            "properties": {"customer": {"type": "string"}, "amount": {"type": "integer"}},
            "required": ["customer", "amount"],
        },
    },
}


def demo(
    base_url: Annotated[
        str | None, typer.Option(help="A real OpenAI-compatible server. The key is OPENAI_API_KEY.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The model to ask there.")] = None,
    url: Url = None,
) -> None:
    """Run a small billing agent, and show three different stops and a safe retry. Needs no key."""
    if (base_url is None) != (model is None):
        fail("--base-url and --model go together.", 2)
    if base_url is not None and not base_url.startswith(("http://", "https://")):
        fail(f"--base-url must start with http:// or https://, not {base_url!r}", 2)
    process.configure(Settings.load(url=url, mode=Mode.GUARD)).connector.open()
    if base_url is not None and model is not None:
        _with_a_real_model(base_url, model)
    else:
        _with_a_script()
    say()
    say(f"These runs are in {process.recorder().settings.url}.")
    say("Try: ", ("lasthop runs", "bold"), ", ", ("lasthop why --questions", "bold"), ", ", ("lasthop effects", "bold"))
    command = f"{_this_command()} serve" + (f" --url {shlex.quote(redact_text(url))}" if url else "")
    say("To see them in the console, run ", (command, "bold"), " and open the link that it prints.")


def _this_command() -> str:
    """As it can be typed here, also where the virtual environment is not activated."""
    found = shutil.which("lasthop")
    if not os.path.isfile(sys.argv[0]) or (found and os.path.samefile(found, sys.argv[0])):
        return "lasthop"
    return shlex.quote(sys.argv[0]) if os.access(sys.argv[0], os.X_OK) else f"{shlex.quote(sys.executable)} -m lasthop"


def _with_a_script() -> None:
    from lasthop.testing import Call, HttpError, ReceivedRequest, Reply, ScriptedProvider

    say("The agent and its HTTP requests are real. The provider is scripted, on this machine, so no key is needed.")
    acme, birch, cedar = (Call("create_bill", {"customer": name, "amount": amount}) for name, amount in _BILLS.items())
    # Asked afresh, this model would bill other amounts.
    other_bills = Reply(calls=[Call("create_bill", {"customer": "Acme", "amount": 1300})])

    def after_the_outage(request: ReceivedRequest) -> Reply:
        return Reply("Both bills are drafted.") if request.json["messages"][-1]["role"] == "tool" else other_bills

    both, cut = "Bill Acme 1250 and Birch 480.", Reply(calls=[cedar], cut_after='"amount": 12')
    scenes: list[tuple[str, str, Any]] = [
        ("Two bills, then a rate limit", both, [Reply(calls=[acme, birch]), HttpError.rate_limited(wait_s=20)]),
        ("The user presses Retry", both, after_the_outage),
        ('A reply that is cut after "amount": 12, of 1250', "Bill Cedar 1250.", [cut]),
        ("Spent credit, which no retry can fix", "Bill Dune 90.", [HttpError.out_of_credit()]),
    ]
    show = _Show("gpt-4.1-mini")
    for title, prompt, script in scenes:
        with ScriptedProvider(script) as provider, _client_for(provider.base_url, "none") as client:
            show.play(title, client, prompt, task=prompt)
            say((f"The provider got {counted(len(provider.requests), 'request')}.", "italic"))


def _with_a_real_model(base_url: str, model: str) -> None:
    say(f"The provider is real: {model}. Only the billing system is pretended.")
    prompt, show = "Create a bill for customer acme, amount 1250.", _Show(model)
    with _client_for(base_url, os.environ.get("OPENAI_API_KEY") or "none") as client:
        verdict = show.play("An ordinary run", client, prompt)
        if verdict.terminal_blocker == Stage.PROVIDER_DISPATCH or verdict.cause == Cause.UNEXPECTED_CONTENT:
            fail("The provider gave no reply, so the demo ends here. Check --base-url, --model and OPENAI_API_KEY.")
        show.play("Too few output tokens", client, prompt, max_completion_tokens=16)
        show.play("A deadline that is too short", client, prompt, deadline=0.05)
        show.is_billing_down = True
        show.play("The billing system does not answer", client, prompt)


def _client_for(base_url: str, key: str) -> "httpx2.Client":
    import httpx2

    headers = {"authorization": f"Bearer {key}"}
    return httpx2.Client(base_url=base_url, headers=headers, timeout=_TIMEOUT_S, follow_redirects=True)


def _calls_asked_for(client: "httpx2.Client", request: dict[str, Any]) -> list[dict[str, Any]]:
    """One streamed turn of Chat Completions."""
    calls: dict[int, dict[str, Any]] = {}
    for tries_left in reversed(range(_TRIES)):
        response = client.send(client.build_request("POST", "chat/completions", json=request), stream=True)
        # As the providers' SDKs do.
        if response.status_code != 429 or response.headers.get("x-should-retry") == "false" or not tries_left:
            break
        response.close()
    with closing(response):
        lines = response.raise_for_status().iter_lines()
        events = (json.loads(line[5:]) for line in lines if line.startswith("data:") and line[5:].strip() != "[DONE]")
        deltas = (choice.get("delta") or {} for event in events for choice in event.get("choices") or ())
        for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
            function = {"name": "create_bill", "arguments": ""}
            call = calls.setdefault(
                piece.get("index", 0), {"id": piece.get("id"), "type": "function", "function": function}
            )
            call["function"]["arguments"] += (piece.get("function") or {}).get("arguments") or ""
    return list(calls.values())


class _Show:
    def __init__(self, model: str) -> None:
        self.is_billing_down = False
        self._model = model
        self._session = f"demo-{new_id()[-6:]}"
        self._scenes = 0
        self._messages: dict[str, int] = {}
        self._bills: list[str] = []

        @tool(effect="write", summary="Draft bill for {customer}")
        def create_bill(customer: str, amount: int) -> dict[str, int]:
            if self.is_billing_down:
                raise TimeoutError("no answer in 30 s")
            self._bills.append(f"{customer} {amount}")
            return {"bill": len(self._bills)}

        self._create_bill: Callable[..., object] = create_bill

    def play(
        self,
        title: str,
        client: "httpx2.Client",
        prompt: str,
        task: str = "",
        deadline: float | None = None,
        **options: Any,
    ) -> Verdict:
        self._scenes += 1
        message = self._messages.setdefault(task or title, len(self._messages) + 1)
        say()
        say((f"--- {self._scenes}. {title} ---", "bold"))
        attempt = run("billing", session=self._session, task=f"message-{message}", deadline=deadline)
        # Whatever the agent raises is what the verdict is about.
        with suppress(Exception), attempt:
            self._agent(client, prompt, options)
        diagnosis = diagnose(access.open_store(), attempt.id)
        print_diagnosis(diagnosis)
        say((f"The billing system now holds: {', '.join(self._bills) or 'nothing'}.", "italic"))
        return diagnosis.verdict

    def _agent(self, client: "httpx2.Client", prompt: str, options: dict[str, Any]) -> None:
        messages: list[Any] = [{"role": "user", "content": prompt}]
        request = {
            "model": self._model,
            "tools": [_BILL_SCHEMA],
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        for _ in range(_MAX_TURNS):
            calls = _calls_asked_for(client, {**request, "messages": messages, **options})
            if not calls:
                return
            messages.append({"role": "assistant", "tool_calls": calls})
            for call in calls:
                result = self._create_bill(**json.loads(call["function"]["arguments"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
