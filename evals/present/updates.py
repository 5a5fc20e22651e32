"""What `evals baseline` wrote, or what its update did."""

from collections.abc import Sequence
from pathlib import Path

from evals.gating.updating import Update
from evals.present.blocks import Line, Screen, Section
from evals.present.documents import runs_document
from evals.present.frames import BaselineResults
from evals.present.runs import results_section
from evals.util.text import count, listed


class UpdateResults(BaselineResults):
    """The runs that an update made, which may be none."""

    def __init__(self, db: Path, path: Path, updates: Sequence[Update]) -> None:
        super().__init__(db, [update.run_id for update in updates if update.run_id], path)
        self.updates = updates

    def __repr__(self) -> str:
        return "\n".join(map(_sentence, self.updates))


def baseline_screen(results: BaselineResults) -> Screen:
    sections: list[Section]
    if isinstance(results, UpdateResults):
        sections = _update_sections(results)
    else:
        wrote = Line(f"Wrote {results.path}. Commit it, and run `evals gate` in CI.")
        sections = [results_section(results.summaries), [wrote]]
    return Screen(lambda: runs_document(results.summaries) | {"path": str(results.path)}, sections)


def _update_sections(results: UpdateResults) -> list[Section]:
    lines = [Line(_sentence(update)) for update in results.updates]
    if any(update.ran or update.dropped for update in results.updates):
        lines.append(Line(f"Updated {results.path}. Commit it."))
    else:
        lines.append(Line(f"{results.path} is up to date."))
    return [results_section(results.summaries) if results.summaries else [], lines]


def _sentence(update: Update) -> str:
    parts = [f"kept {count(len(update.kept), 'task')}"]
    for verb, ids in (("ran", update.ran), ("dropped", update.dropped)):
        parts += [f"{verb} {listed(ids)}"] if ids else []
    return f"{update.name}: {'; '.join(parts)}."
