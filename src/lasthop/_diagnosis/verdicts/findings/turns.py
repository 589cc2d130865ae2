"""Findings on retries, models and children."""

from collections import defaultdict
from collections.abc import Iterator

from lasthop._diagnosis.verdicts.findings.subject import Subject
from lasthop._diagnosis.verdicts.model_names import is_same_model, names_a_model
from lasthop._diagnosis.verdicts.trail import Trail, Turn
from lasthop._diagnosis.verdicts.verdict import Finding
from lasthop._facts import facts as f
from lasthop._facts.causes import describe
from lasthop._facts.vocabulary import FindingCode as Code

AMPLIFIED_AT = 6


def _retry_chains(trail: Trail) -> list[list[Turn]]:
    """Each question with all the turns that asked it."""
    chains: dict[int, list[Turn]] = {}
    for turn in trail.turns:
        first = turn.requests[0].sent
        earlier = trail.turn_of.get(first.repeats) if first and first.repeats is not None else None
        chains[turn.number] = chains.get(earlier.number, []) if earlier else []
        chains[turn.number].append(turn)
    return [chain for number, chain in chains.items() if chain[0].number == number]


def amplification(subject: Subject) -> Iterator[Finding]:
    for chain in _retry_chains(subject.trail):
        sent = [request.sent for turn in chain for request in turn.requests if request.sent]
        if len(sent) >= AMPLIFIED_AT or sum(len(turn.requests) > 1 for turn in chain) > 1:
            layers = f", in {len(chain)} rounds of an outer retry" if len(chain) > 1 else ""
            yield subject.finding(Code.RETRY_AMPLIFICATION, sent, f"One model call was sent {len(sent)} times{layers}.")


def model_changed(subject: Subject) -> Iterator[Finding]:
    changes: dict[str, list[f.Fact]] = defaultdict(list)
    first_served: dict[str, str] = {}
    for chain in _retry_chains(subject.trail):
        wanted = chain[0].requests[0].sent
        sent, ended = chain[-1].last.sent, chain[-1].last.ended
        if not (sent and sent.model and ended and chain[-1].last.was_accepted):
            continue
        if wanted and wanted.model and not is_same_model(wanted.model, sent.model):
            changes[f"{sent.model} took over after {wanted.model} had failed."].append(sent)
        if served := ended.served_model:
            expected = (
                sent.model if names_a_model(sent.model, sent.host) else first_served.setdefault(sent.model, served)
            )
            if not is_same_model(expected, served):
                changes[f"{served} answered a call in place of {expected}."].append(ended)
    for detail, facts in changes.items():
        yield subject.finding(Code.MODEL_CHANGED, facts, detail)


def child_failed(subject: Subject) -> Iterator[Finding]:
    for child, failure in subject.failed_children.items():
        agent, label = subject.task.runs[child].header.agent, describe(failure.cause if failure else None).label
        evidence = [f.fact_id(child, fact.seq) for fact in subject.trails[child].facts[-1:]] or [child]
        yield Finding(Code.CHILD_FAILED.value, evidence, f"Child {agent} did not finish: {label}.")
