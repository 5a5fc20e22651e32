"""What the commands that run trials show: their plan, and their results."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from evals.config.spec import RunSpec
from evals.core.model_settings import NO_MODEL
from evals.core.results import Run, Status, Trial
from evals.present import figures
from evals.present.blocks import Cells, Line, Screen, Section, Table, next_commands
from evals.present.documents import comparison_document, runs_document
from evals.present.figures import SuggestCommand
from evals.present.results import BaselineResults, Results, UpdateResults, update_summary
from evals.present.runs import results_section
from evals.store.reader import Reader
from evals.store.results import broken_tools, causes_starting, unjudged
from evals.tools.mocks import NO_MOCK
from evals.util.errors import EvalsError
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count


def plan_line(specs: Sequence[RunSpec]) -> str:
    names = dict.fromkeys(spec.fingerprint.agent["model"] for spec in specs)
    models = ", ".join("the agent's own model" if name == NO_MODEL else name for name in names)
    trials = sum(len(spec.dataset) * spec.repeats for spec in specs)
    return f"{count(len(specs), 'run')}, {count(trials, 'trial')} on {models}"


def plan_screen(plan: JsonObject) -> Screen:
    """Show what a dry run found, from its `plan_document`."""
    runs = plan["runs"]
    rows: list[Cells] = [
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
    trials = count(sum(run["trials"] for run in runs), "trial")
    steps = count(sum(run["trials"] * run["agent"]["max_steps"] for run in runs), "step")
    size = f"{trials}, {plan['concurrency']} at once, at most {steps}."
    judge = runs[0]["near_miss_judge"]
    judging = f" Near misses of expected go to the judge {judge}." if judge else ""
    lines = [
        Line(f"Scorers: {', '.join(scorers)}.{judging}"),
        Line(f"{size} Everything is valid; no model was called."),
    ]
    return Screen(lambda: plan, [[Table(*headers, rows)], lines])


def batch_screen(
    results: Results,
    command: SuggestCommand,
    *,
    compares: bool = True,
    lead: Sequence[Section] = (),
    suggested: Sequence[str] = (),
) -> Screen:
    """Show runs that have just ended, how they compare, and what to do next."""
    summaries = results.summaries
    document = partial(runs_document, summaries)
    sections = [*lead, results_section(summaries)]
    commands = list(suggested)
    has_fault = any(summary.run.fault for summary in summaries)
    if compares and (len(summaries) > 1 or has_fault):
        # The statistics take a while to import, and one run does without them.
        from evals.present.comparison import comparison_commands, short_sections
        from evals.present.ranking import ranking_sections

        comparison = results.comparison
        document = partial(comparison_document, comparison)
        sections = [*ranking_sections(comparison), *sections, *short_sections(comparison)]
        if comparison.pairs:
            commands += comparison_commands(comparison, command)
            commands.append(command("compare", *results.run_ids))

    with Reader(results.db) as reader:
        sections.insert(0, list(_broken_tool_warnings(reader, results.stored_runs)))
        trial = _trial_to_suggest(reader, results.stored_runs)
        unfinished = [s.run for s in summaries if not s.complete or unjudged(reader, s.run)]
    if trial and len(commands) < 3:
        commands.insert(0, command("trace", trial.run_id, trial.task_id))
    if trial and trial.status is Status.FAILED:
        commands.insert(1, command("diagnose", trial.run_id))
    sections.append(next_commands(dict.fromkeys(commands)))
    if all(summary.totals.steps == 0 and summary.run.note for summary in summaries):
        sections = []  # the reason why nothing ran is all that there is to say

    resumable = [run.id for run in unfinished if run.is_resumable]
    notes = [f"To go on: {command('resume', *resumable)}"] if resumable else []
    is_complete = all(summary.complete for summary in summaries)
    return Screen(document, sections, notes, 0 if is_complete else EvalsError.exit_code)


def fork_screen(results: Results, task_id: str, command: SuggestCommand) -> Screen:
    """Show what each fork changed in its parent's agent, and then its results."""
    from evals.engine.forking import differences_from_parent
    from evals.present.gate import change_blocks

    changes, diffs = [], []
    with Reader(results.db) as reader:
        for fork in results.stored_runs:
            changes.append(list(change_blocks(differences_from_parent(reader, fork))))
            if fork.parent:
                diffs.append(command("diff", fork.parent["run_id"], fork.id, task_id))
    return batch_screen(results, command, compares=False, lead=changes, suggested=diffs)


def problems_of(reader: Reader, run_ids: Sequence[str]) -> list[str]:
    """Return a line for each reason that runs are incomplete."""
    names: dict[str, list[str]] = {}
    for run in reader.find_runs(run_ids):
        if run.note and not run.dropped:
            names.setdefault(f"stopped. {run.note}", []).append(run.name)
        elif example := reader.example_trial(run, Status.ERROR):
            error = example[1] or "unknown"
            names.setdefault(f"had errors, such as: {error[:2000]}", []).append(run.name)
    return [f"{', '.join(runs)} {problem}" for problem, runs in names.items()]


def _broken_tool_warnings(reader: Reader, runs: Sequence[Run]) -> Iterator[Line]:
    """Warn of tools that always fail, since the pass rate then says little about the agent."""
    for run in runs:
        for tool, calls, error in broken_tools(reader, run):
            problem = f"{run.name}: all {calls:,} calls of {tool} failed, with {clip(error, 200)}"
            yield Line(f"{problem}. Check the tool before you trust these results.", "bad")
        unmocked = causes_starting(reader, run, NO_MOCK)
        if unmocked:
            trials = count(len(unmocked), "trial")
            yield Line(f"{run.name}: {trials} failed after a missing mock. {unmocked[0]}.", "bad")


def _trial_to_suggest(reader: Reader, runs: Sequence[Run]) -> Trial | None:
    """Find the trial most worth reading, in the last run that has one of its status."""
    statuses = (Status.FAILED, Status.ERROR, Status.UNSCORED, Status.PASSED)
    for status, run in product(statuses, reversed(runs)):
        example = reader.example_trial(run, status)
        if example:
            return example[0]
    return None


def baseline_screen(results: BaselineResults) -> Screen:
    """Show what `evals baseline` wrote, or what its update did."""
    lines = [Line(f"Wrote {results.path}. Commit it, and run `evals gate` in CI.")]
    if isinstance(results, UpdateResults):
        lines = [Line(update_summary(update)) for update in results.updates]
        if any(update.ran or update.dropped for update in results.updates):
            lines.append(Line(f"Updated {results.path}. Commit it."))
        else:
            lines.append(Line(f"{results.path} is up to date."))
    table = results_section(results.summaries) if results.summaries else []
    document = runs_document(results.summaries) | {"path": str(results.path)}
    return Screen(lambda: document, [table, lines])
