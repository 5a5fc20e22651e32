"""Tables of runs: planned, just finished, and stored."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from evals.config.spec import RunSpec
from evals.core.agent import NO_MODEL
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
from evals.present import figures
from evals.present.blocks import Line, Screen, Section, Table
from evals.present.documents import runs_document
from evals.store.database import DEFAULT_PATH
from evals.store.reader import Reader
from evals.store.results import broken_tools
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count

_MOST_COLUMNS = 6


def plan_line(specs: Sequence[RunSpec]) -> str:
    names = dict.fromkeys(spec.fingerprint.agent["model"] for spec in specs)
    models = ", ".join("the agent's own model" if name == NO_MODEL else name for name in names)
    trials = sum(len(spec.dataset) * spec.repeats for spec in specs)
    return f"{count(len(specs), 'run')}, {count(trials, 'trial')} on {models}"


def plan_sections(plan: JsonObject) -> list[Section]:
    """From a `plan_document`."""
    runs = plan["runs"]
    rows: list[Sequence[str | Line]] = [
        (
            Line(run["name"], "strong"),
            run["agent"]["model"],
            run["agent"]["protocol"],
            run["dataset"],
            ", ".join(tool["name"] for tool in run["agent"]["tools"]),
            f"{run['tasks']:,}",
            f"{run['trials']:,}",
            figures.money(run["estimated_cost_usd"]),
        )
        for run in runs
    ]
    headers = ["run", "model", "protocol", "dataset", "tools"], ["tasks", "trials", "likely cost"]
    scorers = dict.fromkeys(name for run in runs for name in run["scorers"])
    most = sum(run["trials"] * run["agent"]["max_steps"] for run in runs)
    size = f"{count(sum(run['trials'] for run in runs), 'trial')}, {plan['concurrency']} at once"
    ending = f"{size}, at most {count(most, 'step')}. Everything is valid; no model was called."
    return [[Table(*headers, rows)], [Line(f"Scorers: {', '.join(scorers)}."), Line(ending)]]


def problems_of(reader: Reader, run_ids: Sequence[str]) -> list[str]:
    """One line for each reason that runs are incomplete."""
    names: dict[str, list[str]] = {}
    for run in reader.find_runs(run_ids):
        if run.note and not run.dropped:
            names.setdefault(f"stopped. {run.note}", []).append(run.name)
        elif example := reader.example_trial(run, Status.ERROR):
            problem = f"had errors, such as: {(example[1] or 'unknown')[:2000]}"
            names.setdefault(problem, []).append(run.name)
    return [f"{', '.join(runs)} {problem}" for problem, runs in names.items()]


def broken_tool_lines(reader: Reader, summaries: Sequence[RunSummary]) -> Iterator[Line]:
    """A tool with a bug makes the pass rate say little of the agent."""
    for run in (summary.run for summary in summaries):
        for tool, calls, error in broken_tools(reader, run):
            problem = f"all {calls:,} calls of {tool} failed, with {clip(error, 200)}"
            yield Line(
                f"{run.name}: {problem}. Check the tool before you trust these results.", "bad"
            )


def trial_to_see(reader: Reader, run: Run) -> Trial | None:
    statuses = (Status.FAILED, Status.ERROR, Status.UNSCORED, Status.PASSED)
    examples = (reader.example_trial(run, status) for status in statuses)
    return next((example[0] for example in examples if example), None)


def results_section(summaries: Sequence[RunSummary]) -> Section:
    rows: list[Sequence[str | Line]] = [
        (
            Line(marked(summary.run, summary.run.name), "strong"),
            figures.pass_rate(totals := summary.totals),
            figures.metric("steps", summary.metrics.get("steps")),
            figures.tokens(totals.tokens),
            figures.money(totals.cost_usd),
            figures.duration(summary.metrics.get(DURATION)),
            flagged(totals.errors, status=Status.ERROR),
            flagged(totals.limit_hits),
        )
        for summary in summaries
    ]
    return [
        Table(["run"], ["pass rate", "steps", "tokens", "cost", "time", "errors", "limits"], rows),
        Line("Steps and time are means a scored trial; tokens and cost are totals.", "dim"),
        *means_table(summaries, [marked(s.run, s.run.name) for s in summaries]),
        *run_notes(summaries),
    ]


def means_table(summaries: Sequence[RunSummary], names: Sequence[str]) -> Iterator[Table]:
    """The scorers' metrics and values, if there are any. The longer side runs down the page."""
    metrics = sorted(
        {name for summary in summaries for name in summary.metrics} - {*BUILT_IN_METRICS}
    )
    means = [[figures.metric(name, s.metrics.get(name)) for name in metrics] for s in summaries]
    if len(metrics) > max(len(summaries), _MOST_COLUMNS):
        yield Table(["mean"], names, list(zip(metrics, *means, strict=True)))
    elif metrics:
        rows: list[Sequence[str | Line]] = [
            (Line(name, "strong"), *row) for name, row in zip(names, means, strict=True)
        ]
        yield Table(["mean of"], metrics, rows)


def run_notes(summaries: Sequence[RunSummary]) -> Iterator[Line]:
    """What a table's figures leave out."""
    unpriced = [s.run.model for s in summaries if s.totals.steps and s.totals.cost_usd is None]
    if unpriced:
        models = ", ".join(dict.fromkeys(unpriced))
        yield Line(f"Cost is unknown: no price or no token counts for {models}.", "dim")
    for summary in summaries:
        name = summary.run.name
        if left_out := _left_out(summary):
            yield Line(f"{name}: the pass rate leaves out {left_out}.", "warn")
        if summary.run.dropped:
            yield Line(f"{name}: the race dropped it, so it is compared on shared tasks.", "dim")
        if summary.run.failed_in:
            chosen = f"its tasks were chosen for failing in {summary.run.failed_in}"
            yield Line(f"{name}: {chosen}, so a gain on them is partly chance.", "warn")
        if leaked := summary.totals.calls_as_text:
            yield Line(f"{name}: {calls_as_text(leaked)}", "warn")
        if summary.totals.steps is None:
            yield Line(f"{name}: in some trials no model call was seen. {TO_SEE_CALLS}", "warn")
        if replayed := summary.totals.replayed:
            yield Line(
                f"{name}: {count(replayed, 'trial')} reused replies, at no new cost.", "warn"
            )
        if summary.run.kind is RunKind.GATE:
            yield Line(f"{name}: a gate reruns any failures, which lowers this pass rate.", "warn")
        if (cost := summary.totals.scoring_cost_usd) is not None:
            yield Line(f"{name}: scoring cost another {figures.money(cost)}.", "dim")


def why_cut_short(run: Run, db: Path) -> Iterator[Line]:
    """For a page, whose reader did not see the command end."""
    if said := interruption(run, None if db.parts[-2:] == DEFAULT_PATH.parts else db):
        yield Line(said, "warn")
    if run.note and not run.dropped:
        yield Line(f"{run.name} stopped early. {clip(run.note, 600)}", "warn")


def calls_as_text(trials: int) -> str:
    return (
        f"in {count(trials, 'trial')} a tool call came back as text, so it never ran. "
        'If the server does not parse this model\'s calls, set "protocol: text".'
    )


def runs_section(summaries: Sequence[RunSummary]) -> Section:
    if not summaries:
        return [Line("No runs yet. Start with `evals run`.")]
    rows: list[Sequence[str | Line]] = [
        (
            summary.run.id,
            Line(titled(summary.run), "strong"),
            summary.run.model.rpartition("/")[2],
            started(summary.run),
            figures.pass_rate(summary.totals),
            flagged(summary.totals.errors),
            flagged(summary.totals.unscored),
            figures.money(summary.totals.cost_usd),
        )
        for summary in summaries
    ]
    return [
        Table(["id", "run", "model", "started"], ["pass rate", "errors", "unscored", "cost"], rows)
    ]


def titled(run: Run) -> str:
    usual = (RunKind.RUN, RunStatus.COMPLETE)
    marks = [mark for mark in (run.kind, run.status) if mark not in usual]
    return f"{run.name} ({', '.join(marks)})" if marks else run.name


def marked(run: Run, name: str) -> str:
    return f"{name} ({run.status})" if run.dropped else name


def started(run: Run) -> str:
    return f"{datetime.fromisoformat(run.started_at).astimezone():%b %d %H:%M}"


def flagged(number: int, **filters: str) -> Line:
    return Line(f"{number:,}", "warn", filters or None) if number else Line("0", "dim")


def _left_out(summary: RunSummary) -> str:
    totals = summary.totals
    parts = [
        (totals.errors, "error"),
        (totals.unscored, "unscored trial"),
        (0 if summary.run.dropped else totals.unfinished, "unfinished trial"),
    ]
    return " and ".join(count(number, noun) for number, noun in parts if number)


def plan_screen(plan: JsonObject) -> Screen:
    return Screen(lambda: plan, plan_sections(plan))


def runs_screen(summaries: Sequence[RunSummary], limit: int | None, db: Path | None) -> Screen:
    notes = how_to_resume([summary.run for summary in summaries], db)
    if len(summaries) == limit:
        notes.insert(0, f"These are the newest {limit}; --limit shows more.")
    return Screen(lambda: runs_document(summaries), [runs_section(summaries)], notes)


def how_to_resume(runs: Sequence[Run], db: Path | None) -> list[str]:
    return list(filter(None, (interruption(run, db) for run in runs)))


def shown_status(run: Run, trial: Trial) -> str:
    """An open trial is stored as running, which it is only while its run is."""
    is_left_open = trial.status is Status.RUNNING and run.status is not RunStatus.RUNNING
    return RunStatus.INTERRUPTED if is_left_open else trial.status


def interruption(run: Run, db: Path | None) -> str | None:
    """For an interrupted run, a sentence that says so, with the way to go on if there is one."""
    if run.status is not RunStatus.INTERRUPTED:
        return None
    said = f"{run.name} was interrupted."
    if run.is_resumable:
        return f"{said} To go on: {figures.command('resume', run.id, db=db)}"
    if run.kind is RunKind.GATE:
        return f"{said} To go on, repeat its `evals gate` command with --resume."
    return said
