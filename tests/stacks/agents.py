"""The scenario's agent on each stack. Each takes the provider and plain functions, and gives the answer."""

import asyncio
import inspect
import json
from collections.abc import Callable
from typing import NamedTuple

from tests.stacks import scenario
from tests.stacks.scenario import PROMPT

MODEL, BEDROCK_MODEL = "gpt-4.1-mini", "us.anthropic.claude-sonnet-4-20250514-v1:0"


class Stack(NamedTuple):
    ask: Callable
    speak: Callable
    can_declare: bool


STACKS = {}


def stack(name, speak=scenario.by_tool_calls, can_declare=True):
    def register(ask):
        STACKS[name] = Stack(ask, speak, can_declare)
        return ask

    return register


def _schema(tool):
    names = inspect.signature(tool).parameters
    return {
        "type": "object",
        "properties": {name: {"type": "integer" if name == "amount" else "string"} for name in names},
    }


def _chat_loop(complete, tools):
    messages, named = [{"role": "user", "content": PROMPT}], {tool.__name__: tool for tool in tools}
    offers = [
        {"type": "function", "function": {"name": name, "parameters": _schema(tool)}} for name, tool in named.items()
    ]
    while (message := complete(messages=messages, tools=offers).choices[0].message).tool_calls:
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = named[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})
    return message.content


@stack("LiteLLM", can_declare=False)
def litellm_sync(provider, tools):
    import litellm

    return _chat_loop(lambda **asked: litellm.completion(f"openai/{MODEL}", api_base=provider.base_url, **asked), tools)


@stack("LiteLLM, async, to Anthropic", can_declare=False)
def litellm_async(provider, tools):
    import litellm

    options = {"model": "anthropic/claude-sonnet-4-5", "api_base": provider.url, "api_key": "none"}
    with asyncio.Runner() as runner:
        return _chat_loop(lambda **asked: runner.run(litellm.acompletion(**options, **asked)), tools)


def _no_retries():
    from botocore.config import Config

    return Config(retries={"total_max_attempts": 1})


@stack("boto3 Converse", can_declare=False)
def boto3_converse(provider, tools):
    import boto3

    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=provider.url, config=_no_retries())
    messages, named = [{"role": "user", "content": [{"text": PROMPT}]}], {tool.__name__: tool for tool in tools}
    offers = [{"toolSpec": {"name": name, "inputSchema": {"json": _schema(tool)}}} for name, tool in named.items()]
    while True:
        reply = client.converse(modelId=BEDROCK_MODEL, messages=messages, toolConfig={"tools": offers})
        messages.append(message := reply["output"]["message"])
        if not (uses := [block["toolUse"] for block in message["content"] if "toolUse" in block]):
            return message["content"][0]["text"]
        results = [
            {"toolUseId": use["toolUseId"], "content": [{"text": str(named[use["name"]](**use["input"]))}]}
            for use in uses
        ]
        messages.append({"role": "user", "content": [{"toolResult": result} for result in results]})


def strands_agent(provider, tools, **options):
    from strands import Agent, ModelRetryStrategy
    from strands.models import BedrockModel

    model = BedrockModel(
        model_id=BEDROCK_MODEL, region_name="us-east-1", endpoint_url=provider.url, boto_client_config=_no_retries()
    )
    return Agent(
        model, tools=tools, callback_handler=None, retry_strategy=ModelRetryStrategy(max_attempts=1), **options
    )


@stack("Strands")
def strands(provider, tools):
    from strands import tool

    return str(strands_agent(provider, [tool(each) for each in tools])(PROMPT)).strip()


@stack("DSPy ReAct", scenario.with_thoughts)
def dspy_react(provider, tools):
    import dspy

    with dspy.context(lm=dspy.LM(f"openai/{MODEL}", api_base=provider.base_url, cache=False, num_retries=0)):
        return dspy.ReAct("question -> answer", tools)(question=PROMPT).answer


def adk_runner(provider, tools, model=None, **options):
    from google.adk import Agent
    from google.adk.models import Gemini
    from google.adk.runners import InMemoryRunner
    from google.genai.types import HttpRetryOptions

    model = model or Gemini(
        model="gemini-2.5-flash",
        base_url=provider.url,
        client_kwargs={"api_key": "none"},
        retry_options=HttpRetryOptions(attempts=1),
    )
    runner = InMemoryRunner(Agent(name="billing", model=model, tools=tools, **options))
    runner.auto_create_session = True
    return runner


async def adk_events(runner, part=None):
    message = {"role": "user", "parts": [part or {"text": PROMPT}]}
    from google.genai.types import Content

    return [event async for event in runner.run_async(user_id="u", session_id="s", new_message=Content(**message))]


@stack("Google ADK")
def adk(provider, tools, model=None):
    last = asyncio.run(adk_events(adk_runner(provider, tools, model)))[-1]
    return last.content and last.content.parts[0].text


@stack("Google ADK over LiteLLM")
def adk_over_litellm(provider, tools):
    from google.adk.models.lite_llm import LiteLlm

    return adk(provider, tools, LiteLlm(f"openai/{MODEL}", api_base=provider.base_url))


@stack("CrewAI")
def crewai(provider, tools):
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool

    llm = LLM(f"openai/{MODEL}", base_url=provider.base_url, max_retries=0)
    agent = Agent(role="Clerk", goal="Bill", backstory="A clerk.", llm=llm, tools=[tool(each) for each in tools])
    return Crew(agents=[agent], tasks=[Task(description=PROMPT, expected_output="A word.", agent=agent)]).kickoff().raw


def llama_agent(provider, tools, **options):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai import OpenAI

    return FunctionAgent(tools=tools, llm=OpenAI(MODEL, api_base=provider.base_url, max_retries=0), **options)


@stack("LlamaIndex")
def llama_index(provider, tools):
    async def ask():
        return str(await llama_agent(provider, tools).run(PROMPT))

    return asyncio.run(ask())


def _smolagent(kind, provider, tools):
    import smolagents

    model = smolagents.OpenAIModel(MODEL, api_base=provider.base_url, retry=False, client_kwargs={"max_retries": 0})
    agent = getattr(smolagents, kind)([smolagents.tool(each) for each in tools], model, verbosity_level=-1, max_steps=5)
    return str(agent.run(PROMPT))


@stack("smolagents ToolCallingAgent", scenario.ending_in_a_tool)
def smolagents_calling(provider, tools):
    return _smolagent("ToolCallingAgent", provider, tools)


@stack("smolagents CodeAgent", scenario.in_code)
def smolagents_coding(provider, tools):
    return _smolagent("CodeAgent", provider, tools)


def microsoft_agent(provider, tools):
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatClient

    return Agent(OpenAIChatClient(model=MODEL, base_url=provider.base_url), tools=tools)


@stack("Microsoft Agent Framework")
def microsoft(provider, tools):
    return asyncio.run(microsoft_agent(provider, tools).run(PROMPT)).text


@stack("Agno", can_declare=False)
def agno(provider, tools):
    from agno.agent import Agent
    from agno.models.openai import OpenAIChat

    return (
        Agent(model=OpenAIChat(id=MODEL, base_url=provider.base_url), tools=tools, telemetry=False).run(PROMPT).content
    )


@stack("AutoGen", can_declare=False)
def autogen(provider, tools):
    from autogen_agentchat.agents import AssistantAgent
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    client = OpenAIChatCompletionClient(model="gpt-4.1", base_url=provider.base_url)
    agent = AssistantAgent("billing", client, tools=tools, max_tool_iterations=5)
    return asyncio.run(agent.run(task=PROMPT)).messages[-1].content
