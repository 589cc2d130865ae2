"""Pauses, output tools, rejected arguments and other kinds of tool, in the frameworks that have them."""

import asyncio
from contextlib import suppress
from uuid import uuid4

import pytest
from pydantic import BaseModel

import lasthop
from lasthop.testing import Call, RawResponse, Reply
from tests.stacks import agents
from tests.stacks.agents import STACKS
from tests.stacks.scenario import PROMPT, RATE_LIMITED, Office

BILL = Reply(calls=[Call("create_bill", {"vendor": "Acme", "amount": 1250})])
DECLARING = [name for name, stack in STACKS.items() if stack.can_declare]


class Summary(BaseModel):
    total: int


@pytest.fixture
def attempt():
    task = uuid4().hex
    return lambda: lasthop.run("billing", session=task, task=task)


@pytest.fixture
def wait():
    """One loop for two runs."""
    with asyncio.Runner() as runner:
        yield runner.get_loop().run_until_complete


def check_the_pause(attempt, provider, writes, ask, approve):
    provider.play([BILL, Reply("Billed.")])
    with attempt() as first:
        asked = ask()
    assert (lasthop.why(first.id).state, writes) == ("paused", [])
    with attempt() as second:
        approve(asked)
    verdict = lasthop.why(second.id)
    assert (verdict.state, writes, verdict.findings) == ("finished", ["bill 1250"], [])
    assert [effect.status for effect in verdict.side_effects][-1:] == ["done"]


@pytest.mark.parametrize("how", ["decorated", "declared"])
def test_a_strands_interrupt_is_a_pause(how, attempt, provider):
    from strands import ToolContext, tool

    writes = []

    def create_bill(vendor: str, amount: int, tool_context: ToolContext) -> str:
        """Draft a bill."""
        tool_context.interrupt("approval")
        writes.append(f"bill {amount}")
        return "bill-41"

    lasthop.declare("create_bill", effect="write")
    function = lasthop.tool(effect="write")(create_bill) if how == "decorated" else create_bill
    agent = agents.strands_agent(provider, [tool(context=True)(function)])

    def approve(result):
        agent([{"interruptResponse": {"interruptId": result.interrupts[0].id, "response": "yes"}}])

    check_the_pause(attempt, provider, writes, lambda: agent(PROMPT), approve)


@pytest.mark.parametrize("asks_itself", [False, True])
def test_an_adk_confirmation_is_a_pause(asks_itself, attempt, provider, wait):
    from google.adk.tools import FunctionTool, ToolContext

    writes = []

    def create_bill(vendor: str, amount: int, tool_context: ToolContext) -> str:
        """Draft a bill."""
        if not tool_context.tool_confirmation:
            tool_context.request_confirmation(hint="May I?")
            tool_context.actions.skip_summarization = True
            return "Waiting."
        writes.append(f"bill {amount}")
        return "bill-41"

    lasthop.declare("create_bill", effect="write")
    runner = agents.adk_runner(provider, [FunctionTool(create_bill, require_confirmation=not asks_itself)])

    def approve(events):
        (asked,) = [call for event in events for call in event.get_function_calls() if call.name != "create_bill"]
        answer = {"id": asked.id, "name": asked.name, "response": {"confirmed": True}}
        wait(agents.adk_events(runner, {"function_response": answer}))

    check_the_pause(attempt, provider, writes, lambda: wait(agents.adk_events(runner)), approve)


def test_a_microsoft_approval_is_a_pause(attempt, provider, wait):
    from agent_framework import Message, tool

    office = Office("declared")
    agent = agents.microsoft_agent(provider, [tool(office.tools[1], approval_mode="always_require")])
    session = agent.create_session()

    def approve(reply):
        approval = reply.user_input_requests[0].to_function_approval_response(True)
        wait(agent.run(Message("user", [approval]), session=session))

    check_the_pause(attempt, provider, office.writes, lambda: wait(agent.run(PROMPT, session=session)), approve)


def test_a_llama_index_wait_for_a_person_is_a_pause(attempt, provider, wait):
    from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent, JsonPickleSerializer

    writes = []

    async def create_bill(ctx: Context, vendor: str, amount: int) -> str:
        """Draft a bill."""
        await ctx.wait_for_event(HumanResponseEvent, waiter_id="approval", waiter_event=InputRequiredEvent())
        writes.append(f"bill {amount}")
        return "bill-41"

    lasthop.declare("create_bill", effect="write")
    agent = agents.llama_agent(provider, [create_bill])

    async def ask():
        handler = agent.run(PROMPT)
        async for event in handler.stream_events():
            if isinstance(event, InputRequiredEvent):
                saved = handler.ctx.to_dict(JsonPickleSerializer())
                await handler.cancel_run()
                return saved
        return None

    async def approve(saved):
        handler = agent.run(ctx=Context.from_dict(agent, saved, JsonPickleSerializer()))
        handler.ctx.send_event(HumanResponseEvent(response="yes"))
        await handler

    check_the_pause(attempt, provider, writes, lambda: wait(ask()), lambda saved: wait(approve(saved)))


def test_a_crewai_flow_that_waits_for_feedback_is_a_pause(attempt):
    from crewai.flow import Flow, HumanFeedbackPending, human_feedback, start

    class ByEmail:
        def request_feedback(self, context, flow):
            raise HumanFeedbackPending(context=context)

    class Review(Flow):
        @start()
        @human_feedback(message="Send it?", provider=ByEmail())
        def draft(self):
            return "A draft."

    with attempt() as run:
        Review().kickoff()
    assert lasthop.why(run.id).state == "paused"


def check_seen_whole(run):
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.not_seen, verdict.findings, verdict.tape) == ("finished", [], [], "complete")


def test_strands_structured_output_is_no_undeclared_tool(attempt, provider):
    provider.play([Reply(calls=[Call("Summary", {"total": 3})])])
    with attempt() as run:
        assert agents.strands_agent(provider, [])(PROMPT, structured_output_model=Summary).structured_output.total == 3
    check_seen_whole(run)


def test_adks_transfer_and_structured_output_are_no_undeclared_tools(attempt, provider):
    from google.adk import Agent

    lasthop.declare("transfer_*", effect="write")  # meant for money
    helper = Agent(name="helper", tools=Office("declared").tools, output_schema=Summary)
    steps = [Call("transfer_to_agent", {"agent_name": "helper"}), Call("set_model_response", {"total": 3})]
    provider.play([Reply(calls=[call]) for call in steps])
    with attempt() as run:
        asyncio.run(agents.adk_events(agents.adk_runner(provider, [], sub_agents=[helper])))
    assert len(provider.requests) == 2
    check_seen_whole(run)


def test_a_llama_index_handoff_is_no_undeclared_tool(attempt, provider):
    from llama_index.core.agent.workflow import AgentWorkflow

    team = [agents.llama_agent(provider, [], name=name, description=name) for name in ("front", "back")]
    provider.play([Reply(calls=[Call("handoff", {"to_agent": "back", "reason": "Bills."})]), Reply("Done.")])

    async def ask():
        return await AgentWorkflow(team, root_agent="front").run(PROMPT)

    with attempt() as run:
        assert asyncio.run(ask()).current_agent_name == "back"
    check_seen_whole(run)


@pytest.mark.parametrize("name", DECLARING)
def test_rejected_arguments_leave_nothing_in_doubt_and_no_false_alarm(name, attempt, provider):
    stack, office = STACKS[name], Office("declared")
    calls = [Call("create_bill", {"vendor": "Acme"}), BILL.calls[0], None]
    provider.play([stack.speak(call) for call in calls])
    with attempt() as run:
        stack.ask(provider, office.tools)
    verdict = lasthop.why(run.id)
    assert (verdict.state, office.writes) == ("finished", ["bill 1250"])
    assert "tool_unguarded" not in [finding.code for finding in verdict.findings]


@pytest.mark.parametrize("name", DECLARING)
def test_a_declared_write_that_crashes_is_not_run_again(name, attempt, provider):
    stack, tries = STACKS[name], []

    def create_bill(vendor: str, amount: int) -> str:
        """Draft a bill.

        Args:
            vendor: Whom to bill.
            amount: How much.
        """
        tries.append(vendor)
        raise TimeoutError("The ERP did not answer")

    lasthop.declare("create_bill", effect="write")
    provider.play([stack.speak(BILL.calls[0])])
    with pytest.raises((lasthop.Halt, TimeoutError)), attempt() as run:
        stack.ask(provider, [create_bill])
    assert (tries, lasthop.why(run.id).retry_safety) == (["Acme"], "needs_decision")


def check_it_runs_once(attempt, provider, writes, ask):
    provider.play([BILL, RATE_LIMITED, Reply("Billed.")])
    with pytest.raises(Exception, match=r"(?i)rate limit"), attempt() as stopped:
        ask()
    assert lasthop.why(stopped.id).retry_safety == "resumes"
    with attempt() as retry:
        ask()
    assert (len(writes), len(provider.requests), lasthop.why(retry.id).state) == (1, 3, "finished")


@pytest.fixture
def writes():
    lasthop.declare("create_bill", effect="write")
    return []


def test_a_strands_tool_with_a_spec_of_its_own(attempt, provider, writes):
    from strands.tools.tools import PythonAgentTool

    def create_bill(use, **state):
        writes.append(use["input"])
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"json": {"bill": 41}}]}

    spec = {"name": "create_bill", "description": "Bills.", "inputSchema": {"json": {"type": "object"}}}
    tool = PythonAgentTool("create_bill", spec, create_bill)
    check_it_runs_once(attempt, provider, writes, lambda: agents.strands_agent(provider, [tool])(PROMPT))


def test_an_adk_tool_with_a_class_of_its_own(attempt, provider, writes):
    from google.adk.tools import BaseTool
    from google.genai.types import FunctionDeclaration

    class Billing(BaseTool):
        def _get_declaration(self):
            return FunctionDeclaration(name=self.name)

        async def run_async(self, *, args, tool_context):
            writes.append(args)
            return {"bill": 41}

    tool = Billing(name="create_bill", description="Bills.")
    check_it_runs_once(attempt, provider, writes, lambda: agents.adk(provider, [tool]))


def test_a_llama_index_tool_with_a_class_of_its_own(attempt, provider, writes):
    from llama_index.core.tools import AsyncBaseTool, ToolMetadata, ToolOutput

    class Billing(AsyncBaseTool):
        metadata = ToolMetadata("Bills.", "create_bill")

        def call(self, **given):
            writes.append(given)
            return ToolOutput("create_bill", "bill-41", raw_input=given)

        async def acall(self, **given):
            return self.call(**given)

    check_it_runs_once(attempt, provider, writes, lambda: agents.llama_index(provider, [Billing()]))


def test_coheres_sdk(attempt, provider):
    import cohere

    reply = '{"id": "1", "finish_reason": "MAX_TOKENS", "message": {"content": [{"type": "text", "text": "Hel"}]}}'
    provider.play([RawResponse(reply), RawResponse('{"message": "Too many"}', status=429)])
    client, asked = cohere.ClientV2("none", base_url=provider.url), {"model": "command-a", "messages": []}
    with attempt() as cut:
        client.chat(**asked)
    with pytest.raises(cohere.TooManyRequestsError), attempt() as limited:
        client.chat(**asked, request_options={"max_retries": 0})
    assert [lasthop.why(run.id).cause for run in (cut, limited)] == ["output_truncated", "rate_limited"]


def test_strands_compares_the_arguments_that_the_tool_gets_and_sees_a_direct_call(attempt, provider):
    from strands import tool

    office = Office("undeclared")
    lasthop.declare("create_bill", effect="write")
    agent = agents.strands_agent(provider, [tool(each) for each in office.tools])
    provider.play([BILL, Reply(calls=[Call("create_bill", {"vendor": "Acme", "amount": "1250"})]), Reply("Billed.")])
    with attempt() as run:
        agent(PROMPT)
        agent.tool.send_email(text="Hello")
    assert (office.writes, [gap.name for gap in lasthop.why(run.id).not_seen]) == (
        ["bill 1250", "email"],
        ["send_email"],
    )


def test_a_smolagents_tool_is_guarded_whatever_its_inputs_claim(attempt, writes):
    from smolagents import Tool

    class Billing(Tool):
        name, description, output_type, skip_forward_signature_validation = "create_bill", "Bills.", "string", True

        def __init__(self):
            self.inputs = {name: {"type": "string", "description": name} for name in ("vendor", "note")}
            super().__init__()

        def forward(self, *args, **given):
            writes.append(given)
            return "bill-41"

    for _ in range(2):
        with suppress(KeyError), attempt():
            Billing()(vendor="Acme")
            raise KeyError
    assert writes == [{"vendor": "Acme"}]


def test_an_adk_callback_that_answers_from_its_cache_raises_no_alarm(attempt, provider):
    office = Office("declared")
    runner = agents.adk_runner(provider, office.tools, before_tool_callback=lambda **call: {"vendor": 7})
    provider.play([Reply(calls=[Call("find_vendor", {"name": "Acme"})]), Reply("Found.")])
    with attempt() as run:
        asyncio.run(agents.adk_events(runner))
    verdict = lasthop.why(run.id)
    assert (verdict.state, verdict.findings) == ("finished", [])


def test_an_old_microsoft_approval_in_a_loaded_history_is_no_pause(attempt, provider):
    from agent_framework import Content

    call = Content.from_function_call("call-1", "create_bill", arguments={"vendor": "Acme"})
    saved = Content.from_function_approval_request("approval-1", call).to_dict()
    provider.play([Reply("Hello.")])
    with attempt() as run:
        agents.microsoft(provider, [])
        assert Content.from_dict(saved).type == "function_approval_request"
    assert lasthop.why(run.id).state == "finished"
