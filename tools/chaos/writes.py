"""Reads from the notes which writes were asked for, which were applied, and which had a reason to be halted."""

import math
from collections import defaultdict

from tools.chaos.evidence import AppliedBill, SeenWrite
from tools.chaos.notebook import Note, Notebook, Work

_AFTERMATH_S = 0.3
"""A fault may still act after it has ended, as on a connection that it broke."""


def applied_bills(notebook: Notebook) -> list[AppliedBill]:
    tasks = {run_id: work.details.get("task") for run_id, work in notebook.work.items()}
    tasks |= {each["id"]: each["task"] for each in notebook.notes("opened remotely")}
    return [
        AppliedBill(each["vendor"], each["run"], tasks.get(each["run"]), each["at"])
        for each in notebook.notes("billed")
    ]


def seen_writes(notebook: Notebook) -> list[SeenWrite]:
    answers = {each["id"]: each for each in notebook.notes("answered")}
    by_task: dict[str, list[Work]] = defaultdict(list)
    for work in notebook.work.values():
        if work.kind == "write":
            by_task[_task_of(notebook, work)].append(work)
    faults, resets = notebook.notes("fault"), notebook.notes("reset")
    failed_at = {each["vendor"]: each["at"] for each in reversed(notebook.notes("service failed"))}

    def may_be_in_doubt(write: Work, at: float) -> bool:
        if write.began > at or answers.get(write.details["id"], {}).get("halt") in (
            "effect_in_doubt",
            "effect_in_flight",
        ):
            return False
        has_failed = failed_at.get(write.details["vendor"], math.inf) < at
        return write.ended > at or has_failed or _met_one_of(faults, write, at)

    def was_applied_unknown_to(later: Work, write: Work) -> bool:
        is_earlier = write.details["run"] == later.details["run"] and write.ended < later.began
        return (
            is_earlier and write.details["vendor"] in billed and not answers.get(write.details["id"], {}).get("vendor")
        )

    billed, seen = {each["vendor"] for each in notebook.notes("billed")}, []
    for writes in by_task.values():
        for write in writes:
            answer, run = answers.get(write.details["id"], {}), notebook.work.get(write.details["run"])
            others = (other for other in writes if other is not write)
            seen.append(
                SeenWrite(
                    *(write.details["vendor"], write.details["run"], answer.get("vendor"), answer.get("halt")),
                    follows_a_doubt=bool(answer.get("halt"))
                    and any(may_be_in_doubt(each, answer["at"]) for each in others),
                    ignores_a_write=any(was_applied_unknown_to(write, each) for each in writes),
                    is_superseded=run is not None and any(_has_ended(run, reset, write.began) for reset in resets),
                )
            )
    return seen


def _task_of(notebook: Notebook, write: Work) -> str:
    """For a message that is typed again, all of its tasks."""
    vendor, run = write.details["vendor"], notebook.work.get(write.details["run"])
    return vendor.rpartition("-")[0] if vendor.startswith("task-") else run.details["task"]


def _met_one_of(faults: list[Note], write: Work, until: float) -> bool:
    """While it ran, or while its result was on its way to the store."""
    return any(
        fault["began"] < min(until, write.ended + _AFTERMATH_S) and write.began < fault["at"] + _AFTERMATH_S
        for fault in faults
        if fault["process"] in (None, write.process) or fault["process"].startswith("gateway")
    )


def _has_ended(run: Work, reset: Note, at: float) -> bool:
    return reset["session"] == run.details["session"] and run.began < reset["asked_at"] and reset["at"] < at
