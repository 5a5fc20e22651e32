"""What `delete` and `prune` did."""

from collections.abc import Sequence

from evals.core.results import Run
from evals.present.blocks import Line, Screen, Section
from evals.present.documents import attributes
from evals.present.results import Deletion
from evals.util.jsontext import JsonObject
from evals.util.text import count, listed


def deletion_screen(deletion: Deletion) -> Screen:
    return Screen(lambda: _document(deletion), [_section(deletion)])


def _document(deletion: Deletion) -> JsonObject:
    document = attributes(deletion, "deleted", "freed_bytes", "dry_run")
    if deletion.spared:
        document["spared"] = [run.id for runs in deletion.spared.values() for run in runs]
    return document


def _section(deletion: Deletion) -> Section:
    what = _named(deletion.runs, "run") if deletion.runs else "no run"
    if deletion.dry_run:
        lines = [Line(f"Would delete {what}.")]
    else:
        lines = [Line(f"Deleted {what}. {deletion.freed_bytes / 2**20:.1f} MB freed.")]
    lines += [Line(f"Spared {_named(runs, kind)}.") for kind, runs in deletion.spared.items()]
    if deletion.spared:
        lines.append(Line("To delete a spared run: evals delete RUN"))
    return lines


def _named(runs: Sequence[Run], noun: str) -> str:
    names = [f"{run.name} ({run.id})" for run in runs]
    return f"{count(len(runs), noun)}: {listed(names)}"
