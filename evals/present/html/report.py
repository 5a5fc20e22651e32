"""The report: one HTML file that needs no network."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain

from evals import __version__
from evals.comparison.pairs import Comparison
from evals.core.diagnosis import NO_CALL
from evals.core.results import Run, Status, Trial
from evals.core.task import Task
from evals.core.task_results import TaskKey
from evals.diagnosis.diff import diff_of
from evals.present.html.grid import GridCell
from evals.present.html.links import ReportLinks, mark
from evals.present.html.overview import Overview, Part
from evals.present.html.templating import macro, render
from evals.present.html.trace_view import expectations
from evals.present.runs import shown_status
from evals.store.reader import Reader
from evals.store.results import reasons_of
from evals.store.search import Searchable, searchable_of
from evals.util.jsontext import JsonObject
from evals.util.text import clip, visible

MAX_TRACE_BYTES = 25 * 2**20
"""After compression. A larger report does not fit in an email, and the viewer serves better."""

MOST_DRAWN = 2000
"""Further traces are held as plain text, since drawing them is most of what a report costs."""

# Traces compress far better together, but opening one means unpacking its whole bundle.
_BUNDLE_CHARACTERS = 2**20
_BRIEF_CHARACTERS = 600


class _Bundles:
    """Traces, compressed in groups of tasks."""

    def __init__(self) -> None:
        self.packed: list[str] = []
        self._open: list[str] = []
        self._characters = 0
        self.traces = 0
        self.is_full = False

    def add(self, traces: list[JsonObject]) -> tuple[int, int]:
        """Add a task's traces. Return the number of their bundle, and their index in it."""
        where = len(self.packed), len(self._open)
        self._open.append(json.dumps(traces, ensure_ascii=False))
        self.traces += len(traces)
        self._characters += len(self._open[-1])
        if self._characters > _BUNDLE_CHARACTERS:
            self.close()
        return where

    def close(self) -> None:
        self.packed.append(_pack(f"[{','.join(self._open)}]"))
        self._open, self._characters = [], 0
        self.is_full = sum(map(len, self.packed)) > MAX_TRACE_BYTES


def report(reader: Reader, comparison: Comparison) -> str:
    page = Overview(reader, comparison, ReportLinks)
    bundles = _Bundles()
    tasks = [(part, key) for part in page.parts for key in part.grid.tasks]
    with reader.snapshot():
        rows = {task: _row(reader, *task, bundles) for task in sorted(tasks, key=_priority)}
    bundles.close()
    grids = []
    for part in page.parts:
        grids.append([rows[part, key] for key in part.grid.tasks])
    return render(
        "report.html",
        page=page,
        packed={"grids": _pack(json.dumps(grids)), "bundles": bundles.packed},
        left_out=sum(row["traces"] is None for row in rows.values()),
        written=f"{datetime.now():%d %B %Y}",
        version=__version__,
    )


def _priority(task: tuple[Part, TaskKey]) -> tuple[bool, bool]:
    """Sort disagreements first and plain passes last, in case not all traces fit."""
    part, key = task
    marks = []
    for run_id in part.grid.runs_with(key):
        marks += part.grid.marks(key, run_id)
    return "disagree" not in marks, not marks


def _row(reader: Reader, part: Part, key: TaskKey, bundles: _Bundles) -> JsonObject:
    """Describe a task's row for report.js, and add its traces to the bundles if they have room."""
    row = part.grid.row(key)
    cells = [cell for cell in row.cells if cell]
    is_drawn = not bundles.is_full and bundles.traces < MOST_DRAWN
    trials: list[JsonObject] = []
    traces = []
    for cell in cells:
        for trial in cell.trials:
            searched = searchable_of(reader, trial)
            marks = set(_marks(trial, row.task.tags, searched))
            trials.append({"run": cell.run.id, "marks": sorted(marks)})
            if not is_drawn and trial.status is not Status.PASSED:
                trials[-1] |= {"repeat": trial.repeat, "reasons": _reasons(reader, trial, searched)}
            if not bundles.is_full:
                traces.append(_plain_trace(part, cell.run, trial, searched))
    where = None
    if not bundles.is_full:
        if is_drawn:
            records = chain.from_iterable(reader.records(cell.run, row.task_id) for cell in cells)
            for trace, record in zip(traces, records, strict=True):
                trace["html"] = render("trial.html", record=record)
        traces += [_side_by_side(reader, part, cell, row.task_id) for cell in cells if cell.change]
        where = bundles.add(traces)
    return {
        "id": row.task_id,
        "html": macro("grid.html", "row")(row, part),
        "marks": {cell.run.id: part.grid.marks(key, cell.run.id) for cell in cells},
        "trials": trials,
        "traces": where,
        "brief": [] if is_drawn else _brief(row.task),
    }


def _brief(task: Task) -> list[tuple[str, list[str]]]:
    """List what a task asks and expects, to go with traces that are not drawn."""
    entries = [("Task", [task.question])]
    for label, items in expectations(task):
        entries.append(("Expected", [f"{label}:", *items]))
    return [(heading, _clipped(texts)) for heading, texts in entries]


def _reasons(reader: Reader, trial: Trial, searched: Searchable) -> list[str]:
    causes = [f"Likeliest cause: {f.kind}. {f.detail}" for f in searched.findings if f.primary]
    return _clipped([*reasons_of(reader, trial), *causes])


def _clipped(texts: Sequence[str]) -> list[str]:
    return [visible(clip(text, _BRIEF_CHARACTERS)) for text in texts]


def _marks(trial: Trial, tags: Sequence[str], searched: Searchable) -> Iterator[str]:
    yield mark(status=trial.status)
    yield from (mark(tool=name) for name in searched.tools)
    yield from (mark(tag=tag) for tag in tags)
    for finding in searched.findings:
        yield mark(finding=finding.kind)
        if finding.primary:
            yield mark(cause=finding.kind)
        if finding.expected and finding.kind in ("wrong_tool", "missing_call"):
            chosen = finding.tool if finding.kind == "wrong_tool" else NO_CALL
            yield mark(expected=finding.expected, chosen=chosen)


def _plain_trace(part: Part, run: Run, trial: Trial, searched: Searchable) -> JsonObject:
    sign, status = macro("blocks.html", "sign")(trial.status), shown_status(run, trial)
    return {
        "href": part.links.trial(run.id, trial.task_id, trial.repeat),
        "run": run.id,
        "tab": f"{sign} {trial.repeat if run.repeats > 1 else status}",
        "title": f"Repeat {trial.repeat}: {status}",
        "tone": trial.status,
        "text": visible(searched.text),
    }


def _side_by_side(reader: Reader, part: Part, cell: GridCell, task_id: str) -> JsonObject:
    diff = diff_of(reader, cell.against, cell.run.id, task_id, ())
    return {
        "href": part.links.diff(cell.against, cell.run.id, task_id),
        "run": cell.run.id,
        "tab": "side by side",
        "title": f"Side by side with {visible(part.names[cell.against])}",
        "tone": "",
        "html": render("diff.html", diff=diff),
    }


def _pack(document: str) -> str:
    data = document.encode(errors="backslashreplace")
    return base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()
