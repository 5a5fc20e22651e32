"""Tables and lists of runs, and the notes that go with them."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from evals.core.results import (
    BUILT_IN_METRICS,
    DURATION,
    TO_SEE_CALLS,
    Run,
    RunKind,
    RunStatus,
    RunSummary,
    Status,
    Trial,
)
from evals.core.task_results import RunResults
from evals.present import figures
from evals.present.blocks import Cells, Line, Screen, Section, Table
from evals.present.corrected import corrected_note, with_corrected
from evals.present.documents import attributes, runs_document
from evals.present.results import Deletion
from evals.present.roles import roles_section
from evals.store.database import DEFAULT_PATH
from evals.util.text import clip, count, listed

RunNames = Mapping[str, str]
"""The name to show for each run, by its id."""

_MOST_COLUMNS = 6


def runs_screen(summaries: Sequence[RunSummary], limit: int | None, db: Path | None) -> Screen:
    notes = interruption_notes([summary.run for summary in summaries], db)
    if len(summaries) == limit:
        notes.insert(0, f"These are the newest {limit}; --limit shows more.")
    listing = _listing(summaries) if summaries else Line("No runs yet. Start with `evals run`.")
    return Screen(lambda: runs_document(summaries), [[listing]], notes)


def _listing(summaries: Sequence[RunSummary]) -> Table:
    rows: list[Cells] = [
        (
            summary.run.id,
            Line(name_with_state(summary.run), "strong"),
            summary.run.model.rpartition("/")[2],
            start_time(summary.run),
            figures.pass_rate(summary.totals),
            problem_count(summary.totals.errors),
            problem_count(summary.totals.unscored),
            figures.money(summary.totals.cost_usd),
        )
        for summary in summaries
    ]
    headers = ["pass rate", "errors", "unscored", "cost"]
    return with_corrected(Table(["id", "run", "model", "started"], headers, rows), summaries)


def results_section(summaries: Sequence[RunSummary]) -> Section:
    names = [mark_if_dropped(summary.run, summary.run.name) for summary in summaries]
    rows: list[Cells] = [
        (
            Line(name, "strong"),
            figures.pass_rate(summary.totals),
            figures.metric("steps", summary.metrics.get("steps")),
            figures.tokens(summary.totals.tokens),
            figures.money(summary.totals.cost_usd),
            figures.duration(summary.metrics.get(DURATION)),
            problem_count(summary.totals.errors, status=Status.ERROR),
            problem_count(summary.totals.limit_hits),
        )
        for name, summary in zip(names, summaries, strict=True)
    ]
    headers = ["pass rate", "steps", "tokens", "cost", "time", "errors", "limits"]
    return [
        with_corrected(Table(["run"], headers, rows), summaries),
        Line("Steps and time are averages per scored trial. Tokens and cost are totals.", "dim"),
        *means_section(summaries, names),
        *roles_section(summaries),
        *run_notes(summaries),
    ]


def means_section(summaries: Sequence[RunSummary], names: Sequence[str]) -> Section:
    """Tabulate the means of the scorers' metrics, with the longer side running down the page."""
    measured = {name for summary in summaries for name in summary.metrics}
    metrics = sorted(measured.difference(BUILT_IN_METRICS))
    if not metrics:
        return []
    means = []
    for summary in summaries:
        means.append([figures.metric(name, summary.metrics.get(name)) for name in metrics])
    if len(metrics) > max(len(summaries), _MOST_COLUMNS):
        return [Table(["mean"], names, list(zip(metrics, *means, strict=True)))]
    rows: list[Cells] = [
        (Line(name, "strong"), *row) for name, row in zip(names, means, strict=True)
    ]
    return [Table(["mean of"], metrics, rows)]


def run_notes(summaries: Sequence[RunSummary]) -> Iterator[Line]:
    """Say what a table's figures leave out, and what may bias them."""
    unpriced = []
    for summary in summaries:
        if summary.totals.steps and summary.totals.cost_usd is None:
            of_roles = [role.models for role in summary.roles if role.cost_usd is None]
            unpriced += of_roles or [summary.run.model]
    if unpriced:
        models = ", ".join(dict.fromkeys(unpriced))
        yield Line(f"Cost is unknown: no price or no token counts for {models}.", "dim")
    for summary in summaries:
        for note in _notes_on(summary):
            yield Line(f"{summary.run.name}: {note.text}", note.tone)


def _notes_on(summary: RunSummary) -> Iterator[Line]:
    run, totals = summary.run, summary.totals
    uncounted = {"error": totals.errors, "unscored trial": totals.unscored}
    if not run.dropped:
        uncounted["unfinished trial"] = totals.unfinished
    left_out = [count(number, noun) for noun, number in uncounted.items() if number]
    if left_out:
        yield Line(f"the pass rate leaves out {' and '.join(left_out)}.", "warn")
    if summary.strata:
        yield Line(corrected_note(summary))
    if run.dropped:
        yield Line("the race dropped it early, so it is compared only on the tasks it ran.", "dim")
    if run.failed_in:
        chosen = f"its tasks were chosen for failing in {run.failed_in}"
        yield Line(f"{chosen}, so some may pass now by chance alone.", "warn")
    if totals.calls_as_text:
        yield Line(
            f"in {count(totals.calls_as_text, 'trial')} a tool call came back as text, so it never "
            'ran. If the server does not parse this model\'s calls, set "protocol: text".',
            "warn",
        )
    yield from _near_miss_notes(summary)
    if totals.steps is None:
        yield Line(f"in some trials no model call was seen. {TO_SEE_CALLS}", "warn")
    if totals.replayed:
        yield Line(f"{count(totals.replayed, 'trial')} reused replies, at no new cost.", "warn")
    if run.kind is RunKind.GATE:
        yield Line("the gate repeats the tasks that fail, which lowers this pass rate.", "warn")
    if run.kind is RunKind.AUDIT:
        yield Line("an audit repeats the tasks that fail, which lowers this pass rate.", "warn")
    if totals.scoring_cost_usd is not None:
        yield Line(f"scoring cost another {figures.money(totals.scoring_cost_usd)}.", "dim")


def _near_miss_notes(summary: RunSummary) -> Iterator[Line]:
    run, totals = summary.run, summary.totals
    if totals.unjudged_near_misses:
        yield Line(
            f"{count(totals.unjudged_near_misses, 'trial')} failed on a near miss, such as part of "
            'a name. To have a model decide near misses, name it "judge" under the suite\'s '
            f'"models", and run `evals score {run.id}`.',
            "warn",
        )
    elif totals.near_misses:
        yield Line(f"{count(totals.near_misses, 'trial')} went to the judge as a near miss.", "dim")


def interruption_notes(runs: Sequence[Run], db: Path | None) -> list[str]:
    """Name each interrupted run, and the way to continue it if there is one."""
    notes = []
    for run in runs:
        if run.status is not RunStatus.INTERRUPTED:
            continue
        note = f"{run.name} was interrupted."
        if run.is_resumable:
            note += f" To go on: {figures.command('resume', run.id, db=db)}"
        elif run.kind is RunKind.AUDIT:
            note += " To go on, repeat its `evals audit --mutate` command."
        elif run.kind is RunKind.GATE:
            note += " To go on, repeat its `evals gate` command with --resume."
        notes.append(note)
    return notes


def why_cut_short(run: Run, db: Path) -> Iterator[Line]:
    """Say why a run did not finish, on a page whose reader did not see the command end."""
    is_default_db = db.parts[-2:] == DEFAULT_PATH.parts
    for note in interruption_notes([run], None if is_default_db else db):
        yield Line(note, "warn")
    if run.note and not run.dropped:
        yield Line(f"{run.name} stopped early. {clip(run.note, 600)}", "warn")


def shown_status(run: Run, trial: Trial) -> str:
    """Return a trial's status. One that a stopped run left open is still stored as running."""
    is_left_open = trial.status is Status.RUNNING and run.status is not RunStatus.RUNNING
    return RunStatus.INTERRUPTED if is_left_open else trial.status


def name_with_state(run: Run) -> str:
    """Return a run's name, with its kind and status unless they are the usual ones."""
    usual = (RunKind.RUN, RunStatus.COMPLETE)
    unusual = [word for word in (run.kind, run.status) if word not in usual]
    return f"{run.name} ({', '.join(unusual)})" if unusual else run.name


def name_of(results: RunResults, names: RunNames) -> str:
    return names[results.summary.run.id]


def mark_if_dropped(run: Run, name: str) -> str:
    return f"{name} ({run.status})" if run.dropped else name


def start_time(run: Run) -> str:
    return f"{datetime.fromisoformat(run.started_at).astimezone():%b %d %H:%M}"


def problem_count(number: int, **filters: str) -> Line:
    """Make a cell that stands out unless it is 0. `filters` find the trials that it counts."""
    if not number:
        return Line("0", "dim")
    return Line(f"{number:,}", "warn", filters or None)


def deletion_screen(deletion: Deletion) -> Screen:
    """Show what `delete` or `prune` did."""
    document = attributes(deletion, "deleted", "freed_bytes", "dry_run")
    what = _named(deletion.runs, "run") if deletion.runs else "no run"
    if deletion.dry_run:
        lines = [Line(f"Would delete {what}.")]
    else:
        lines = [Line(f"Deleted {what}. {deletion.freed_bytes / 2**20:.1f} MB freed.")]
    lines += [Line(f"Spared {_named(runs, kind)}.") for kind, runs in deletion.spared.items()]
    if deletion.spared:
        lines.append(Line("To delete a spared run: evals delete RUN"))
        document["spared"] = [run.id for runs in deletion.spared.values() for run in runs]
    return Screen(lambda: document, [lines])


def _named(runs: Sequence[Run], noun: str) -> str:
    names = [f"{run.name} ({run.id})" for run in runs]
    return f"{count(len(runs), noun)}: {listed(names)}"
