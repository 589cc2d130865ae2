"""Compares a request's history with the conversation as an earlier run, or a committed answer, left it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from lasthop._diagnosis.verdicts.findings.subject import Subject
from lasthop._diagnosis.verdicts.phrases import counted
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._diagnosis.verdicts.verdict import Finding
from lasthop._facts import facts as f
from lasthop._facts.vocabulary import BlockStep, FindingCode as Code

_MOST_COMPARED = 4
_USER, _ANSWER, _CALL = "uac"


class _Sequel(NamedTuple):
    """How a request goes on from a conversation."""

    gaps: list[tuple[int, int]]
    """The stretches of the earlier marks that it lacks, with nothing in their place."""
    first: int
    """Its own place of the first mark that it shares with the earlier run's part."""
    last: int
    """The earlier place of the last mark that it shares."""


def lost_between_runs(subject: Subject) -> Iterator[Finding]:
    previous = subject.task.runs[subject.run_id].previous
    if previous is None:
        return
    ends = [fact for fact in previous.facts if isinstance(fact, f.RequestEnded) and fact.outline]
    ends = sorted(ends, key=lambda fact: fact.at, reverse=True)[:_MOST_COMPARED]
    supplied = _supplied_in(previous.facts)
    losses: list[tuple[f.RequestSent, f.RequestEnded, list[str]]] = []
    for sent in subject.sent(attrgetter("outline"))[:_MOST_COMPARED]:
        compared = ((ended, _lost(ended.outline, sent.outline, supplied)) for ended in ends if ended.at <= sent.at)
        ended, lost = next(((ended, lost) for ended, lost in compared if lost is not None), (None, None))
        if ended and lost is not None:
            losses.append((sent, ended, lost))
    # A request on the side, such as a classifier's, may be shown less than the conversation has.
    if losses and all(lost for _, _, lost in losses):
        sent, ended, lost = losses[0]
        kinds = Counter(mark[0] for mark in lost)
        counts = [
            counted(kinds[kind], noun) for kind, noun in ((_CALL, "tool call"), (_ANSWER, "answer")) if kinds[kind]
        ]
        detail = (
            f"The history lacks {' and '.join(counts)} that the session's previous run ended with, "
            f"and has no note or summary in their place ({subject.turns_of([sent])})."
        )
        evidence = [f.fact_id(subject.run_id, sent.seq), f.fact_id(previous.header.id, ended.seq)]
        yield Finding(Code.CONTEXT_LOST.value, evidence, detail)


def _supplied_in(facts: Sequence[f.AnyFact]) -> tuple[str, ...]:
    """What the application put after a run's question for that run alone, such as a retrieval in the form of a call."""
    first = min((fact for fact in facts if isinstance(fact, f.RequestSent)), key=attrgetter("seq"), default=None)
    return first.outline.marks[first.outline.question + 1 :] if first and first.outline else ()


def _lost(before: f.Outline | None, now: f.Outline | None, supplied: tuple[str, ...]) -> list[str] | None:
    """The calls and answers that are gone. None if the request does not go on from that conversation."""
    if before is None or now is None:
        return None
    keeps_calls = _has_calls(before.marks[: before.question]) and _has_calls(before.marks[before.question :])
    if not (keeps_calls or _has_calls(now.marks[: now.question])):
        before = _text_only(before)
    if (sequel := _sequel(before, now)) is None:
        return None
    if _is_marked(before, now):
        return []
    lost: list[str] = []
    for start, end in sequel.gaps:
        gone = before.marks[start:end]
        # What came before may be out of sight, or summed up in the system prompt.
        is_before_the_start = start == 0 and (now.is_cut or now.system != before.system)
        is_edited = end == len(before.marks) and gone[0][0] == _USER
        # Drafts with their feedback, between the question and the answer that was kept.
        is_a_repair = (start, end) == (before.question + 1, len(before.marks) - 1) and gone[-1][0] == _USER
        if not (is_before_the_start or is_edited or is_a_repair):
            steps = (before.marks[at] for at in range(start, end) if _is_the_models(before, at))
            lost += [mark for mark in steps if mark not in supplied and (mark not in now.marks or start > 0)]
    return lost


def _is_the_models(outline: f.Outline, at: int) -> bool:
    """An earlier message in its name that answers nothing is the application's, such as a greeting or a document."""
    kind = outline.marks[at][0]
    if kind == _ANSWER and at < outline.question:
        return outline.marks[at - 1][0] != _ANSWER if at else outline.is_cut
    return kind != _USER


def _has_calls(marks: tuple[str, ...]) -> bool:
    return any(mark[0] == _CALL for mark in marks)


def _text_only(outline: f.Outline) -> f.Outline:
    """Many chats keep only what was said. Each answer then stands for the calls that led to it."""
    question = sum(mark[0] != _CALL for mark in outline.marks[: outline.question])
    return replace(outline, marks=tuple(mark for mark in outline.marks if mark[0] != _CALL), question=question)


def _is_marked(before: f.Outline, now: f.Outline) -> bool:
    return now.has_marker or (now.system_has_marker and now.system != before.system)


def _sequel(before: f.Outline, now: f.Outline) -> _Sequel | None:
    """None unless it shares something of the earlier run's own, and the user says more after that.

    Shared examples, an edited question and a question that is asked again are no sequels.
    """
    old, new = before.marks, now.marks
    for end in range(len(new) - 1, 0, -1):
        # Where messages repeat, an alignment may find gaps in a history that is whole.
        if (new[:end] == old[-end:] and (now.is_cut or end == len(old))) or (old and new[:end][-len(old) :] == old):
            return _Sequel([], max(0, end - len(old) + before.question), len(old) - 1)
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    shared = [step for step in steps if step[0] == "equal" and step[2] > before.question]
    if not shared or not any(mark[0] == _USER for mark in new[shared[-1][4] :]):
        return None
    gaps = [
        (start, end)
        for kind, start, end, new_start, _ in steps
        if kind == "delete" or (kind == "replace" and end == len(old) and all(m[0] == _USER for m in new[new_start:]))
    ]
    _, start, _, new_start, _ = shared[0]
    return _Sequel(gaps, new_start + max(0, before.question - start), shared[-1][2] - 1)


def missing_revisions(subject: Subject) -> Iterator[Finding]:
    requests = subject.sent(attrgetter("outline"))
    if not requests:
        return
    previous = subject.task.runs[subject.run_id].previous
    sources = [(previous.header.id, Trail(previous.facts))] if previous else []
    for run_id, trail in (*sources, (subject.run_id, subject.trail)):
        proposals = {fact.revision: fact for fact in trail.block_facts if isinstance(fact, f.RevisionProposed)}
        for commit, until in _commits(trail):
            proposal = proposals.get(commit.revision)
            if proposal is None or proposal.outline is None:
                continue
            drafts = {each.marks[0] for each in proposals.values() if each.block == commit.block and each.marks}
            later = [sent for sent in requests if commit.at <= sent.at < until][:_MOST_COMPARED]
            judged = [(sent, lacks) for sent in later if (lacks := _lacks(sent.outline, proposal, drafts)) is not None]
            if judged and all(lacks for _, lacks in judged):
                sent, whose = judged[0][0], "" if run_id == subject.run_id else " in the session's previous run"
                detail = (
                    f"Block {commit.block} was committed{whose}, and the conversation went on without that revision "
                    f"({subject.turns_of([sent])})."
                )
                evidence = [f.fact_id(subject.run_id, sent.seq), f.fact_id(run_id, commit.seq)]
                yield Finding(Code.REVISION_MISSING.value, evidence, detail)


def _commits(trail: Trail) -> Iterator[tuple[f.RevisionStep, float]]:
    """Each with the time until which it was its block's latest."""
    until: dict[str, float] = {}
    for fact in reversed(trail.block_facts):
        if isinstance(fact, f.RevisionStep) and fact.step in (BlockStep.COMMITTED, BlockStep.MISMATCHED):
            if fact.step == BlockStep.COMMITTED:
                yield fact, until.get(fact.block, math.inf)
            until[fact.block] = fact.at


def _lacks(now: f.Outline | None, proposal: f.RevisionProposed, drafts: set[str]) -> bool | None:
    """None if the request does not go on from the revision's conversation."""
    before = proposal.outline
    if before is None or now is None or (sequel := _sequel(before, now)) is None:
        return None
    is_a_branch = before.marks[sequel.last + 1 :][:1] and before.marks[sequel.last + 1][0] == _USER
    if is_a_branch and before.marks[sequel.last] not in drafts:
        return None
    since = now.marks[sequel.first :]
    is_held = not {mark[1:] for mark in proposal.marks}.isdisjoint(mark[1:] for mark in (*since, *now.line_ends))
    # A digest cannot show whether a text that was never seen holds the revision.
    may_be_held = now.system != before.system or any(
        mark[0] == _ANSWER and mark not in before.marks and mark not in drafts for mark in since
    )
    return not (is_held or may_be_held or now.has_marker)
