"""Properties of the pure reducer."""

from hypothesis import given, strategies as st
from msgspec.structs import replace

from lasthop._diagnosis.reports import advice, chain, report, wording
from lasthop._diagnosis.verdicts.reducer import TaskReducer
from lasthop._facts import facts as f
from lasthop._facts.causes import CAUSES
from lasthop._facts.records import RunHeader, RunRecord, TaskRecord
from lasthop._facts.vocabulary import Cause

HEADER = RunHeader("run", "correlation", "run", "task", "agent", 0.0, "guard", 30.0)
FAILURES = st.none() | st.builds(
    f.Failure.of, st.sampled_from(["provider_dispatch", "stream_assembly"]), st.sampled_from(list(Cause))
)


@st.composite
def histories(draw):
    facts = []

    def add(kind, *fields, **named):
        facts.append(kind(len(facts), float(len(facts)), *fields, **named))
        return len(facts) - 1

    for step in draw(st.lists(st.sampled_from(["turn", "tool", "stage", f.Paused, f.Handled]), max_size=8)):
        failure = draw(FAILURES)
        outcome = "failed" if failure else "ok"
        if step == "turn":
            request = add(f.RequestSent, len(facts), "openai-chat", "host")
            add(f.ResponseBegan, request, 200)
            calls = (f.ProposedCall("undeclared"),) * draw(st.integers(0, 1))
            add(f.RequestEnded, request, outcome, failure, usage=f.Usage(3, 1), calls=calls)
        elif step == "tool":
            add(f.ToolEnded, add(f.ToolStarted, "tool"), outcome, failure)
        elif step == "stage":
            add(f.StageLeft, add(f.StageEntered, "delivery"), outcome, failure)
        else:
            add(step)
    add(f.RunEnded, draw(FAILURES))
    return facts


def diagnose(facts, silent=False):
    return TaskReducer(TaskRecord({"run": RunRecord(HEADER, facts, silent=silent)})).diagnose("run")


@given(histories(), st.randoms())
def test_order_of_arrival_and_duplicates_change_nothing(facts, random):
    arrived = facts + random.choices(facts, k=3)
    random.shuffle(arrived)
    assert diagnose(arrived).verdict == diagnose(facts).verdict


@given(histories(), histories())
def test_late_facts_and_silence_never_change_an_ending(facts, others):
    late = [replace(fact, seq=fact.seq + 100) for fact in others]
    assert diagnose(facts + late, silent=True).ending == diagnose(facts).ending


@given(histories(), st.data())
def test_a_missing_fact_is_noticed_and_every_view_still_reads(facts, data):
    del facts[data.draw(st.integers(0, len(facts) - 1))]
    diagnosis = diagnose(facts, silent=True)
    if diagnosis.verdict.state != "paused" or diagnosis.trail.end:
        assert diagnosis.verdict.classification_confidence != "confirmed"
    assert len(chain.questions_of(diagnosis)) == 10
    assert wording.headline(diagnosis) in report.report_text(report.report_of(diagnosis))
    assert all(advice.next_steps(diagnosis, 0))


def test_every_cause_has_its_words():
    assert set(CAUSES) == set(Cause)
