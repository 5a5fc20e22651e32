"""The runs of one name over time, without those that would mislead, such as forks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evals.comparison.intervals import Interval, pass_rate_interval
from evals.config.changes import differences_between
from evals.config.spec import Fingerprint
from evals.core.results import Run, RunKind, RunStatus, RunSummary, Totals
from evals.core.task_results import RunResults
from evals.store.reader import Reader
from evals.store.results import run_results
from evals.util.errors import InputError
from evals.util.text import count


@dataclass(frozen=True)
class Point:
    run: Run
    totals: Totals
    interval: Interval | None
    changes: Sequence[str]
    """How its tasks and scorers differ from those of the point before."""
    cost_a_trial: float | None
    """Over the trials that the pass rate counts."""


@dataclass(frozen=True)
class Trend:
    name: str
    points: Sequence[Point]
    """Oldest first."""
    left_out: Mapping[str, int]
    """How many runs of this name were left out, by the reason."""
    other_names: Sequence[str]


def trend_of(reader: Reader, reference: str | None) -> Trend:
    """Return the trend of a run's name. The default is the newest run that a trend would show."""
    runs = reader.runs()
    chosen = _newest_usable(reader, runs) if reference is None else reader.find_run(reference)
    name = chosen.name
    points: list[Point] = []
    left_out: Counter[str] = Counter()
    previous = None
    named = [run for run in reversed(runs) if run.name == name]
    for run in sorted(named, key=lambda run: run.started_at):
        reason = _why_left_out(reader.summary(run))
        if run.fault != chosen.fault:
            reason = "without this fault" if chosen.fault else "with a fault"
        if reason:
            left_out[reason] += 1
            continue
        results = run_results(reader, run)
        totals = results.summary.totals
        changes = list(_changes(previous or results, results))
        cost = results.summary.metrics.get("cost_usd")
        points.append(Point(run, totals, pass_rate_interval(totals.tallies), changes, cost))
        previous = results
    others = (run.name for run in runs if run.kind is RunKind.RUN and run.name != name)
    return Trend(name, points, left_out, [] if reference else list(dict.fromkeys(others)))


def _newest_usable(reader: Reader, runs: Sequence[Run]) -> Run:
    for run in sorted(runs, key=lambda run: bool(run.fault)):
        if not _why_left_out(reader.summary(run)):
            return run
    raise InputError("there is no finished, ordinary run to show yet. Make one with `evals run`.")


def _why_left_out(summary: RunSummary) -> str | None:
    run, totals = summary.run, summary.totals
    reasons = {
        f"from a {run.kind}": run.kind in (RunKind.GATE, RunKind.AUDIT, RunKind.FORK, RunKind.CHAT),
        "on tasks chosen for failing": run.failed_in,
        "from an update of the baseline": run.spec and run.spec.is_update,
        "dropped from a race": run.status is RunStatus.DROPPED,
        "with reused replies": totals.replayed,
        "unfinished": totals.unfinished,
        "with no scored trial": not totals.scored,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _changes(before: RunResults, after: RunResults) -> Iterator[str]:
    found = differences_between(
        Fingerprint(scorers=before.summary.run.scorers),
        Fingerprint(scorers=after.summary.run.scorers),
        {id: task.digest for id, task in before.tasks.items()},
        {id: task.digest for id, task in after.tasks.items()},
    )
    for verb, ids in ("added", found.added), ("removed", found.removed), ("edited", found.edited):
        if ids:
            yield f"{count(len(ids), 'task')} {verb}"
    if found.scorers:
        yield "other scorers"
    elif found.has_new_rules:
        yield "other rules for answers"
