"""One small agent in each SDK and framework. Each takes plain functions as tools and returns the final text."""

import asyncio
import inspect
import json

import anthropic
import openai

MODEL = "gpt-4.1-mini"
MAX_TURNS = 12
STYLES = ("sync", "async", "stream", "async-stream")


def _schema(tool):
    types = {int: "integer", str: "string"}
    parameters = inspect.signature(tool).parameters.values()
    return {"type": "object", "properties": {p.name: {"type": types.get(p.annotation, "string")} for p in parameters}}


class _Loop:
    """A hand-written loop with the usual flaws: it checks no finish reason, and takes missing arguments as none."""

    def __init__(self, tools, prompt):
        self.tools = {tool.__name__: tool for tool in tools}
        self.messages = [{"role": "user", "content": prompt}]

    def run(self, ask):
        for _ in range(MAX_TURNS):
            text, calls = self.read(ask(**self.request()))
            if not calls:
                return text
            self.answer([(call_id, self.tools[name](**arguments)) for call_id, name, arguments in calls])
        raise RuntimeError("too many turns")

    async def arun(self, ask):
        for _ in range(MAX_TURNS):
            text, calls = self.read(await ask(**self.request()))
            if not calls:
                return text
            results = [(call_id, self.tools[name](**arguments)) for call_id, name, arguments in calls]
            self.answer([(call_id, await r if inspect.isawaitable(r) else r) for call_id, r in results])
        raise RuntimeError("too many turns")


class _ChatLoop(_Loop):
    def request(self):
        offers = [{"name": name, "parameters": _schema(tool)} for name, tool in self.tools.items()]
        return {
            "model": MODEL,
            "messages": self.messages,
            "tools": [{"type": "function", "function": o} for o in offers],
        }

    def read(self, reply):
        is_stream = isinstance(reply, list)
        parts = (
            [choice.delta for chunk in reply for choice in chunk.choices] if is_stream else [reply.choices[0].message]
        )
        calls = []
        for piece in (piece for part in parts for piece in part.tool_calls or ()):
            if piece.id:
                calls.append(
                    {"id": piece.id, "type": "function", "function": {"name": piece.function.name, "arguments": ""}}
                )
            calls[-1]["function"]["arguments"] += piece.function.arguments or ""
        text = "".join(part.content or "" for part in parts)
        self.messages.append({"role": "assistant", "content": text, "tool_calls": calls})
        return text, [(c["id"], c["function"]["name"], json.loads(c["function"]["arguments"] or "{}")) for c in calls]

    def answer(self, results):
        self.messages += [{"role": "tool", "tool_call_id": call_id, "content": json.dumps(r)} for call_id, r in results]


class _MessagesLoop(_Loop):
    def request(self):
        offers = [{"name": name, "input_schema": _schema(tool)} for name, tool in self.tools.items()]
        return {"model": "claude-haiku-4-5", "max_tokens": 200, "messages": self.messages, "tools": offers}

    def read(self, message):
        calls = [(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"]
        uses = [{"type": "tool_use", "id": call_id, "name": name, "input": given} for call_id, name, given in calls]
        self.messages.append({"role": "assistant", "content": uses})
        return "".join(block.text for block in message.content if block.type == "text"), calls

    def answer(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": call_id, "content": json.dumps(r)} for call_id, r in results]
        self.messages.append({"role": "user", "content": blocks})


def plain_openai(provider, tools, prompt, style):
    loop, options = _ChatLoop(tools, prompt), {"base_url": provider.base_url, "api_key": "none"}

    async def main():
        async with openai.AsyncOpenAI(**options) as client:

            async def stream(**request):
                return [chunk async for chunk in await client.chat.completions.create(**request, stream=True)]

            return await loop.arun(stream if "stream" in style else client.chat.completions.create)

    if "async" in style:
        return asyncio.run(main())
    with openai.OpenAI(**options) as client:
        create = client.chat.completions.create
        return loop.run((lambda **request: list(create(**request, stream=True))) if "stream" in style else create)


def plain_anthropic(provider, tools, prompt, style):
    loop, options = _MessagesLoop(tools, prompt), {"base_url": provider.url, "api_key": "none"}

    async def main():
        async with anthropic.AsyncAnthropic(**options) as client:

            async def stream(**request):
                async with client.messages.stream(**request) as events:
                    return await events.get_final_message()

            return await loop.arun(stream if "stream" in style else client.messages.create)

    if "async" in style:
        return asyncio.run(main())
    with anthropic.Anthropic(**options) as client:

        def stream(**request):
            with client.messages.stream(**request) as events:
                return events.get_final_message()

        return loop.run(stream if "stream" in style else client.messages.create)


def pydantic_ai_model(provider, api="chat"):
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    if api == "anthropic":
        return AnthropicModel("claude-haiku-4-5", provider=AnthropicProvider(base_url=provider.url, api_key="none"))
    kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
    return kind(MODEL, provider=OpenAIProvider(base_url=provider.base_url, api_key="none"))


def _pydantic_ai(api):
    def ask(provider, tools, prompt, style):
        from pydantic_ai import Agent

        agent = Agent(pydantic_ai_model(provider, api), tools=tools)

        async def drain(context, events):
            async for _ in events:
                pass

        options = {"event_stream_handler": drain} if "stream" in style else {}
        return (
            asyncio.run(agent.run(prompt, **options)) if "async" in style else agent.run_sync(prompt, **options)
        ).output

    return ask


def agents_sdk_model(provider, api="responses"):
    import agents

    kind = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
    return kind(MODEL, openai.AsyncOpenAI(base_url=provider.base_url, api_key="none"))


def _agents_sdk(api):
    def ask(provider, tools, prompt, style):
        import agents

        offered = [agents.function_tool(tool, strict_mode=False) for tool in tools]
        agent = agents.Agent(name="billing", model=agents_sdk_model(provider, api), tools=offered)

        async def main():
            if "stream" not in style:
                return await agents.Runner.run(agent, prompt)
            result = agents.Runner.run_streamed(agent, prompt)
            async for _ in result.stream_events():
                pass
            return result

        return (agents.Runner.run_sync(agent, prompt) if style == "sync" else asyncio.run(main())).final_output

    return ask


def langchain_model(provider, api="chat"):
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI

    if api == "anthropic":
        return ChatAnthropic(model="claude-haiku-4-5", base_url=provider.url, api_key="none")
    # LangChain shares its async client between models, and so between the event loops of two runs.
    own_client = {"http_async_client": openai.DefaultAsyncHttpxClient()}
    return ChatOpenAI(
        model=MODEL, base_url=provider.base_url, api_key="none", use_responses_api=api == "responses", **own_client
    )


def _langchain(api):
    def ask(provider, tools, prompt, style):
        from langchain.agents import create_agent
        from langchain_core.tools import tool

        agent = create_agent(langchain_model(provider, api), [tool(each, description="A tool.") for each in tools])
        question = {"messages": [{"role": "user", "content": prompt}]}
        modes = ["values", "messages"] if "stream" in style else ["values"]

        async def main():
            return [item async for item in agent.astream(question, stream_mode=modes)]

        items = asyncio.run(main()) if "async" in style else list(agent.stream(question, stream_mode=modes))
        return [value for mode, value in items if mode == "values"][-1]["messages"][-1].text

    return ask


AGENTS = {
    "openai": plain_openai,
    "anthropic": plain_anthropic,
    **{f"pydantic-ai-{api}": _pydantic_ai(api) for api in ("chat", "responses", "anthropic")},
    **{f"agents-{api}": _agents_sdk(api) for api in ("chat", "responses")},
    **{f"langchain-{api}": _langchain(api) for api in ("chat", "responses", "anthropic")},
}
# The Agents SDK streams only asynchronously.
EVERY_WAY = [
    (name, style) for name in AGENTS for style in STYLES if not (name.startswith("agents") and style == "stream")
]
