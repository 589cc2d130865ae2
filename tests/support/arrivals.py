"""Seeded runs over several days, whose batches and spans reach a store late, twice and in any order."""

import json
import random
import time

from lasthop._facts import facts as f
from lasthop._facts.moments import DAY_S
from lasthop._facts.records import Batch, Evaluated, RunFacts, RunHeader
from lasthop._facts.spending import Judgement
from tests.support import traces

AGENTS = ("billing", "support", "search")
_FAILURES = (
    f.Failure.of("provider_dispatch", "rate_limited"),
    f.Failure.of("orchestration", "cancelled"),
    f.Failure.of("unknown", "process_lost"),
)


class Arrivals:
    def __init__(self, seed, store):
        self.chance, self.store = random.Random(seed), store
        self.headers, self.held, self.sent = [], [], []

    def step(self):
        moves = (self.new_run, self.new_trace, self.judge, self.deliver, self.repeat, self.beat)
        self.chance.choices(moves, (5, 1, 3, 14, 2, 1))[0]()

    def deliver(self):
        if self.held:
            self.sent.append(self.held.pop(self.chance.randrange(len(self.held))))
            self.sent[-1]()

    def repeat(self):
        if self.sent:
            self.chance.choice(self.sent)()

    def beat(self):
        self.store.journal.beat([header.id for header in self.chance.sample(self.headers, min(2, len(self.headers)))])

    def new_run(self):
        pick, run_id = self.chance.choice, f"{self.chance.getrandbits(96):024x}"
        at, agent, task = time.time() - self.chance.uniform(0, 4) * DAY_S, pick(AGENTS), pick((None, "a", "b", "c"))
        place = {"root_id": run_id, "task_key": f"{agent}:{task}" if task else run_id, "task": task}
        if self.headers and self.chance.random() < 0.25:
            parent = pick(self.headers)
            place = {
                "root_id": parent.root_id,
                "task_key": parent.task_key,
                "task": parent.task,
                "parent_id": parent.id,
            }
            at = parent.started_at + pick((1, DAY_S))
        elif task is None and self.chance.random() < 0.2:
            place["replay_of"] = "0" * 24
        tags = {"tier": pick(("free", "paid")), "region": pick(("eu", "us"))}
        common = {"mode": "guard", "lost_after": 1800, "session": pick((None, "chat")), "tags": tags}
        header = RunHeader(id=run_id, correlation_id=run_id, agent=agent, started_at=at, **common, **place)
        self.headers.append(header)
        facts = self._facts(at)
        cut = self.chance.randint(0, len(facts))
        for part in (facts[:cut], facts[cut:]):
            # A batch is as old as its run's last sign of life: fresh, silent by its own limit, or by any.
            self._hold(time.time() - pick((0, 3600, 2 * DAY_S, 2 * DAY_S)), runs=[RunFacts(header, part)])

    def _facts(self, at):
        pick, facts = self.chance.choice, [f.Attached(0, at, 1)]
        for _ in range(pick((0, 1, 1, 2))):
            seq, cost = len(facts), pick((None, 0.0, self.chance.randrange(10**6) / 10**7))
            usage = pick((None, f.Usage(self.chance.randrange(5000), 20, cost_usd=cost), f.Usage(7, 1, cost_usd=cost)))
            facts += [
                f.RequestSent(seq, at, seq, "chat", "host"),
                f.ResponseBegan(seq + 1, at, seq, 200),
                f.RequestEnded(seq + 2, at, seq, "ok", served_model=pick(("small", "large", None)), usage=usage),
            ]
        if self.chance.random() < 0.15:
            revision = f"{self.chance.getrandbits(64):x}"
            facts.append(f.RevisionStep(len(facts), at, pick("AB"), revision, "rejected", reason="too_long"))
        seq = len(facts)
        ends = [[f.RunEnded(seq, at + 1)], [f.RunEnded(seq, at + 1, pick(_FAILURES))], [f.Paused(seq, at)], []]
        return facts + self.chance.choices(ends, (4, 3, 1, 3))[0]

    def judge(self):
        if self.headers:
            pick = self.chance.choice
            word = pick((("judged", pick((True, False, None)), pick((None, 0.1, -3.0, 0.7))), ("skipped",)))
            judgement = Judgement(pick((None, "thumbs")), *word)
            self._hold(time.time(), evaluated=[Evaluated(pick(self.headers).id, judgement, self.chance.random())])

    def new_trace(self):
        """Its root names another agent and an earlier day than its other spans do."""
        trace = traces.billing_trace(self.chance.choice((None, traces.RATE_LIMIT)))
        shift = int(time.time() - self.chance.uniform(0, 3) * DAY_S) * 10**9 - traces.BEGAN_NS
        for span in trace.spans:
            for time_field in ("startTimeUnixNano", "endTimeUnixNano"):
                is_earlier = span is trace.spans[0] and time_field.startswith("start")
                span[time_field] = str(int(span[time_field]) + shift - is_earlier * DAY_S * 10**9)
            self.held.append(lambda span=span: traces.import_text(json.dumps(traces.request_of([span]))))

    def _hold(self, at, **contents):
        batch = Batch(f"{self.chance.getrandbits(64):x}", at, **contents)
        self.held.append(lambda: self.store.journal.append(batch))
