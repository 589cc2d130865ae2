"""The cost report as a plain scan of every run, with none of the rollups' code."""

import math
import statistics
from collections import Counter, defaultdict

from lasthop._diagnosis.verdicts.spending import spend_by_model
from lasthop._facts.moments import iso_time
from lasthop._facts.spending import Spend


def cost_figures(report):
    """What `scanned_cost_figures` must equal."""
    groups = {"total": [report.total], "agent": report.by_agent, "day": report.by_day, "model": report.by_model}
    figures = {
        (group, row.name): (
            *(row.tasks, row.completed, row.attempts, row.requests, row.input_tokens or 0, row.output_tokens or 0),
            *(round(row.cost_usd or 0, 9), row.unknown_tokens_share, row.unknown_cost_share),
        )
        for group, rows in groups.items()
        for row in rows
        if row.tasks or group != "total"
    }
    for day, by_model in report.daily_cost_by_model.items():
        figures |= {("daily", day, model): round(cost, 9) for model, cost in by_model.items()}
    for row in report.outcomes:
        rate, score = row.ok_rate, row.score
        spread = score and score.high is not None and round((score.high - score.value) / _t(score.n), 9)
        figures["outcome", row.evaluator, row.model] = (
            *(rate and (rate.value, rate.n), score and (round(score.value, 9), score.n, spread)),
            *(row.undecided, row.evaluator_failed, row.skipped),
        )
    repairs = {name: getattr(report.repairs, name, 0) for name in ("repaired", "not_repaired", "unknown")}
    return figures | {"without requests": report.tasks_without_requests, "repairs": +Counter(repairs)}


def _t(n):
    return (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23)[n - 2] if n < 12 else 1.96 + 2.6 / (n - 1)


def scanned_cost_figures(diagnoses, since, agent):
    """`diagnoses` are those of all runs."""
    tasks, groups, daily, judged = defaultdict(list), defaultdict(list), defaultdict(list), defaultdict(list)
    without_requests, repairs = 0, Counter()
    for each in diagnoses:
        tasks[each.run.header.task_key].append(each)
    for task in tasks.values():
        roots = [each for each in task if each.run.header.parent_id is None and not each.run.header.replay_of]
        if not roots or agent not in (None, roots[0].verdict.agent):
            continue
        spent = {each.verdict.run_id: spend_by_model(each.trail) for each in task}
        recent = [each for each in task if each.run.header.started_at >= since]
        if any(getattr(fact, "reason", None) for each in recent for fact in each.trail.block_facts):
            repairs.update(block.repair_outcome for block in roots[0].verdict.blocks if block.repair_outcome)
        if (latest := max(root.run.header.started_at for root in roots)) < since:
            continue
        for each in recent:
            children = [child.verdict.run_id for child in task if child.run.header.parent_id == each.verdict.run_id]
            models = set(spent[each.verdict.run_id]) or {model for child in children for model in spent[child]}
            for judgement in each.run.judgements:
                judged[judgement.evaluator, " + ".join(sorted(models - {"unknown"})) or "unknown"].append(judgement)
        spends = [part for by_model in spent.values() for part in by_model.items()]
        if not any(spend.requests for _, spend in spends):
            without_requests += 1
            continue
        day = iso_time(latest)[:10]
        for group in (("total", "total"), ("agent", roots[0].verdict.agent), ("day", day)):
            groups[group].append((len(roots), any(map(_is_good, roots)), Spend.total(spend for _, spend in spends)))
        for model in {model for model, _ in spends}:
            its = Spend.total(spend for name, spend in spends if name == model)
            asked_in = {
                each.run.header.root_id for each in task if spent[each.verdict.run_id].get(model, Spend()).requests
            }
            is_credited = any(model in _completers(root, task, spent) for root in roots)
            groups["model", model].append((sum(root.verdict.run_id in asked_in for root in roots), is_credited, its))
            daily["daily", day, model].append(its.cost_usd)
    return {
        **{group: _cost_row(members) for group, members in groups.items()},
        **{key: round(sum(costs), 9) for key, costs in daily.items() if any(costs)},
        **{("outcome", *key): _outcome_row(judgements) for key, judgements in judged.items()},
        "without requests": without_requests,
        "repairs": repairs,
    }


def _is_good(diagnosis):
    return diagnosis.verdict.state == "finished" and False not in [each.ok for each in diagnosis.verdict.outcomes]


def _completers(root, task, spent):
    def parts(run):
        children = [each for each in task if each.run.header.parent_id == run.verdict.run_id]
        return [*spent[run.verdict.run_id].items(), *(part for each in children for part in parts(each))] * _is_good(
            run
        )

    live = [(model, spend) for model, spend in parts(root) if spend.requests]
    return {model for model, spend in live or parts(root) if not spend.has_failed}


def _cost_row(members):
    attempts, completed, spends = zip(*members, strict=True)
    spend = Spend.total(spends)
    return (
        *(len(members), sum(completed), sum(attempts)),
        *(spend.requests, spend.input_tokens, spend.output_tokens, round(spend.cost_usd, 9)),
        *(spend.uncounted / max(1, spend.requests), spend.unpriced / max(1, spend.requests)),
    )


def _outcome_row(judgements):
    verdicts = [each.ok for each in judgements if each.ok is not None]
    scores = [each.score for each in judgements if each.score is not None]
    statuses = [each.status for each in judgements if each.ok is None and each.score is None]
    spread = len(scores) > 1 and round(statistics.stdev(scores) / math.sqrt(len(scores)), 9)
    return (
        (sum(verdicts) / len(verdicts), len(verdicts)) if verdicts else None,
        (round(statistics.fmean(scores), 9), len(scores), spread) if scores else None,
        *map(statuses.count, ("judged", "evaluator_failed", "skipped")),
    )
