"""No loss of facts makes a claim stronger, and their order of arrival does not matter."""

from hypothesis import example, given, settings, strategies as st

from lasthop._diagnosis.reports import block_wording, chain
from lasthop._diagnosis.verdicts.blocks import standing_failure
from lasthop._diagnosis.verdicts.reducer import TaskReducer
from lasthop._facts import facts as f
from lasthop._facts.records import RunHeader, RunRecord, TaskRecord

FAILURES = {
    "rejected": ("publication_validation", "rejected"),
    "mismatched": ("publication_commit", "readback_mismatch"),
    "send_failed": ("delivery", "send_failed"),
}
STEPS = ("validated", "committed", "emitted", "previewed", "received", "rendered", *FAILURES)
MOVES = st.tuples(st.sampled_from(["name", "propose", "propose", "turn", "fed turn", *STEPS]), st.sampled_from("AB"))
REPAIR = [(move, "A") for move in ("turn", "propose", "rejected", "fed turn", "propose", "validated", "committed")]
TASKS = st.lists(st.lists(MOVES, max_size=9) | st.lists(MOVES, max_size=3).map(REPAIR.__add__), min_size=1, max_size=2)
STRENGTH = {"unknown": 0, "none": 0, "partial": 1, "committed": 2, "emitted": 3, "received": 4, "rendered": 5}


def played(attempts):
    """Each attempt's facts, and the receipts."""
    runs, receipts, latest, rejected = [], set(), {}, []
    for number, moves in enumerate(attempts):
        facts, turn = [], None
        for move, block in moves:
            at = (len(facts), number * 100.0 + len(facts))
            if move.endswith("turn"):
                turn = f"run{number}:{at[0]}"
                facts.append(f.RequestSent(*at, at[0], "api", "host", feedback=tuple(rejected) * (move != "turn")))
            elif move == "propose":
                latest[block] = f"revision{at[1]}"
                facts.append(f.RevisionProposed(*at, block, latest[block], "digest", turn))
            elif move == "name" or block not in latest:
                facts.append(f.BlockNamed(*at, block))
            elif move in ("received", "rendered"):
                receipts.add((latest[block], move))
            else:
                failure = f.Failure.of(*FAILURES[move], source=f"run{number}:{at[0]}") if move in FAILURES else None
                facts.append(
                    f.RevisionStep(*at, block, latest[block], move, failure, "why" if move == "rejected" else None)
                )
                rejected += [latest[block]] * (move == "rejected")
        standing = standing_failure(fact for fact in facts if isinstance(fact, f.RevisionStep))
        runs.append([*facts, f.RunEnded(len(facts), number * 100.0 + 99, unpublished=standing and standing.failure)])
    return runs, receipts


def diagnose(runs, receipts):
    records = {
        f"run{number}": RunRecord(
            RunHeader(f"run{number}", "c", f"run{number}", "t", "a", number * 100.0, "guard", 30),
            facts,
            attempt=number + 1,
        )
        for number, facts in enumerate(runs)
    }
    return TaskReducer(TaskRecord(records, receipts=receipts)).diagnose(f"run{len(runs) - 1}")


def claims(diagnosis):
    verdict = diagnosis.verdict
    return {
        *(("delivery", level) for level in range(1, STRENGTH[verdict.delivery] + 1)),
        *((block.id, proof) for block in verdict.blocks for proof in block.proven),
        *((block.id, "repaired") for block in verdict.blocks if block.repair_outcome == "repaired"),
        *(link.stage for link in chain.chain_of(diagnosis)[-3:] if link.status == "ok"),
        *["finished"] * (verdict.state == "finished"),
    }


@settings(max_examples=300)
@given(TASKS)
@example([[*REPAIR, ("emitted", "A"), ("rendered", "A"), ("propose", "A"), ("name", "B")]])
def test_removing_any_fact_or_receipt_never_makes_a_claim_stronger(attempts):
    runs, receipts = played(attempts)
    whole = claims(diagnose(runs, receipts))
    for number, facts in enumerate(runs):
        for fact in facts:
            fewer = [*runs[:number], [each for each in facts if each is not fact], *runs[number + 1 :]]
            assert claims(diagnosis := diagnose(fewer, receipts)) <= whole
            assert all(block_wording.lines_of(diagnosis.verdict))
    for receipt in receipts:
        assert claims(diagnose(runs, receipts - {receipt})) <= whole


@given(TASKS, st.randoms())
def test_duplicated_or_reordered_arrival_changes_nothing(attempts, random):
    runs, receipts = played(attempts)
    arrived = [random.sample(again := facts + random.choices(facts, k=4), len(again)) for facts in runs]
    assert diagnose(arrived, receipts).verdict == diagnose(runs, receipts).verdict


def test_the_histories_include_a_proven_repair():
    assert ("A", "repaired") in claims(diagnose(*played([REPAIR])))
