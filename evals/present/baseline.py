"""What `evals baseline` wrote, or what its update did."""

from evals.present.blocks import Line, Screen, Section
from evals.present.documents import runs_document
from evals.present.results import BaselineResults, UpdateResults, update_summary
from evals.present.runs import results_section


def baseline_screen(results: BaselineResults) -> Screen:
    sections: list[Section]
    if isinstance(results, UpdateResults):
        sections = _update_sections(results)
    else:
        wrote = Line(f"Wrote {results.path}. Commit it, and run `evals gate` in CI.")
        sections = [results_section(results.summaries), [wrote]]
    return Screen(lambda: runs_document(results.summaries) | {"path": str(results.path)}, sections)


def _update_sections(results: UpdateResults) -> list[Section]:
    lines = [Line(update_summary(update)) for update in results.updates]
    if any(update.ran or update.dropped for update in results.updates):
        lines.append(Line(f"Updated {results.path}. Commit it."))
    else:
        lines.append(Line(f"{results.path} is up to date."))
    return [results_section(results.summaries) if results.summaries else [], lines]
