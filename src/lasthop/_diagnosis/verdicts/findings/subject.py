"""What a finder is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from lasthop._diagnosis.verdicts.phrases import listed
from lasthop._diagnosis.verdicts.trail import Trail
from lasthop._diagnosis.verdicts.verdict import Finding
from lasthop._facts import facts as f
from lasthop._facts.records import TaskRecord
from lasthop._facts.vocabulary import FindingCode

MAX_EVIDENCE = 50


class Subject(NamedTuple):
    """One run, with what its findings may draw on."""

    run_id: str
    task: TaskRecord
    trails: Mapping[str, Trail]
    watched: set[str]
    failed_children: Mapping[str, f.Failure | None]
    is_finished: bool

    @property
    def trail(self) -> Trail:
        return self.trails[self.run_id]

    def finding(self, code: FindingCode, facts: Iterable[f.Fact], detail: str) -> Finding:
        ids = list(dict.fromkeys(f.fact_id(self.run_id, fact.seq) for fact in facts))
        return Finding(code.value, ids[:MAX_EVIDENCE], detail)

    def sent(self, has_it: Callable[[f.RequestSent], object]) -> list[f.RequestSent]:
        return [sent for sent in self.trail.sent if has_it(sent)]

    def turns_of(self, sent: Sequence[f.RequestSent]) -> str:
        numbers = list(dict.fromkeys(str(self.trail.turn_of[each.seq].number) for each in sent))
        return f"turn{'s' if len(numbers) > 1 else ''} {listed(numbers)}"
