"""Traces of real tracers and real agents, against what is known of them."""

import json
import random

import pytest

import lasthop
from tests.support.samples import RECORDINGS
from tests.support.traces import import_paths, import_text
from tests.support.verdicts import codes, outline, statuses, verdicts

CASES = RECORDINGS.parent / "cases" / "otlp"
DIALECTS = (
    "anthropic-native",
    "openinference-langchain",
    "openinference-openai-agents",
    "otel-openai-v2",
    "pydantic-ai",
)
pytestmark = pytest.mark.skipif(not RECORDINGS.is_dir(), reason="NOT TESTED: the public recordings are not here")


def only(path, **settings):
    assert import_paths(path, **settings) == []
    (verdict,) = verdicts()
    return verdict


def expected(folder):
    return json.loads((RECORDINGS / folder / "expected.json").read_text())


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_success_has_finished(dialect):
    verdict = only(CASES / f"{dialect}-success.json")
    assert outline(verdict) == ("finished", None, None)
    assert (verdict.usage.input_tokens, verdict.usage.output_tokens, verdict.retry_safety) == (240, 40, "unknown")
    # That stub serves another model than it is asked for.
    assert codes(verdict) == (["model_changed"] if dialect == "anthropic-native" else [])
    assert [turn.tool_calls for turn in verdict.turns] == [None if dialect == "otel-openai-v2" else 1, 0]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_rate_limit_after_a_write(dialect):
    verdict = only(CASES / f"{dialect}-429-after-write.json", writes="create_*")
    assert outline(verdict) == ("stopped", "provider_dispatch", "rate_limited")
    assert verdict.retry_safety == ("unknown" if dialect == "otel-openai-v2" else "may_duplicate")
    assert (verdict.retry, verdict.retry_after_s, verdict.classification_confidence) == ("later", None, "confirmed")
    assert [turn.requests for turn in verdict.turns] == [1, 3 if dialect == "anthropic-native" else 1]


@pytest.mark.parametrize(
    ("dialect", "ending", "calls"),
    [
        ("anthropic-native", ("finished", None, None), ["failed"]),
        ("openinference-langchain", ("stopped", "tool_execution", "tool_failed"), ["failed"]),
        ("openinference-openai-agents", ("finished", None, None), ["failed"]),
        ("otel-openai-v2", ("stopped", "orchestration", "application_error"), []),
        ("pydantic-ai", ("stopped", "tool_execution", "tool_failed"), ["failed"]),
    ],
)
def test_a_tools_error(dialect, ending, calls):
    verdict = only(CASES / f"{dialect}-tool-error.json", writes="create_*")
    assert (outline(verdict), statuses(verdict), verdict.retry_safety) == (ending, calls, "unknown")
    assert [effect.status for effect in verdict.side_effects] == ["in_doubt"] * len(calls)


def test_spans_may_come_late_twice_and_in_any_order(store):
    def essence(verdict):
        return {**verdict.to_dict(), "number": None}

    import_paths(CASES, writes="create_*")
    whole = {verdict.run_id: essence(verdict) for verdict in verdicts()}
    for table in ("traces", "facts", "runs"):
        store.sql(f"DELETE FROM lasthop_{table}")
    pieces = [
        {"resourceSpans": [{**resource, "scopeSpans": [{**scope, "spans": [span]}]}]}
        for path in sorted(CASES.iterdir())
        for resource in json.loads(path.read_text())["resourceSpans"]
        for scope in resource["scopeSpans"]
        for span in scope["spans"]
    ] * 2
    random.Random(8).shuffle(pieces)
    for piece in pieces:
        assert import_text(json.dumps(piece), writes="create_*") == []
    assert {verdict.run_id: essence(verdict) for verdict in verdicts()} == whole
    assert sorted(store.sql("SELECT id, agent, state FROM lasthop_runs")) == sorted(
        (run_id, each["agent"], each["state"]) for run_id, each in whole.items()
    )


@pytest.mark.parametrize(
    "path", ["tau-bench-airline/gpt-4o-airline.subset.json", "agentrx-tau-retail/tau_dataset.subset.json"]
)
def test_the_benchmarks_transcripts(path):
    writes = "book_*,cancel_*,update_*,send_*,modify_*,return_*,exchange_*"
    assert import_paths(RECORDINGS / path, writes=writes) == []
    for verdict, known in zip(verdicts(), expected(path.partition("/")[0])["runs"], strict=True):
        assert verdict.tags == {"task_id": str(known["task_id"]), "trial": str(known["trial"])}
        assert outline(verdict) == ("unknown", None, None)
        assert (len(verdict.tool_calls), len(verdict.side_effects)) == (known["tool_calls"], known["write_calls"])
        counts = [statuses(verdict).count(status) for status in ("failed", "empty", "unknown")]
        assert counts == [len(known["error_results"]), len(known["empty_results"]), 0]
        wanted = {"tool_loop": known["loop3"], "tool_error_as_data": known["error_results"]}
        assert set(codes(verdict)) == {code for code, is_due in wanted.items() if is_due}
        has_written = any(effect.status == "done" for effect in verdict.side_effects)
        assert verdict.retry_safety == ("may_duplicate" if has_written else "unknown")
        assert verdict.usage.input_tokens is None


def test_langfuses_downloads():
    # These two have no observation of the type TOOL. Their calls show in the messages and attributes.
    untyped = {"koog": ["ByeTool", "HelloTool"], "langgraph": ["Web-Search"]}
    for name, known in expected("langfuse")["files"].items():
        assert import_paths(RECORDINGS / "langfuse" / name) == []
        verdict = lasthop.why(json.loads((RECORDINGS / "langfuse" / name).read_text())["trace"]["id"].replace("-", ""))
        assert (verdict.state, codes(verdict), len(verdict.turns)) == ("finished", [], known["types"]["GENERATION"])
        tokens = known["generation_usageDetails_input"], known["generation_usageDetails_output"]
        assert (verdict.usage.input_tokens, verdict.usage.output_tokens) == tokens
        tools = untyped.get(name.partition("-")[0]) or sorted(each.split()[-1] for each in known["tool_names"])
        assert sorted((call.tool, call.status) for call in verdict.tool_calls) == [(tool, "ok") for tool in tools]


@pytest.mark.parametrize(
    ("folder", "name", "counted"),
    [
        ("agentevals-otel", "tempo_export_with_batches.json", "openai.chat"),
        ("agentevals-otel", "helm.json", "openai.chat"),
        ("agent-prism-otlp", "smol_deep_research_agent.json", "ChatCompletion"),
        ("agent-prism-otlp", "rag_earnings_agent.json", "ChatOpenAI"),
    ],
)
def test_tokens_are_counted_once(folder, name, counted):
    verdict, known = only(RECORDINGS / folder / name), expected(folder)["files"][name]
    spans = [span for span in known["usage_by_span"] if span["name"] == counted]
    total = sum(value for span in spans for value in span.values() if type(value) is int)
    assert (len(verdict.turns), verdict.usage.input_tokens + verdict.usage.output_tokens) == (len(spans), total)
    assert (verdict.state, codes(verdict), verdict.contributing_failures) == ("finished", [], [])
    assert [call.tool for call in verdict.tool_calls if call.status != "unknown"] == known["tool_names"]


def test_the_specifications_example_claims_nothing():
    verdict = only(RECORDINGS / "otlp-example" / "trace.json")
    assert (verdict.state, verdict.retry_safety, verdict.turns) == ("unknown", "unknown", [])
