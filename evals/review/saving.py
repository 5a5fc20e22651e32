"""Checking and saving the label that a person gives, on the command line or in the viewer."""

import contextlib
from dataclasses import asdict, dataclass

from evals.core.results import RunStatus, Status, TrialRecord
from evals.review.labels import UNFINISHED, Label, labels_of
from evals.store.changes import now
from evals.store.labels import put_label
from evals.store.reader import Reader
from evals.store.writer import Writer
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count
from evals.util.threads import wait_for

LONGEST_NOTE = 10_000


@dataclass(frozen=True, slots=True)
class Loaded:
    """The note and the faulty step that a page showed before they were edited."""

    note: str = ""
    step: int | None = None


def save_label(
    reader: Reader,
    reference: str,
    task_id: str,
    repeat: int | None,
    verdict: str | None,
    note: str | None,
    step: int | None,
    loaded: Loaded | None = None,
) -> JsonObject:
    """Label a trial "pass" or "fail", and return its row of the table `labels`.

    What is left out stays as it was. A page says instead what it had `loaded`, so that it
    overwrites nothing that was stored since.
    """
    run = reader.find_run(reference)
    with contextlib.ExitStack() as stack:
        # A run in progress is locked by its own process, which never changes a finished trial.
        if run.status is not RunStatus.RUNNING:
            run = stack.enter_context(reader.locked(run))
        record = reader.record(run, task_id, repeat)
        trial = (record.task.id, record.trial.repeat)
        earlier = labels_of(reader, run).get(trial)
        if earlier:
            if verdict is None and earlier.passed:
                step = None
            verdict = earlier.label if verdict is None else verdict
            note = _merged_note(earlier.note or "", note, loaded)
            is_same_step = step == (loaded.step if loaded else None)
            if is_same_step and verdict == "fail":
                step = earlier.step
        label = _new_label(record, verdict, note, step)
        wait_for(_write(reader, record, label))
        stored = labels_of(reader, run)[trial]  # as the writer left it, with credentials hidden
    return {"run_id": run.id, "task_id": trial[0], "repeat": trial[1], **asdict(stored)}


def _merged_note(stored: str, given: str | None, loaded: Loaded | None) -> str:
    """Return the note to store. Where two were written apart, it holds both."""
    if given is None or (loaded and given == loaded.note):
        return stored
    if loaded is None:
        return given
    written_since = stored.removesuffix(loaded.note.strip()).strip()
    return given if written_since in given else f"{written_since}\n\n{given}"


def _new_label(
    record: TrialRecord, verdict: str | None, note: str | None, step: int | None
) -> Label:
    if verdict not in ("pass", "fail"):
        raise InputError(f'the label is "{clip(str(verdict))}". Write pass or fail.')
    if record.trial.status in UNFINISHED:
        state = "has not ended" if record.trial.status is Status.RUNNING else "ended in an error"
        raise InputError(
            f'repeat {record.trial.repeat} of the task "{record.task.id}" {state}, so there is'
            " nothing to label yet. Finish it with `evals resume`, or label another repeat."
        )
    if note and len(note) > LONGEST_NOTE:
        raise InputError(f"the note has {len(note):,} characters. Keep to {LONGEST_NOTE:,}.")
    if step is not None and verdict == "pass":
        raise InputError("a trial that passes has no faulty step. Leave the step out.")
    if step is not None and not 1 <= step <= record.trace.steps:
        raise InputError(f"there is no step {step}: it has {count(record.trace.steps, 'step')}.")
    note = (note or "").strip()
    return Label("pass" if verdict == "pass" else "fail", note or None, step, now())


async def _write(reader: Reader, record: TrialRecord, label: Label) -> None:
    key = (record.run.id, record.task.id, record.trial.repeat)
    async with Writer(reader.path) as writer:
        await writer.commit(lambda db: put_label(db, *key, asdict(label)))
