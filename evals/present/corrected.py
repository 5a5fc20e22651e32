"""The pass rate that people would give, in words and figures."""

from collections.abc import Sequence

from evals.core.results import RunSummary
from evals.present import figures
from evals.present.blocks import Table
from evals.review.corrected import corrected_rate, labels_needed
from evals.util.text import count


def corrected_figure(summary: RunSummary) -> str:
    """Write the corrected rate with its interval, or nothing if the run has too few labels."""
    found = corrected_rate(summary)
    if found is None:
        return ""
    return f"{figures.percent(found.pass_rate)} ({figures.percent_range(found.interval)})"


def with_corrected(
    table: Table, summaries: Sequence[RunSummary], after: str = "pass rate"
) -> Table:
    """Add the corrected rates to a table that has a row for each run, if any of them has one."""
    cells = [corrected_figure(summary) for summary in summaries]
    if not any(cells):
        return table
    place = table.right.index(after) + 1
    column = len(table.left) + place
    rows = []
    for row, cell in zip(table.rows, cells, strict=True):
        rows.append((*row[:column], cell or figures.UNKNOWN, *row[column:]))
    return Table(table.left, [*table.right[:place], "corrected", *table.right[place:]], rows)


def corrected_note(summary: RunSummary) -> str:
    """Say what people would give the run, or which labels it takes to tell."""
    found = corrected_rate(summary)
    if found:
        labels = count(found.labels, "label")
        figure = corrected_figure(summary)
        return f"corrected by {labels}, the pass rate that people would give is {figure}."
    wanted = []
    for status, number in labels_needed(summary).items():
        wanted.append(f"{count(number, 'more trial')} that {status}")
    if not wanted:
        return "no trial has a verdict, so there is no pass rate to correct."
    return f"to learn the pass rate that people would give, label {' and '.join(wanted)}."


def corrected_progress(summary: RunSummary) -> str:
    """Tell a reviewer how many labels are still needed. Their kinds would give verdicts away."""
    needed = sum(labels_needed(summary).values())
    if needed:
        return f"A corrected pass rate needs {count(needed, 'more label')}."
    figure = corrected_figure(summary)
    return f"Corrected pass rate: {figure}. More labels narrow it." if figure else ""
