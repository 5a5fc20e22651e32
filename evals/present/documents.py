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
from evals.store.reader import Reader
from evals.store.results import earlier_cost
from evals.util.jsontext import JsonObject

if TYPE_CHECKING:  # these import scipy, which a single run does without
    from evals.comparison.differences import Difference
    from evals.comparison.pairs import Comparison, Shift
    from evals.comparison.ranking import Place, Ranking
    from evals.comparison.trend import Trend
    from evals.diagnosis.bisection import Bisection
    from evals.engine.session import LoadedSpec
    from evals.gating.gate import GateOutcome

_RUN_KEYS = (
    *("id", "name", "batch_id", "model", "dataset"),
    *("started_at", "kind", "status", "note", "parent"),
)
_DECISION_KEYS = (
    *("verdict", "reasons", "p_value", "trials"),
    *("broken", "allowed", "flaky", "fixed", "drifted", "cleared"),
)


def runs_document(summaries: Sequence[RunSummary]) -> JsonObject:
    return {"runs": [run_entry(summary) for summary in summaries]}


def run_entry(summary: RunSummary) -> JsonObject:
    run, totals = summary.run, summary.totals
    return {
        **{key: getattr(run, key) for key in _RUN_KEYS},
        **{key: value for key, value in asdict(totals).items() if key != "tallies"},
        "pass_rate": totals.pass_rate,
        "pass_hat_k": {str(k): chance for k, chance in pass_hat_k(totals.tallies).items()},
        "pass_at_k": {str(k): chance for k, chance in pass_at_k(totals.tallies).items()},
        "metrics": dict(summary.metrics),
    }


def plan_document(
    loaded: Sequence["LoadedSpec"], baseline: Path, warnings: Sequence[str], reader: Reader | None
) -> JsonObject:
    """A run's cost is estimated from an earlier one, if there is a database."""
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
            "p50_ms": figure.results.p50_ms,
            "p95_ms": figure.results.p95_ms,
        }
        for figure in comparison.runs
    ]
    plain = ("worse", "better", "edited", "unpaired")
    pairs = [
        {
            "baseline": pair.baseline.summary.run.id,
            "candidate": pair.candidate.summary.run.id,
            **_difference(pair.rate),
            "metrics": {name: _difference(found) for name, found in pair.metrics.items()},
            **{key: getattr(pair, key) for key in (*plain, "scorers_differ")},
            "tags": {s.name: {"tasks": s.tasks, **_shift(s)} for s in pair.by_tag},
            "mistakes": {shift.name: _shift(shift) for shift in pair.mistakes},
        }
        for pair in comparison.pairs
    ]
    rankings = comparison.rankings
    return {
        "runs": runs,
        "comparisons": pairs,
        "ranking": [_place(place, ranking) for ranking in rankings for place in ranking.places],
        "effects": [
            {
                "dataset": ranking.best.results.summary.run.dataset,
                **{key: getattr(effect, key) for key in ("factor", "level", "against")},
                **_difference(effect.difference),
            }
            for ranking in rankings
            for effect in ranking.effects
        ],
        "set_aside": [
            {"id": run.summary.run.id, "name": run.name, "cause": run.why_unscored}
            for run in comparison.set_aside
        ],
    }


def _place(place: "Place", ranking: "Ranking") -> JsonObject:
    run = place.results.summary.run
    return {
        **{key: getattr(run, key) for key in ("id", "name", "dataset")},
        "pass_rate": place.results.summary.totals.pass_rate,
        "interval": place.interval,
        "dropped": run.dropped,
        "behind": place.behind,
        "cheapest": place is ranking.cheapest,
    }


def _difference(found: "Difference | None") -> JsonObject:
    return {
        "tasks": found.tasks if found else 0,
        "difference": found and found.size,
        "interval": found and found.interval,
        "p_value": found and found.p_value,
    }


def gate_document(outcome: "GateOutcome") -> JsonObject:
    runs = [
        {
            "name": run.name,
            "id": run.run_id,
            **{key: getattr(run.decision, key) for key in _DECISION_KEYS},
            "baseline_pass_rate": run.decision.rate_before,
            "pass_rate": run.decision.rate_now,
            "causes": run.causes,
            "changes": asdict(run.changes),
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
    """A call's request, in OpenAI's chat format, or as a user's own agent wrote it."""
    return {"model": call.model, **request_body(request_of(trace, call))}


def trend_document(trend: "Trend") -> JsonObject:
    points = [
        {
            "id": point.run.id,
            "git_commit": point.run.git_commit,
            "started_at": point.run.started_at,
            "pass_rate": point.totals.pass_rate,
            "interval": point.interval and list(point.interval),
            "cost_usd": point.totals.cost_usd,
            "trials": point.totals.trials,
            "errors": point.totals.errors,
            "unscored": point.totals.unscored,
            "changes": list(point.changes),
        }
        for point in trend.points
    ]
    return {"name": trend.name, "points": points, "left_out": dict(trend.left_out)}


def bisect_document(found: Sequence["Bisection"]) -> JsonObject:
    causes = [
        {
            "task_id": one.task_id,
            "repeat": one.repeat,
            "step": one.step,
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
        return "no fork passed, even from the start. Lend a stronger model with -m"
    if (guess := found.search.likeliest).step is None:
        return "forks pass too rarely to tell. Lend a stronger model with -m"
    return f"no one step stands out; the likeliest is {guess.step}, at {guess.chance:.0%}"
