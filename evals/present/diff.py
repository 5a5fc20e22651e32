"""A diff of two trials, in words and a table."""

from collections.abc import Iterator

from evals.core.results import Status, TrialRecord
from evals.diagnosis.diff import DiffKind, DiffRow, TraceDiff
from evals.present.blocks import Heading, Line, Screen, Section, Table
from evals.present.documents import diff_document
from evals.present.runs import shown_status
from evals.traces.steps import Step, call_text
from evals.util.text import clip

_MOST_DETAILS = 20
_PARTINGS = {
    DiffKind.ACTION: "The trials first part at {}.",
    DiffKind.PROSE: "The trials call the same tools, and first part at {}, in an argument's words.",
    DiffKind.RESULT: "The trials make the same calls, and first part at {}, in a tool's result.",
    DiffKind.ANSWER: "The trials make the same calls, and first part at {}, in the answer.",
    DiffKind.WORDING: "The trials make the same calls, and first part at {}, in their words.",
}


def diff_sections(diff: TraceDiff) -> list[Section]:
    rows: list[tuple[str | Line, ...]] = [
        (
            Line(mark(row), "bad" if row is diff.divergence else "dim"),
            *(Line(_step(step), "" if row.differences else "dim") for step in (row.a, row.b)),
        )
        for row in diff.rows
    ]
    details = [
        Line(f"{place(row).capitalize()}: {difference}")
        for row in diff.rows
        for difference in row.differences
    ]
    return [
        [Table(["", _side(diff.a), _side(diff.b)], rows=rows)],
        [divergence(diff), *details[:_MOST_DETAILS], *caveats(diff)],
    ]


def divergence(diff: TraceDiff) -> Heading:
    if not (diff.a.trace.shows_calls and diff.b.trace.shows_calls):
        answers = "the same" if diff.a.trace.output == diff.b.trace.output else "different"
        return Heading(f"The steps of a trial were not seen. The answers are {answers}.")
    if (row := diff.divergence) and diff.kind:
        return Heading(_PARTINGS[diff.kind].format(place(row)))
    return Heading("The trials make the same calls and give the same answer.")


def caveats(diff: TraceDiff) -> Iterator[Line]:
    """What a reader should know before taking the parting for the cause."""
    for row in diff.rows:
        if earlier := [
            text for kind, text in row.lesser if kind in (DiffKind.PROSE, DiffKind.RESULT)
        ]:
            yield Line(f"Before that, at {place(row)}: {earlier[0]}", "warn")
            break
    statuses = {diff.a.trial.status, diff.b.trial.status}
    if not statuses <= {Status.PASSED, Status.FAILED}:
        yield Line("A trial here has no verdict, so this is no pass against a failure.", "warn")
    elif len(statuses) == 1:
        yield Line(f"Both trials {diff.a.trial.status}.", "warn")


def mark(row: DiffRow) -> str:
    return "≠" if row.differences else "≈" if row.lesser or not (row.a and row.b) else "="


def place(row: DiffRow) -> str:
    return "step " + " / ".join(dict.fromkeys(str(step.number) for step in (row.a, row.b) if step))


def _side(record: TrialRecord) -> str:
    status = shown_status(record.run, record.trial)
    return f"{record.run.name}, repeat {record.trial.repeat}: {status}"


def _step(step: Step | None) -> str:
    if step is None:
        return ""
    lines = [
        clip(call_text(call), 200) + (f"\n   → {result}" if result else "")
        for call in step.calls
        for result in [clip(call.message.content, 120)]
    ]
    return f"{step.number}. " + "\n   ".join(lines or [clip(step.text, 240) or "(no reply)"])


def diff_screen(diff: TraceDiff) -> Screen:
    return Screen(lambda: diff_document(diff), diff_sections(diff))
