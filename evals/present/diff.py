"""A diff of two trials, in words and a table."""

from collections.abc import Iterator

from evals.core.results import Status, TrialRecord
from evals.diagnosis.diff import DiffKind, DiffRow, TraceDiff
from evals.present.blocks import Cells, Heading, Line, Screen, Section, Table, Tone
from evals.present.documents import diff_document
from evals.present.runs import shown_status
from evals.traces.steps import Step, call_text
from evals.util.text import clip

_MOST_DETAILS = 20
_HEADLINES = {
    DiffKind.ACTION: "The calls first differ at {}.",
    DiffKind.PROSE: "The tools are the same. The first difference is at {}, in a text argument.",
    DiffKind.RESULT: "The calls are the same. The first difference is at {}, in a tool's result.",
    DiffKind.ANSWER: "The calls are the same. The first difference is at {}, in the answer.",
    DiffKind.WORDING: "The calls are the same. The first difference is at {}, in the wording.",
}


def diff_screen(diff: TraceDiff) -> Screen:
    rows: list[Cells] = []
    details = []
    for row in diff.rows:
        sign = Line(mark(row), "bad" if row is diff.divergence else "dim")
        tone: Tone = "" if row.differences else "dim"
        rows.append([sign, Line(_step(row.a), tone), Line(_step(row.b), tone)])
        details += [Line(f"{place(row).capitalize()}: {text}") for text in row.differences]
    table = Table(["", _side(diff.a), _side(diff.b)], rows=rows)
    summary: Section = [divergence(diff), *details[:_MOST_DETAILS], *caveats(diff)]
    return Screen(lambda: diff_document(diff), [[table], summary])


def divergence(diff: TraceDiff) -> Heading:
    if not (diff.a.trace.shows_calls and diff.b.trace.shows_calls):
        a, b = diff.a.trace, diff.b.trace
        answers = "the same" if (a.output, a.log) == (b.output, b.log) else "different"
        return Heading(f"The steps of at least one trial were not seen. The answers are {answers}.")
    if diff.divergence and diff.kind:
        return Heading(_HEADLINES[diff.kind].format(place(diff.divergence)))
    return Heading("The trials make the same calls and give the same answer.")


def caveats(diff: TraceDiff) -> Iterator[Line]:
    """Say what a reader should know before taking the first difference for the cause."""
    for row in diff.rows:
        earlier = [text for kind, text in row.lesser if kind in (DiffKind.PROSE, DiffKind.RESULT)]
        if earlier:
            yield Line(f"Before that, at {place(row)}: {earlier[0]}", "warn")
            break
    statuses = {diff.a.trial.status, diff.b.trial.status}
    if not statuses <= {Status.PASSED, Status.FAILED}:
        yield Line("At least one trial has no verdict: it neither passed nor failed.", "warn")
    elif len(statuses) == 1:
        yield Line(f"Both trials {diff.a.trial.status}.", "warn")


def mark(row: DiffRow) -> str:
    if row.differences:
        return "≠"
    return "=" if row.a and row.b and not row.lesser else "≈"


def place(row: DiffRow) -> str:
    """Name a row's step, with both numbers if they differ between the trials."""
    numbers = dict.fromkeys(str(step.number) for step in (row.a, row.b) if step)
    return f"step {' / '.join(numbers)}"


def next_step(diff: TraceDiff, row: DiffRow) -> Step | None:
    """Return the step that comes next on the side which has none in this row."""
    for later in diff.rows[diff.rows.index(row) :]:
        step = later.b if row.a else later.a
        if step:
            return step
    return None


def _side(record: TrialRecord) -> str:
    status = shown_status(record.run, record.trial)
    return f"{record.run.name}, repeat {record.trial.repeat}: {status}"


def _step(step: Step | None) -> str:
    if step is None:
        return ""
    if not step.calls:
        return f"{step.number}. {clip(step.text, 240) or '(no reply)'}"
    lines = []
    for call in step.calls:
        lines.append(clip(call_text(call), 200))
        result = clip(call.message.content, 120)
        if result:
            lines.append(f"→ {result}")
    return f"{step.number}. " + "\n   ".join(lines)
