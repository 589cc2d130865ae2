"""What the overview and the cost report need of a task. These types are a stored format."""

from msgspec import Struct

from lasthop._facts.spending import Judgement, Spend


class RunSummary(Struct, array_like=True):
    id: str
    agent: str
    parent_id: str | None
    started_at: float
    state: str
    blocker: str | None
    cause: str | None
    is_attempt: bool
    """It is neither a child nor a replay."""
    has_rejection: bool | None
    by_model: dict[str, Spend] = {}
    judgements: list[Judgement] = []


class TaskSummary(Struct, array_like=True):
    runs: list[RunSummary] = []
    repairs: list[str] = []
    """The repair outcome of each block that was ever rejected."""


Change = tuple[TaskSummary, int]
"""A task, with 1 if it is added to a rollup and -1 if it is taken out."""
