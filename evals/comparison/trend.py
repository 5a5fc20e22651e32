"""The runs of one name over time, as far as they are fair samples."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evals.comparison.intervals import Interval, pass_rate_interval
from evals.config.changes import differences_between
from evals.config.spec import Fingerprint
from evals.core.results import Run, RunKind, RunResults, RunStatus, RunSummary, Totals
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
    """How what is measured differs from the point before: its tasks and its scorers."""
    cost_a_trial: float | None
    """Over the trials that the pass rate counts."""


@dataclass(frozen=True)
class Trend:
    name: str
    points: Sequence[Point]
    """Oldest first."""
    left_out: Mapping[str, int]
    """How many runs of this name were no fair sample, by the reason."""
    other_names: Sequence[str]


def trend_of(reader: Reader, reference: str | None) -> Trend:
    """With no reference, that of the newest run that is a fair sample."""
    runs = reader.runs()
    if reference is None:
        newest = next((run for run in runs if not _why_unfair(reader.summary(run))), None)
        if newest is None:
            raise InputError("no run is a fair sample yet. Make one with `evals run`.")
    else:
        newest = reader.find_run(reference)
    points: list[Point] = []
    left_out: Counter[str] = Counter()
    previous = None
    named = [run for run in reversed(runs) if run.name == newest.name]
    for run in sorted(named, key=lambda run: run.started_at):
        if reason := _why_unfair(reader.summary(run)):
            left_out[reason] += 1
            continue
        results = run_results(reader, run)
        totals, changes = results.summary.totals, list(_changes(previous or results, results))
        interval = pass_rate_interval(totals.tallies)
        cost = results.summary.metrics.get("cost_usd")
        points.append(Point(run, totals, interval, changes, cost))
        previous = results
    others = (run.name for run in runs if run.kind is RunKind.RUN and run.name != newest.name)
    return Trend(newest.name, points, left_out, [] if reference else list(dict.fromkeys(others)))


def _why_unfair(summary: RunSummary) -> str | None:
    run, totals = summary.run, summary.totals
    reasons = {
        f"from a {run.kind}": run.kind in (RunKind.GATE, RunKind.FORK, RunKind.CHAT),
        "on tasks chosen for failing": run.failed_in,
        "from an update of the baseline": run.spec and run.spec.is_update,
        "dropped from a race": run.status is RunStatus.DROPPED,
        "with reused replies": totals.replayed,
        "unfinished": totals.unfinished,
        "with no scored trial": not totals.scored,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _changes(before: RunResults, after: RunResults) -> Iterator[str]:
    scorers = (Fingerprint(scorers=side.summary.run.scorers) for side in (before, after))
    tasks = ({id: task.digest for id, task in side.tasks.items()} for side in (before, after))
    found = differences_between(next(scorers), next(scorers), next(tasks), next(tasks))
    for verb in ("added", "removed", "edited"):
        if ids := getattr(found, verb):
            yield f"{count(len(ids), 'task')} {verb}"
    if found.scorers:
        yield "other scorers"
