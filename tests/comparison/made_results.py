"""Runs' results made from counts, with no database."""

from collections import Counter

from evals.core.results import Run, RunSummary, Totals
from evals.core.task_results import RunResults, TaskResults


def results_of(name, passes, repeats=1, cost=None, errors=0, replayed=0, **keys):
    """`passes` has a count for each task, or None where the task has no verdict.

    `cost` is that of one trial, with a verdict or with an error.
    """
    passed = [int(number or 0) for number in passes]
    scored = [0 if number is None else repeats for number in passes]
    ids, unknown = [f"t{n}" for n in range(len(passes))], [None] * len(passes)
    spend = dict.fromkeys(("steps", "tokens", "cost_usd"), unknown)
    tasks = TaskResults(ids, passed, scored, [""] * len(ids), [()] * len(ids), spend, {})
    tallies = Counter(tally for tally in zip(passed, scored, strict=True) if tally[1])
    passed, scored = sum(passed), sum(scored)
    counts = {"passed": passed, "failed": scored - passed, "tallies": dict(tallies)}
    trials = scored + errors
    spent = None if cost is None else cost * trials
    counts |= {"trials": trials, "errors": errors, "replayed": replayed, "cost_usd": spent}
    totals = Totals(**dict.fromkeys(Totals.__slots__, 0) | counts)
    about = {"batch_id": "b", "model": "m", "dataset": "d", "started_at": "", **keys}
    summary = RunSummary(Run(id=name, name=name, **about), totals, {"cost_usd": cost})
    return RunResults(summary, tasks, {}, None, None)
