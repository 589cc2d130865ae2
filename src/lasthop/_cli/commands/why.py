"""`lasthop why`"""

import textwrap
import time
from typing import Annotated

import typer

from lasthop._cli.lookup import find_run
from lasthop._cli.options import AsJson, RunName, Url
from lasthop._cli.output import STATE_STYLES, has_unicode, print_json, say
from lasthop._diagnosis.reports import block_wording, wording
from lasthop._diagnosis.reports.advice import next_steps
from lasthop._diagnosis.reports.chain import chain_of, questions_of
from lasthop._diagnosis.verdicts.phrases import counted, money
from lasthop._diagnosis.verdicts.reducer import Diagnosis
from lasthop._diagnosis.verdicts.verdict import Verdict
from lasthop._facts.vocabulary import Confidence, Outcome, Owner

_MAX_BLOCKS = 20
_ANSWER_STYLES = {"yes": "green", "no": "red", "unknown": "yellow"}


def why(
    run: RunName = None,
    questions: Annotated[bool, typer.Option("--questions", help="Answer ten questions, hop by hop.")] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Say where a run stopped, what it had done, and what to do next."""
    diagnosis = find_run(url, run)
    if as_json:
        answers = {"questions": [answer._asdict() for answer in questions_of(diagnosis)]} if questions else {}
        print_json(diagnosis.verdict.to_dict() | answers)
    elif questions:
        _print_headline(diagnosis)
        _print_questions(diagnosis)
    else:
        print_diagnosis(diagnosis)


def print_diagnosis(diagnosis: Diagnosis) -> None:
    _print_headline(diagnosis)
    if explanation := wording.explanation(diagnosis):
        say(explanation)
    if error := wording.error_line(diagnosis):
        say(("> " + error, "dim"))
    say()
    _print_chain(diagnosis)
    say()
    _print_blocks(diagnosis.verdict)
    advice = [
        *((f"{heading}: ", names) for heading, names in wording.actions(diagnosis)),
        *((f"Finding {finding.code}: ", finding.detail + where) for finding, where in wording.findings(diagnosis)),
        *(("", caveat) for caveat in wording.caveats(diagnosis)),
    ]
    for index, step in enumerate(next_steps(diagnosis, time.time())):
        advice.append(("Next: " if index == 0 else " " * 6, step))
    for heading, text in advice:
        say((heading, "bold"), text)
    if advice:
        say()
    say((_footer(diagnosis), "dim"))


def _print_headline(diagnosis: Diagnosis) -> None:
    say((wording.headline(diagnosis), f"bold {STATE_STYLES.get(diagnosis.verdict.state, '')}"))


def _marks() -> dict[str, tuple[str, str]]:
    tick, cross = ("✓", "✗") if has_unicode() else ("ok", "FAILED")
    return {Outcome.OK: (tick, "green"), Outcome.FAILED: (cross, "bold red")}


def _print_blocks(verdict: Verdict) -> None:
    solid, unproven = (" ── ", " ┄┄ ") if has_unicode() else (" -- ", " .. ")
    for block in verdict.blocks[:_MAX_BLOCKS]:
        title = block_wording.title_of(block)
        say((f"Block {block.id}", "bold"), f": {title}" if title else "")
        for number, revision in list(enumerate(block.revisions, 1))[-_MAX_BLOCKS:]:
            parts: list[tuple[str, str]] = []
            for hop in block_wording.hops_of(revision):
                mark, style = _marks().get(hop.status, ("?", "dim"))
                parts += [(unproven if hop.status == Outcome.UNKNOWN else solid, style), (f"{mark} {hop.name}", style)]
            say(f"  {number}. ", *parts[1:])
    if verdict.blocks:
        more = f" (of {len(verdict.blocks)} blocks; --json has them all)" if len(verdict.blocks) > _MAX_BLOCKS else ""
        say(("Delivery: ", "bold"), verdict.delivery, more)
        say()


def _print_chain(diagnosis: Diagnosis) -> None:
    marks = _marks()
    unseen = []
    for link in chain_of(diagnosis):
        if link.status == Outcome.UNKNOWN and not link.evidence:
            unseen.append(link.stage)
        else:
            mark, style = marks.get(link.status, ("unknown", "yellow"))
            say((f"{mark:>9} {link.stage:<23}", style), link.evidence)
    for index, line in enumerate(textwrap.wrap(", ".join(unseen), 72)):
        say((f"{'' if index else 'unknown':>9} {line}", "dim"))


def _print_questions(diagnosis: Diagnosis) -> None:
    say()
    for number, answer in enumerate(questions_of(diagnosis), 1):
        evidence = f" ({answer.evidence})" if answer.evidence else ""
        say(f"{number:>2}. {answer.question:<33}", (answer.answer, _ANSWER_STYLES.get(answer.answer, "")), evidence)


def _footer(diagnosis: Diagnosis) -> str:
    verdict, usage = diagnosis.verdict, diagnosis.verdict.usage
    parts = [f"run {verdict.run_id}"]
    if verdict.attempt and verdict.attempt > 1:
        parts.append(f"attempt {verdict.attempt}")
    if verdict.turns:
        parts.append(counted(len(verdict.turns), "turn"))
    if usage.input_tokens is not None and usage.output_tokens is not None:
        parts.append(counted(usage.input_tokens + usage.output_tokens, "token"))
    if usage.cost_usd is not None:
        parts.append(money(usage.cost_usd))
    if verdict.timeout_owner not in (None, Owner.UNKNOWN):
        parts.append(f"timeout owner: {verdict.timeout_owner}")
    if verdict.classification_confidence != Confidence.CONFIRMED:
        parts.append(f"confidence: {verdict.classification_confidence}")
    return ", ".join(parts)
