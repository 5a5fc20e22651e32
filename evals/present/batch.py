"""What the commands that run trials show when they end."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from evals.present.blocks import Screen, Section, next_commands
from evals.present.documents import comparison_document, runs_document
from evals.present.figures import SuggestCommand
from evals.present.results import Results
from evals.present.runs import broken_tool_lines, results_section, trial_to_see
from evals.store.reader import Reader
from evals.store.results import unjudged
from evals.util.errors import EvalsError

if TYPE_CHECKING:
    from evals.comparison.pairs import Comparison


def batch_screen(
    results: Results,
    command: SuggestCommand,
    *,
    compares: bool = True,
    lead: Sequence[Section] = (),
    suggested: Sequence[str] = (),
) -> Screen:
    """Show runs that have just ended, how they compare, and what to do next."""
    summaries, last = results.summaries, results.summaries[-1]
    document = partial(runs_document, summaries)
    sections = [*lead, results_section(summaries)]
    commands = list(suggested)
    if compares and len(summaries) > 1:
        # The statistics take a while to import, and one run does without them.
        from evals.present.comparison import run_names, short_sections
        from evals.present.ranking import ranking_sections

        comparison = results.comparison
        document = partial(comparison_document, comparison)
        ranking = ranking_sections(comparison, run_names(comparison))
        sections = [*ranking, *sections, *short_sections(comparison)]
        if comparison.pairs:
            commands += comparison_commands(comparison, command)
            commands.append(command("compare", *results.run_ids))
    with Reader(results.db) as reader:
        sections.insert(0, list(broken_tool_lines(reader, summaries)))
        trial = trial_to_see(reader, last.run) if len(commands) < 3 else None
        unfinished = [s.run for s in summaries if not s.complete or unjudged(reader, s.run)]
    if trial:
        commands.insert(0, command("trace", trial.run_id, trial.task_id))
    if last.totals.failed:
        commands.insert(1, command("diagnose", last.run.id))
    sections.append(next_commands(commands))
    if all(summary.totals.steps == 0 and summary.run.note for summary in summaries):
        sections = []  # the reason why nothing ran is all that there is to say

    resumable = [run.id for run in unfinished if run.is_resumable]
    notes = [f"To go on: {command('resume', *resumable)}"] if resumable else []
    is_complete = all(summary.complete for summary in summaries)
    return Screen(document, sections, notes, 0 if is_complete else EvalsError.exit_code)


def fork_screen(results: Results, task_id: str, command: SuggestCommand) -> Screen:
    """Show forks, after what each changed in its parent's agent."""
    from evals.engine.forking import differences_from_parent
    from evals.present.gate import change_blocks

    forks = results.stored_runs
    with Reader(results.db) as reader:
        changes = [list(change_blocks(differences_from_parent(reader, fork))) for fork in forks]
    diffs = [
        command("diff", fork.parent["run_id"], fork.id, task_id) for fork in forks if fork.parent
    ]
    return batch_screen(results, command, compares=False, lead=changes, suggested=diffs)


def comparison_commands(comparison: "Comparison", command: SuggestCommand) -> Iterator[str]:
    for pair in comparison.pairs[:3]:
        for task_id in pair.worse[:1]:
            yield command("trace", pair.candidate.summary.run.id, task_id)
    yield command("report", *(run.results.summary.run.id for run in comparison.runs))
