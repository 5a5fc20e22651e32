"""The JSON documents that `--json` prints. Their keys are a public contract."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from evals.comparison.reliability import pass_at_k, pass_hat_k
from evals.core.diagnosis import NO_CALL, Diagnosis, Located
from evals.core.events import ModelCall, total
from evals.core.results import RunSummary, TrialRecord
from evals.core.trace import Trace
from evals.diagnosis.diff import TraceDiff
from evals.interop.own import ending_of, event_entry
from evals.models.protocols import request_body
from evals.models.wire.stored import request_of
from evals.review.corrected import corrected_rate
from evals.scoring.judge_names import near_miss_judge
from evals.store.reader import Reader
from evals.store.results import earlier_cost
from evals.util.jsontext import JsonObject

if TYPE_CHECKING:  # these import scipy, which a single run does without
    from evals.comparison.differences import Difference
    from evals.comparison.faults import FaultEffect
    from evals.comparison.pairs import Comparison, Pair, Shift
    from evals.comparison.ranking import Place, Ranking
    from evals.comparison.trend import Trend
    from evals.diagnosis.bisection import Bisection
    from evals.engine.session import LoadedSpec
    from evals.gating.gate import GateOutcome

_SPEND = ("input_tokens", "output_tokens", "cost_usd")


def attributes(record: object, *names: str) -> JsonObject:
    return {name: getattr(record, name) for name in names}


def runs_document(summaries: Sequence[RunSummary]) -> JsonObject:
    return {"runs": [run_entry(summary) for summary in summaries]}


def run_entry(summary: RunSummary) -> JsonObject:
    run, totals = summary.run, summary.totals
    corrected = corrected_rate(summary)
    return {
        **attributes(run, "id", "name", "batch_id", "model", "dataset"),
        **attributes(run, "started_at", "kind", "status", "note", "parent"),
        **{key: value for key, value in asdict(totals).items() if key != "tallies"},
        "pass_rate": totals.pass_rate,
        "corrected": corrected and {**asdict(corrected), "interval": list(corrected.interval)},
        "pass_hat_k": {str(k): chance for k, chance in pass_hat_k(totals.tallies).items()},
        "pass_at_k": {str(k): chance for k, chance in pass_at_k(totals.tallies).items()},
        "metrics": dict(summary.metrics),
        "fault": run.fault and run.fault["kind"],
        "roles": [attributes(role, "name", "calls", *_SPEND) for role in summary.roles],
    }


def plan_document(
    loaded: Sequence["LoadedSpec"], baseline: Path, warnings: Sequence[str], reader: Reader | None
) -> JsonObject:
    """Describe a dry run. A run's cost is estimated from an earlier one, if there is any."""
    runs = []
    for one in loaded:
        spec, agent = one.spec, one.spec.fingerprint.agent
        trials = len(spec.dataset) * spec.repeats
        mean = earlier_cost(reader, spec.name, agent["model"]) if reader else None
        runs.append(
            {
                "name": spec.name,
                "dataset": spec.dataset.name,
                "tasks": len(spec.dataset),
                "task_ids": [task.id for task in spec.dataset],
                "trials": trials,
                "agent": agent,
                "scorers": list(one.profile.scorer_names),
                "near_miss_judge": near_miss_judge(spec.fingerprint.scorers),
                "estimated_cost_usd": None if mean is None else mean * trials,
            }
        )
    return {
        "runs": runs,
        "concurrency": loaded[0].spec.concurrency,
        "baseline": str(baseline) if baseline.exists() else None,
        "warnings": list(warnings),
    }


def comparison_document(comparison: "Comparison") -> JsonObject:
    runs = [
        {
            **run_entry(figure.results.summary),
            "interval": figure.interval,
            "cost_per_solved_usd": figure.cost_per_solved,
            **attributes(figure.results, "p50_ms", "p95_ms"),
        }
        for figure in comparison.runs
    ]
    places, effects = [], []
    for dataset in comparison.datasets:
        ranking = dataset.ranking
        if ranking is None:
            continue
        places += [_place(place, ranking, dataset.name) for place in ranking.places]
        for effect in ranking.effects:
            setting = attributes(effect, "factor", "level", "against")
            effects.append({"dataset": dataset.name, **setting, **_difference(effect.difference)})
    return {
        "runs": runs,
        "comparisons": [_pair(pair) for pair in comparison.pairs],
        "ranking": places,
        "effects": effects,
        "faults": [_fault(effect) for dataset in comparison.datasets for effect in dataset.faults],
        "set_aside": [
            {"id": run.summary.run.id, "name": run.name, "cause": run.why_unscored}
            for run in comparison.set_aside
        ],
    }


def _fault(effect: "FaultEffect") -> JsonObject:
    return {
        "id": effect.run.summary.run.id,
        "clean": effect.clean and effect.clean.summary.run.id,
        **attributes(effect, "kind", "struck", "not_struck", "passed", "withstood"),
        "findings": dict(effect.responses),
        **_difference(effect.difference),
    }


def _pair(pair: "Pair") -> JsonObject:
    return {
        "baseline": pair.baseline.summary.run.id,
        "candidate": pair.candidate.summary.run.id,
        **_difference(pair.rate),
        "metrics": {name: _difference(found) for name, found in pair.metrics.items()},
        **attributes(pair, "worse", "better", "edited", "unpaired", "scorers_differ"),
        "tags": {shift.name: {"tasks": shift.tasks, **_shift(shift)} for shift in pair.by_tag},
        "mistakes": {shift.name: _shift(shift) for shift in pair.mistakes},
    }


def _place(place: "Place", ranking: "Ranking", dataset: str) -> JsonObject:
    run = place.results.summary.run
    return {
        **attributes(run, "id", "name"),
        "dataset": dataset,
        "pass_rate": place.results.summary.totals.pass_rate,
        "interval": place.interval,
        "dropped": run.dropped,
        "behind": place.behind,
        "cheapest": place is ranking.cheapest,
        "recommended": place is ranking.recommended,
        "cost_per_1000_usd": place.cost_per_1000,
    }


def _difference(found: "Difference | None") -> JsonObject:
    if found is None:
        return {"tasks": 0, "difference": None, "interval": None, "p_value": None}
    evidence = attributes(found, "interval", "p_value")
    return {"tasks": found.tasks, "difference": found.size, **evidence}


_KINDS_OF_CHANGE = ("settings", "prompt_diff", "code", "scorers", "added", "removed", "edited")


def gate_document(outcome: "GateOutcome") -> JsonObject:
    runs = [
        {
            "name": run.name,
            "id": run.run_id,
            **attributes(run.decision, "verdict", "reasons", "p_value", "trials"),
            **attributes(run.decision, "broken", "allowed", "flaky", "fixed", "drifted", "cleared"),
            "baseline_pass_rate": run.decision.rate_before,
            "pass_rate": run.decision.rate_now,
            "causes": run.causes,
            "changes": attributes(run.changes, *_KINDS_OF_CHANGE),
            "prompt_changes": [asdict(change) for change in run.prompt_changes],
            "mistakes": {shift.name: _shift(shift) for shift in run.mistakes},
            "warnings": run.warnings,
        }
        for run in outcome.runs
    ]
    return {"verdict": outcome.decision.verdict, "runs": runs, "warnings": outcome.warnings}


def diagnosis_document(diagnosis: Diagnosis, findings: Sequence[Located]) -> JsonObject:
    return {
        "findings": [
            {"task_id": f.task_id, "repeat": f.repeat, **asdict(f.finding)} for f in findings
        ],
        "causes": {kind.name: kind.causes for kind in diagnosis.kinds if kind.causes},
        "unexplained": [{"task_id": id, "repeat": repeat} for id, repeat in diagnosis.unexplained],
        "choices": [
            {"expected": expected, "chosen": None if chosen == NO_CALL else chosen, "count": number}
            for (expected, chosen), number in diagnosis.choices.items()
        ],
        "tools": [asdict(tool) for tool in diagnosis.tools],
    }


def diff_document(diff: TraceDiff) -> JsonObject:
    rows = [
        {"a": row.a and row.a.number, "b": row.b and row.b.number, "differences": row.differences}
        for row in diff.rows
    ]
    return {
        "a": asdict(diff.a.trial),
        "b": asdict(diff.b.trial),
        "first_divergence": next((row for row in rows if row["differences"]), None),
        "steps": rows,
    }


def _shift(shift: "Shift") -> JsonObject:
    return {"baseline": shift.before, "candidate": shift.after}


def trial_document(record: TrialRecord) -> JsonObject:
    return {
        **ending_of(record),
        "events": [event_entry(event) for event in record.trace.events],
        "findings": [asdict(finding) for finding in record.findings],
    }


def request_document(trace: Trace, call: ModelCall) -> JsonObject:
    """Return a call's request, in OpenAI's chat format or as a user's own agent wrote it."""
    return {"model": call.model, **request_body(request_of(trace, call))}


def trend_document(trend: "Trend") -> JsonObject:
    points = [
        {
            **attributes(point.run, "id", "git_commit", "started_at"),
            "pass_rate": point.totals.pass_rate,
            "interval": point.interval and list(point.interval),
            **attributes(point.totals, "cost_usd", "trials", "errors", "unscored"),
            "changes": list(point.changes),
        }
        for point in trend.points
    ]
    return {"name": trend.name, "points": points, "left_out": dict(trend.left_out)}


def bisect_document(found: Sequence["Bisection"]) -> JsonObject:
    causes = [
        {
            **attributes(one, "task_id", "repeat", "step"),
            "before": one.redone and one.redone.rate,
            "after": one.kept and one.kept.rate,
            "trials": one.trials,
            "tool": one.failing and one.failing.tool,
            "note": None if one.step else why_no_step(one),
        }
        for one in found
    ]
    return {"causes": causes, "cost_usd": total(one.cost_usd for one in found)}


def why_no_step(found: "Bisection") -> str:
    if found.past_difference:
        return f"forks cannot show the cause, as {found.past_difference}"
    if found.problem:
        return f"the search was cut short: {found.problem.rstrip('.')}"
    if not found.passing:
        return "no fork passed, even from the start. Try a stronger model with -m"
    guess = found.search.likeliest
    if guess.step is None:
        return "forks pass too rarely to tell. Try a stronger model with -m"
    return f"no one step stands out; step {guess.step} is the likeliest ({guess.chance:.0%} chance)"
