"""What runs cost, and how they were judged."""

from collections.abc import Iterable

from msgspec import Struct

from lasthop._facts.stored_names import store_under

UNKNOWN_MODEL = "unknown"


class Spend(Struct, omit_defaults=True):
    """Sums of what is known, with counts of the model requests that are missing from them."""

    requests: int = 0
    uncounted: int = 0
    unpriced: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    has_failed: bool = False
    """Of one model in one run: its last request there failed. Sums leave this out."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @classmethod
    def total(cls, parts: "Iterable[Spend]") -> "Spend":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    def add(self, other: "Spend") -> None:
        self.requests += other.requests
        self.uncounted += other.uncounted
        self.unpriced += other.unpriced
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cost_usd += other.cost_usd


class Judgement(Struct, frozen=True):
    """One evaluator's word on one run."""

    evaluator: str | None
    status: str
    """`judged`, `evaluator_failed`, or `skipped` by a process that could not keep up."""
    ok: bool | None = None
    score: float | None = None

    def __str__(self) -> str:
        words = (
            {True: "ok", False: "not ok", None: None}[self.ok],
            None if self.score is None else f"score {self.score:g}",
        )
        return ", ".join(filter(None, words)) or ("undecided" if self.status == "judged" else self.status)


store_under("lasthop._facts.spending", Judgement)
