"""An answer that does not fit its schema is told from broken JSON, and the provider is blamed for neither."""

import json
from contextlib import suppress

import anthropic
import openai
import pydantic
import pytest

import lasthop
from lasthop.testing import HttpError, Reply
from tests.support.agents import agents_sdk_model, langchain_model, pydantic_ai_model
from tests.support.billing import attempt
from tests.support.troubles import QUESTION, Chat


class Total(pydantic.BaseModel):
    total: int


def own_stage(provider):
    text = (
        openai.OpenAI(base_url=provider.base_url, api_key="none").responses.create(model="m", input="Go.").output_text
    )
    with lasthop.current_run().stage("schema_validation"):
        Total(**json.loads(text))


def openai_parse(provider):
    client = openai.OpenAI(base_url=provider.base_url, api_key="none")
    client.chat.completions.parse(model="m", messages=[QUESTION], response_format=Total)


def anthropic_parse(provider):
    client = anthropic.Anthropic(base_url=provider.url, api_key="none")
    client.messages.parse(model="m", max_tokens=9, messages=[QUESTION], output_format=Total)


def pydantic_ai(provider):
    from pydantic_ai import Agent, NativeOutput

    Agent(pydantic_ai_model(provider), output_type=NativeOutput(Total)).run_sync("Go.")


def agents_sdk(provider):
    import agents

    agents.Runner.run_sync(agents.Agent(name="adder", model=agents_sdk_model(provider), output_type=Total), "Go.")


def langchain_agent(provider):
    from langchain.agents import create_agent
    from langchain.agents.structured_output import ProviderStrategy

    create_agent(langchain_model(provider), response_format=ProviderStrategy(Total)).invoke({"messages": [QUESTION]})


def langchain_parser(provider):
    from langchain_core.output_parsers import PydanticOutputParser

    (langchain_model(provider) | PydanticOutputParser(pydantic_object=Total)).invoke("Go.")


@pytest.mark.parametrize(
    "ask", [own_stage, openai_parse, anthropic_parse, pydantic_ai, agents_sdk, langchain_agent, langchain_parser]
)
@pytest.mark.parametrize(
    ("text", "blocker", "cause"),
    [('{"total": "many"}', "schema_validation", "schema_mismatch"), ('{"total":', "response_parse", "invalid_json")],
)
def test_the_failure_is_placed_past_the_provider(provider, ask, text, blocker, cause):
    provider.play([Reply(text)])
    run = attempt()
    with suppress(Exception), run:
        ask(provider)
    verdict = lasthop.why(run.id)
    assert (verdict.terminal_blocker, verdict.cause, verdict.retry) == (blocker, cause, "regenerate")
    assert {step.status for step in verdict.timeline if step.stage == "provider_dispatch"} == {"ok"}
    assert run.notice().provider_message is None


def test_other_failures_keep_their_own_place(provider):
    with suppress(Exception), attempt(task="a") as unrelated:
        Chat(provider).turn()
        Total(total="a form's field")
    with suppress(Exception), attempt(task="b") as outage, outage.stage("schema_validation"):
        Chat(provider).turn(HttpError.out_of_credit())
    assert [lasthop.why(run.id).terminal_blocker for run in (unrelated, outage)] == [
        "orchestration",
        "provider_dispatch",
    ]
