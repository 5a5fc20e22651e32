"""The report: one HTML file that needs no network."""

import base64
import gzip
import json
from collections.abc import Iterator, Sequence
from datetime import datetime

from evals import __version__
from evals.comparison.pairs import comparison_of
from evals.core.diagnosis import NO_CALL
from evals.core.results import TrialRecord
from evals.diagnosis.diff import diff_of
from evals.present.html.grid import SHOWS, Cell, TaskKey
from evals.present.html.links import ReportLinks, mark
from evals.present.html.overview import Part, overview
from evals.present.html.side_by_side import diff_html
from evals.present.html.templating import macro, render
from evals.present.interruptions import shown_status
from evals.store.reader import Reader
from evals.store.results import searched_text
from evals.util.jsontext import JsonObject
from evals.util.text import visible

MAX_TRACE_BYTES = 25 * 2**20
"""Compressed. Beyond this a report no longer fits in an email, and the viewer serves better."""

# Traces are much alike, so they shrink far more together; but one is opened by unpacking them all.
_BUNDLE_CHARACTERS = 2**20


class _Bundles:
    """Traces, packed some tasks at a time."""

    def __init__(self) -> None:
        self.packed: list[str] = []
        self._open: list[str] = []
        self._characters = 0
        self.is_full = False

    def add(self, traces: list[JsonObject]) -> tuple[int, int]:
        """Gives the number of their bundle, and their place in it."""
        where = len(self.packed), len(self._open)
        self._open.append(json.dumps(traces, ensure_ascii=False))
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
    with reader.at_one_moment():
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
    row, records = part.grid.row_in_full(key)
    cells = [cell for cell in row.cells if cell]
    where = None
    if not bundles.is_full:
        traces = [_trace(reader, part, record) for record in records]
        pairs = [_side_by_side(reader, part, c, row.task_id) for c in cells if c.change]
        where = bundles.add(traces + pairs)
    return {
        "id": row.task_id,
        "html": macro("grid.html", "row")(row, part.links),
        "marks": {cell.run.id: part.grid.marks(key, cell.run.id) for cell in cells},
        "trials": [
            {"run": record.run.id, "marks": sorted({*_marks(record)})} for record in records
        ],
        "traces": where,
    }


def _marks(record: TrialRecord) -> Iterator[str]:
    yield mark(status=record.trial.status)
    yield from (mark(tool=call.name) for call in record.trace.tool_calls)
    yield from (mark(tag=tag) for tag in record.task.tags)
    for finding in record.findings:
        yield mark(finding=finding.kind)
        if finding.primary:
            yield mark(cause=finding.kind)
        if finding.expected and finding.kind in ("wrong_tool", "missing_call"):
            chosen = finding.tool if finding.kind == "wrong_tool" else NO_CALL
            yield mark(expected=finding.expected, chosen=chosen)


def _trace(reader: Reader, part: Part, record: TrialRecord) -> JsonObject:
    run, trial = record.run, record.trial
    sign, status = macro("blocks.html", "sign")(trial.status), shown_status(run, trial)
    return {
        "href": part.links.trial(run.id, trial.task_id, trial.repeat),
        "run": run.id,
        "tab": f"{sign} {trial.repeat if run.repeats > 1 else status}",
        "title": f"Repeat {trial.repeat}: {status}",
        "tone": trial.status,
        "text": visible(searched_text(reader, record.key)),
        "html": render("trial.html", record=record),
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
