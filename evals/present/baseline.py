"""What `evals baseline` wrote, or what its update did."""

from evals.present.blocks import Line, Screen
from evals.present.documents import runs_document
from evals.present.results import BaselineResults, UpdateResults, update_summary
from evals.present.runs import results_section


def baseline_screen(results: BaselineResults) -> Screen:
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
