"""The report: one HTML file that needs no network."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from datetime import datetime

from evals import __version__
from evals.comparison.pairs import comparison_of
from evals.core.diagnosis import NO_CALL
from evals.core.results import Run, Trial
from evals.diagnosis.diff import diff_of
from evals.present.html.grid import SHOWS, Cell, TaskKey
from evals.present.html.links import ReportLinks, mark
from evals.present.html.overview import Part, overview
from evals.present.html.side_by_side import diff_html
from evals.present.html.templating import macro, render
from evals.present.runs import shown_status
from evals.store.reader import Reader
from evals.store.search import Searchable, searchable_of
from evals.util.jsontext import JsonObject
from evals.util.text import visible

MAX_TRACE_BYTES = 25 * 2**20
"""Compressed. Beyond this a report no longer fits in an email, and the viewer serves better."""

MOST_DRAWN = 2000
"""Further traces are held as plain text, since drawing them is most of what a report costs."""

# Traces are much alike, so they shrink far more together; but one is opened by unpacking them all.
_BUNDLE_CHARACTERS = 2**20


class _Bundles:
    """Traces, packed some tasks at a time."""

    def __init__(self) -> None:
        self.packed: list[str] = []
        self._open: list[str] = []
        self._characters = 0
        self.traces = 0
        self.is_full = False

    def add(self, traces: list[JsonObject]) -> tuple[int, int]:
        """Gives the number of their bundle, and their place in it."""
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


def report(reader: Reader, references: Sequence[str]) -> str:
    page = overview(reader, comparison_of(reader, references), ReportLinks)
    bundles = _Bundles()
    tasks = [(part, key) for part in page.parts for key in part.grid.tasks]
    with reader.snapshot():
        rows = {task: _row(reader, *task, bundles) for task in sorted(tasks, key=_dullness)}
    bundles.close()
    grids = [[rows[part, key] for key in part.grid.tasks] for part in page.parts]
    return render(
        "report.html",
        page=page,
        shows=SHOWS,
        packed={"grids": _pack(json.dumps(grids)), "bundles": bundles.packed},
        left_out=sum(row["traces"] is None for row in rows.values()),
        written=f"{datetime.now():%d %B %Y}",
        version=__version__,
    )


def _dullness(task: tuple[Part, TaskKey]) -> tuple[bool, bool]:
    """Where not all traces fit, those of disagreements come first and those of passes last."""
    grid, key = task[0].grid, task[1]
    marks = {show for run_id in grid.tasks[key] for show in grid.marks(key, run_id)}
    return "disagree" not in marks, not marks


def _row(reader: Reader, part: Part, key: TaskKey, bundles: _Bundles) -> JsonObject:
    row = part.grid.row(key)
    cells = [cell for cell in row.cells if cell]
    trials = [(c.run, trial, searchable_of(reader, trial)) for c in cells for trial in c.trials]
    where = None
    if not bundles.is_full:
        traces = [_plain_trace(part, *trial) for trial in trials]
        if bundles.traces < MOST_DRAWN:
            records = [record for c in cells for record in reader.records(c.run, row.task_id)]
            for trace, record in zip(traces, records, strict=True):
                trace["html"] = render("trial.html", record=record)
        pairs = [_side_by_side(reader, part, c, row.task_id) for c in cells if c.change]
        where = bundles.add(traces + pairs)
    return {
        "id": row.task_id,
        "html": macro("grid.html", "row")(row, part.links),
        "marks": {cell.run.id: part.grid.marks(key, cell.run.id) for cell in cells},
        "trials": [
            {"run": run.id, "marks": sorted({*_marks(trial, row.tags, searched)})}
            for run, trial, searched in trials
        ],
        "traces": where,
    }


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


def _side_by_side(reader: Reader, part: Part, cell: Cell, task_id: str) -> JsonObject:
    diff = diff_of(reader, cell.against, cell.run.id, task_id, ())
    return {
        "href": part.links.diff(cell.against, cell.run.id, task_id),
        "run": cell.run.id,
        "tab": "side by side",
        "title": f"Side by side with {visible(part.names[cell.against])}",
        "tone": "",
        "html": diff_html(diff),
    }


def _pack(document: str) -> str:
    data = document.encode(errors="backslashreplace")
    return base64.b64encode(gzip.compress(data, compresslevel=6, mtime=0)).decode()
