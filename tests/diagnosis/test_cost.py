"""Cost per completed task, outcomes and evaluators."""

import asyncio
import itertools
import threading
from contextlib import suppress
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

import lasthop
from lasthop._diagnosis.verdicts.phrases import money
from lasthop._facts.facts import Usage
from lasthop._operations.access import open_store
from lasthop._runtime import evaluation
from lasthop._wire.billing.prices import cost_usd
from lasthop.testing import HttpError, RawResponse, Reply
from tests.support import scenes
from tests.support.billing import Billing, attempt, bill
from tests.support.processes import cli, cli_json, python
from tests.support.troubles import Chat

# At gpt-4.1-mini's list price, this costs $0.40.
A_MILLION = Reply("Done.", input_tokens=1_000_000, output_tokens=0)


def outcomes(run):
    return [(each.evaluator, each.status, each.ok, each.score) for each in lasthop.why(run.id).outcomes]


@pytest.mark.starts_processes
def test_a_completed_task_bears_its_failed_attempts_and_children(store, provider):
    with suppress(RuntimeError), attempt():
        Chat(provider).turn(A_MILLION)
        raise RuntimeError
    with attempt() as finished, lasthop.run("helper"):
        Chat(provider).turn(A_MILLION)
    with lasthop.replay(finished.id), lasthop.run("helper"):
        Chat(provider).turn(A_MILLION)
    with lasthop.run("support"):  # still running
        Chat(provider).turn(Reply("Done.", input_tokens=1_000_000, output_tokens=0, model="gpt-4.1"))
        lasthop.flush()
        report = cli_json("cost")
    rows = [
        (row["name"], row["completed"], row["attempts"], row["cost_usd"], row["cost_per_completed_task_usd"])
        for row in report["by_agent"]
    ]
    assert rows == [("support", 0, 1, 2.0, None), ("billing", 1, 2, 0.8, 0.8)]
    assert (report["total"]["cost_per_completed_task_usd"], report["total"]["tokens_per_completed_task"]) == (2.8, 3e6)
    assert [(row["name"], row["cost_usd"]) for row in report["by_model"]] == [("gpt-4.1", 2.0), ("gpt-4.1-mini", 0.8)]
    assert [row["name"] for row in cli_json("cost", "--by", "day")] == [lasthop.why(finished.id).started_at[:10]]
    assert cli_json("cost", "--agent", "billing")["total"]["cost_usd"] == 0.8
    assert cli_json("cost", "--since", "2999-01-01")["total"]["cost_usd"] is None


def test_completion_is_credited_to_the_models_that_brought_the_task_to_its_end(provider):
    def reply(model, **more):
        return Reply("Done.", model=f"gpt-4.1{model}", **more)

    for _ in range(2):
        lasthop.outcome(scenes.play([reply("-nano")], task="bad outcomes").id, ok=False)
    billing, asks = Billing(), Reply(calls=[bill("Acme")], model="gpt-4.1-nano")
    scenes.play([asks, HttpError(500)], billing, task="resumed")
    assert lasthop.why(scenes.play([reply("")], billing, task="resumed").id).turns[0].served
    with attempt(task="a child failed"):
        with suppress(RuntimeError), lasthop.run("helper"):
            Chat(provider).turn(reply("-nano"))
            raise RuntimeError
        Chat(provider).turn(reply(""))
    with attempt(task="fell back"):
        with suppress(Exception):
            Chat(provider).turn(reply("-nano", out_of_tokens=True))
        Chat(provider).turn(reply(""))
    with attempt(task="dear in all, and cheap for each"):
        Chat(provider).turn(reply("-mini", input_tokens=1500))
    report = open_store().rollups.costs(0, None)
    rows = [(row.name, row.completed, row.tasks, row.attempts) for row in report.by_model]
    assert rows == [("gpt-4.1-nano", 0, 4, 5), ("gpt-4.1-mini", 1, 1, 1), ("gpt-4.1", 3, 3, 3)]
    assert (report.total.completed, report.total.tasks) == (4, 5)


def test_small_amounts_can_be_compared():
    assert list(map(money, (0, 0.0000204, 0.00004, 0.5, 1234.5))) == [
        "$0.00",
        "$0.0000204",
        "$0.0000400",
        "$0.5000",
        "$1,234.50",
    ]
    assert money(0.5, beside=0.00004) == "$0.5000000"


@pytest.mark.starts_processes
def test_the_unknown_share_is_shown_and_never_as_zero(store):
    scenes.play([A_MILLION], task="a")
    scenes.play([Reply("Done.", model="house-model")], task="b")
    scenes.play([RawResponse('{"choices": [{"message": {"content": "Hi"}}]}')], task="c")
    scenes.play([HttpError(500)], task="d")
    lasthop.flush()
    report = cli_json("cost")
    assert (report["total"]["unknown_cost_share"], report["total"]["unknown_tokens_share"]) == (2 / 3, 1 / 3)
    assert [(row["name"], row["cost_usd"], row["input_tokens"]) for row in report["by_model"][1:]] == [
        ("house-model", None, 120),
        ("unknown", None, None),
    ]
    printed = cli("cost").stdout
    assert printed.startswith("≥ $0.1333 per completed task\n")
    assert "Cost is unknown for 67% of the requests" in printed
    assert "█" * 40 in printed


@pytest.mark.starts_processes
def test_outcomes_show_a_fallbacks_loss_with_sizes_and_intervals(store):
    for number in range(20):
        served = "gpt-4.1-mini" if number < 10 else "gpt-4.1-nano"
        run = scenes.play([Reply("Done.", model=served)], task=number)
        lasthop.outcome(run.id, ok=False, evaluator="thumbs")
        lasthop.outcome(run.id, ok=number < 10 or number % 5 == 0, score=number % 2, evaluator="thumbs")
    good, poor = cli_json("cost")["outcomes"]
    # Wilson's intervals for 10 and for 2 of 10, and Student's for five 0s and five 1s.
    assert good["ok_rate"] == pytest.approx({"value": 1, "low": 0.722, "high": 1, "n": 10}, abs=0.001)
    assert poor["ok_rate"] == pytest.approx({"value": 0.2, "low": 0.057, "high": 0.510, "n": 10}, abs=0.001)
    assert poor["score"] == pytest.approx({"value": 0.5, "low": 0.123, "high": 0.877, "n": 10}, abs=0.001)
    assert "gpt-4.1-nano  20% (6% to 51%), n=10" in cli("cost").stdout
    assert lasthop.why(run.id).state == "finished"
    assert "Outcome by thumbs: not ok, score 1." in cli("why").stdout


@pytest.mark.starts_processes
def test_an_interval_is_not_rounded_to_certainty():
    for number in range(40):
        with attempt(task=number) as run:
            lasthop.outcome(run.id, ok=number > 0)
    lasthop.flush()
    assert "98% (87% to >99%), n=40" in cli("cost").stdout


def test_an_outcome_may_come_from_inside_the_run_and_bad_ones_are_refused():
    with attempt() as run:
        asyncio.run(lasthop.aoutcome(run.id, ok=None))
    assert outcomes(run) == [(None, "judged", None, None)]
    for arguments, error in (
        ({"ok": "yes"}, TypeError),
        ({"score": float("nan")}, ValueError),
        ({"score": True}, ValueError),
    ):
        with pytest.raises(error):
            lasthop.outcome(run.id, **arguments)
    with pytest.raises(lasthop.NotFound):
        lasthop.outcome("0" * 24, ok=True)


@pytest.mark.starts_processes
def test_evaluators_run_off_the_request_and_nonsense_is_never_a_score(store, provider):
    release, seen = threading.Event(), []

    @lasthop.evaluator()
    def asks_a_model(run):
        release.wait(60)
        seen.append((run.question, run.answer, run.task))
        return Chat(provider).turn(Reply("Fine.")).content == "Fine."

    @lasthop.evaluator(agent="billing")
    async def scores(run):
        return 0.25

    for name, judge in {
        "crashes": lambda run: 1 / 0,
        "exits": lambda run: exit(),
        "nan": lambda run: float("nan"),
        "text": lambda run: "0.9",
    }.items():
        lasthop.evaluator(name)(judge)
    lasthop.evaluator("hangs", timeout=0.05)(lambda run: threading.Event().wait(5))
    lasthop.evaluator("of_another", agent="support")(lambda run: False)

    run = scenes.play([Reply("The answer.")], prompt="The question?")
    assert seen == []
    release.set()
    assert lasthop.flush(60)
    failed = [(name, "evaluator_failed", None, None) for name in ("crashes", "exits", "hangs", "nan", "text")]
    assert sorted(outcomes(run)) == sorted(
        [("asks_a_model", "judged", True, None), ("scores", "judged", None, 0.25), *failed]
    )
    assert (seen, len(lasthop.why(run.id).turns)) == ([("The question?", "The answer.", "message-1")], 1)
    rows = {row["evaluator"]: row for row in cli_json("cost")["outcomes"]}
    assert (rows["nan"]["score"], rows["nan"]["ok_rate"], rows["nan"]["evaluator_failed"]) == (None, None, 1)


def test_only_finished_roots_are_judged():
    lasthop.evaluator("always")(lambda run: True)
    with attempt(task="a") as paused, lasthop.run("helper") as child:
        paused.pause()
    runs = [paused, child, scenes.crashed(task="b"), scenes.finished(task="c")]
    assert lasthop.flush(60)
    assert [len(outcomes(run)) for run in runs] == [0, 0, 0, 1]


@pytest.mark.starts_processes
def test_the_sample_is_the_same_in_every_process_and_is_judged_before_exit():
    source = """
        import lasthop
        lasthop.evaluator("tenth", sample=0.3)(lambda run: print(run.task + "\\n", end="") or True)
        for task in range(100):
            with lasthop.run("billing", task=task):
                pass
    """
    first, second = (sorted(python(source).stdout.split()) for _ in range(2))
    assert first == second
    assert 15 < len(first) < 45
    assert cli_json("cost")["outcomes"][0]["ok_rate"]["n"] == 2 * len(first)


def test_what_cannot_be_kept_up_with_is_counted_as_skipped(monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_WAITING", 1)
    release = threading.Event()
    lasthop.evaluator("slow")(lambda run: release.wait(60))
    runs = [scenes.finished(task=number) for number in range(2)]
    release.set()
    assert lasthop.flush(60)
    assert [outcomes(run)[0][1] for run in runs] == ["judged", "skipped"]


def test_a_price_is_the_price_lists_own_for_every_model():
    at = datetime(2026, 6, 1, 12, tzinfo=UTC)
    models = sorted({model.id for provider in get_snapshot().providers for model in provider.models})
    priced = 0
    for model, tokens in itertools.product(models, (700, 150_001, 900_000)):
        counts = {"input_tokens": tokens, "output_tokens": 33, "cache_read_tokens": 400, "cache_write_tokens": 200}
        with suppress(LookupError, ValueError):
            listed = genai_prices.calc_price(genai_prices.Usage(**counts), model, genai_request_timestamp=at)
            priced += 1
            ours = cost_usd(Usage(**counts), model, None, at.timestamp())
            assert ours == pytest.approx(float(listed.total_price), abs=1e-11), model
    assert priced > 500
