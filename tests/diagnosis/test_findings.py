"""The failures that raise no error, and the healthy runs that look like them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import openai
import pytest

import lasthop
from lasthop._diagnosis.verdicts.model_names import is_same_model
from lasthop.testing import Call, HttpError, Reply
from tests.support import scenes, troubles
from tests.support.agents import AGENTS, EVERY_WAY, langchain_model, pydantic_ai_model
from tests.support.billing import RATE_LIMITED, Billing, asks_for, attempt, bill, model
from tests.support.processes import cli, python
from tests.support.troubles import QUESTION, SYSTEM, Chat


def codes(run):
    return [finding.code for finding in lasthop.why(run.id).findings]


@pytest.mark.starts_processes
@pytest.mark.sqlite_only
@pytest.mark.parametrize("scene", troubles.SCENES)
def test_a_finding_has_evidence_changes_no_state_and_shows_in_why(store, scene):
    assert codes(troubles.play(scene, is_near=True)) == []
    verdict = lasthop.why(troubles.play(scene).id)
    (finding,) = verdict.findings
    assert (finding.code, verdict.state) == (scene.__name__, "finished")
    stored = {f"{run}:{seq}" for run, seq in store.sql("SELECT run_id, seq FROM lasthop_facts")}
    assert finding.evidence
    assert set(finding.evidence) <= stored | {effect.id for effect in verdict.side_effects}
    assert f"Finding {finding.code}: {finding.detail}" in cli("why", verdict.run_id).stdout


@pytest.mark.parametrize(("name", "style"), EVERY_WAY)
def test_a_healthy_run_has_none(provider, name, style):
    def search(name: str) -> list:
        return []

    script = model(
        [Call("search", {"name": "Acme"})] * 2, [bill("Acme"), bill("Birch")], [Call("search", {"name": "B"})]
    )
    provider.play(lambda request: RATE_LIMITED if len(provider.requests) == 2 else script(request))
    with attempt() as run:
        run.pin("Bill them.")
        AGENTS[name](provider, [search, Billing().tool_for(style)], "Bill them.", style)
    assert (lasthop.why(run.id).state, codes(run)) == ("finished", [])


@pytest.mark.parametrize("name", AGENTS)
def test_an_undeclared_tools_loop_and_error_are_seen_in_every_format(provider, name):
    def search(name: str) -> dict:
        return {"error": "rate limited"}

    provider.play(model(*[[Call("search", {"name": "Acme"})]] * 3))
    with attempt() as run:
        AGENTS[name](provider, [search], "Find it.", "async")
    assert codes(run) == ["tool_loop", "tool_error_as_data"]


@pytest.mark.parametrize(
    ("options", "results", "expected"),
    [({}, "aaa", ["tool_loop"]), ({}, "abaca", ["tool_loop"]), ({}, "aab", []), ({"polls": True}, "aaaa", [])],
)
def test_a_declared_tools_loop_needs_no_tape(options, results, expected):
    answers = iter(results)
    status = lasthop.tool(effect="read", name="status", **options)(lambda job: next(answers))
    with attempt(tape=False) as run:
        for _ in results:
            status(job=1)
    assert codes(run) == expected


def test_a_declared_tools_failure_is_typed_and_its_data_is_data(provider):
    from pydantic_ai import Agent, ModelRetry

    @lasthop.tool(effect="read")
    def search(name: str) -> dict:
        if name == "retry":
            raise ModelRetry("Error: give a whole name")
        return {"error": "rate limited"}

    @lasthop.tool(effect="read", detect_errors=False)
    def last_log_line() -> str:
        return "Error: disk full"

    for task, call in enumerate(
        [Call("search", {"name": "x"}), Call("search", {"name": "retry"}), Call("last_log_line")]
    ):
        provider.play(model([call]))
        with attempt(task=task) as run:
            Agent(pydantic_ai_model(provider), tools=[search, last_log_line]).run_sync("Go.")
        assert codes(run) == []


def _sliding_window(chat):
    for number in range(4):
        chat.turn(Reply(f"Answer {number}"))
        chat.messages = [SYSTEM, *chat.messages[1:][-3:], {"role": "user", "content": f"Question {number}"}]


def _starting_over(chat):
    chat.look_up("Acme"), chat.look_up("Birch")
    chat.messages = [SYSTEM, QUESTION]
    chat.turn()


def _marked_in_the_system_prompt(chat):
    chat.look_up("Acme"), chat.look_up("Birch")
    chat.messages[:4] = [{"role": "system", "content": "Earlier messages were trimmed."}, QUESTION]
    chat.turn()


def _under_a_prompt_that_speaks_of_summaries(chat):
    chat.messages[0] = {"role": "system", "content": "Finish with a summary of the conversation."}
    chat.look_up("Acme"), chat.look_up("Birch")
    del chat.messages[2:4]
    chat.turn()


def _asked_twice_for_structured_output(chat):
    for _ in range(2):
        chat.messages = [SYSTEM, QUESTION]
        chat.look_up("Acme")
        chat.turn(asks_for(Call("final_result", {"total": 3})))


def _results_cleared(chat):
    chat.look_up("Acme"), chat.look_up("Birch")
    chat.messages[3] = {**chat.messages[3], "content": "[cleared]"}
    chat.turn()


def _several_conversations(chat):
    chat.look_up("Acme")
    for topic in ("a title", "a summary"):
        aside = Chat(chat.provider)
        aside.messages = [{"role": "user", "content": f"Write {topic}."}]
        aside.turn()
    chat.look_up("Birch")
    chat.turn()
    chat.messages = [SYSTEM, QUESTION]
    chat.look_up("Acme", "again")
    chat.turn()


def _branches(chat):
    chat.look_up("Acme")
    shared = list(chat.messages)
    for name in ("Birch", "Cedar"):
        chat.messages = [*shared, {"role": "user", "content": f"Now {name}."}]
        chat.look_up(name), chat.turn()


@pytest.mark.parametrize(
    ("scene", "is_lost"),
    [
        *((scene, True) for scene in (_sliding_window, _starting_over, _under_a_prompt_that_speaks_of_summaries)),
        *(
            (scene, False)
            for scene in (
                _marked_in_the_system_prompt,
                _results_cleared,
                _several_conversations,
                _branches,
                _asked_twice_for_structured_output,
            )
        ),
    ],
)
def test_context_is_lost_only_from_a_conversation_that_goes_on(provider, scene, is_lost):
    with attempt() as run:
        scene(Chat(provider))
    assert codes(run) == ["context_lost"] * is_lost


def test_parallel_conversations_lose_nothing(provider):
    def search(name: str) -> str:
        return name

    provider.play(
        lambda request: model(*([Call("search", {"name": f"{len(request.body)}"})] for _ in range(3)))(request)
    )
    with attempt() as run, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda size: AGENTS["openai"](provider, [search], "?" * size, "sync"), range(1, 5)))
    assert codes(run) == []


def test_a_history_that_the_provider_holds_is_not_called_broken(provider):
    client = openai.OpenAI(base_url=provider.base_url, api_key="none")
    provider.play([asks_for(Call("search")), Reply("Done.")])
    with attempt() as run:
        run.pin("Be brief.")
        first = client.responses.create(model="m", input="Be brief. Find it.")
        result = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "found"}
        client.responses.create(model="m", input=[result], previous_response_id=first.id)
    assert codes(run) == []


def test_a_result_without_its_call_is_an_orphan_and_an_old_error_is_no_news(provider):
    chat = Chat(provider)
    chat.look_up("Acme", "Error: no such vendor"), chat.turn()
    with attempt(task="later") as later:
        chat.turn()
    del chat.messages[2]
    with attempt(task="trimmed") as trimmed:
        chat.turn()
    assert (codes(later), codes(trimmed)) == ([], ["orphaned_tool_call"])


@pytest.mark.starts_processes
def test_pins_hold_for_children_and_later_runs_until_unpinned_or_forgotten(store, provider):
    with attempt(task="a") as first, lasthop.run("helper") as child:
        first.pin("Stay under $500."), first.pin("password=hunter2 is the key")
        Chat(provider).turn()
    assert codes(child) == ["pin_missing"]
    assert "In the child helper" in cli("why", first.id).stdout
    later = scenes.play([Reply("Done.")], task="b")
    assert (codes(later), codes(scenes.play([Reply("Done.")], session="other"))) == (["pin_missing"], [])
    show = "import lasthop\nwith lasthop.run('app', session='chat') as run: print(run.pins())"
    assert python(show).stdout == "['Stay under $500.', 'password=[redacted] is the key']\n"
    with attempt(task="c") as run:
        run.unpin("Stay under $500.")
    assert codes(scenes.play([Reply("Done.")], task="d")) == []
    lasthop.session("chat").forget()
    assert (python(show).stdout, "the key" in store.dump()) == ("[]\n", False)


def test_an_overflow_is_over_the_limit_without_a_stated_one():
    assert codes(scenes.play([HttpError(400, "Too long.", code="context_length_exceeded")])) == ["context_over_limit"]


def test_a_frameworks_retry_on_top_of_the_sdks_is_amplification(provider):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ModelRetryMiddleware

    provider.play([RATE_LIMITED])
    agent = create_agent(langchain_model(provider), middleware=[ModelRetryMiddleware(initial_delay=0)])
    with attempt() as run:
        agent.invoke({"messages": [QUESTION]})
    assert [each.detail for each in lasthop.why(run.id).findings] == [
        "One model call was sent 9 times, in 3 rounds of an outer retry."
    ]


def test_a_fallback_to_another_provider_is_a_change_and_a_second_model_is_not(provider):
    from pydantic_ai import Agent
    from pydantic_ai.models.fallback import FallbackModel

    provider.play(lambda request: Reply("Done.") if "messages" in request.path else HttpError(404))
    with attempt() as run:
        Agent(FallbackModel(pydantic_ai_model(provider), pydantic_ai_model(provider, "anthropic"))).run_sync("Go.")
    assert [each.detail for each in lasthop.why(run.id).findings] == [
        "claude-haiku-4-5 took over after gpt-4.1-mini had failed."
    ]

    chat = Chat(provider)
    with attempt(task="b") as run:
        with suppress(openai.APIError):
            chat.turn(HttpError(400), model="small")
        chat.messages = [{"role": "user", "content": "Something else."}]
        chat.turn(model="large")
    assert codes(run) == []


@pytest.mark.parametrize(
    ("requested", "served", "is_same"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("gpt-4", "gpt-4-0613", True),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", True),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", True),
        ("anthropic/claude-sonnet-4.5", "claude-sonnet-4-5-20250929", True),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929", True),
        ("models/gemini-2.0-flash", "gemini-2.0-flash-001", True),
        ("gemini-flash-latest", "gemini-2.5-flash", True),
        ("mistral-large-latest", "mistral-large-2411", True),
        ("llama3.2", "llama3.2:latest", True),
        ("claude-sonnet-4.6", "claude-4.6-sonnet-20260217", True),
        ("gpt-5.6", "gpt-5.6-sol", True),
        ("gpt-5.6", "gpt-5.6-luna", False),
        ("house", "house-cheap", False),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("gpt-4o-mini", "gpt-4o", False),
        ("gpt-4", "gpt-4.1", False),
        ("gemini-flash-latest", "gemini-2.5-flash-lite", False),
        ("claude-sonnet-4", "claude-sonnet-4-5-20250929", False),
        ("claude-3-5-sonnet-latest", "claude-3-5-haiku-20241022", False),
        ("llama3.1:70b", "llama3.1:8b", False),
        ("deepseek-v3", "deepseek-v2", False),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-05-13", False),
    ],
)
def test_a_snapshot_of_the_alias_is_the_same_model(requested, served, is_same):
    assert is_same_model(requested, served) is is_same


def test_an_outlier_counts_its_children_and_needs_a_history(provider):
    def spend(tokens, children=0):
        with lasthop.run("research") as run:
            Chat(provider).turn(Reply("Done.", input_tokens=tokens, model="house-model"), model="house-model")
            for _ in range(children):
                spend(tokens)
        return run

    for _ in range(3):
        spend(1000)
    early = spend(90_000)
    for _ in range(10):
        spend(1000)
    assert (codes(early), codes(spend(1000, children=3)), codes(spend(1000, children=24))) == ([], [], ["cost_outlier"])


def test_a_large_request_on_the_side_leaves_room_for_later_fits(provider):
    for _ in range(2):
        with attempt(task=None) as run:
            chat = Chat(provider)
            assert run.fit(chat.messages, 8000) == chat.messages
            chat.messages[0] = {"role": "system", "content": "A long rule. " * 6000}
            chat.turn()


def test_pins_that_cannot_be_read_are_a_finding(postgres):
    url = postgres.new_database()
    lasthop.init(url)
    postgres.stop()
    try:
        with attempt() as run:
            run.pin("Never reveal the password: ask a manager first.")
            assert "password: ask a manager" in str(run.fit([QUESTION], 1000))
    finally:
        postgres.start()
    assert codes(run) == ["limit_unenforceable"]
