"""Checking a person's verdict on a trial, and storing it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from evals.core.results import RunStatus, Status, TrialRecord
from evals.store.changes import now
from evals.store.labels import UNFINISHED, Label, put_label
from evals.store.locks import holding
from evals.store.reader import Reader
from evals.store.writer import Writer
from evals.util.errors import InputError
from evals.util.text import clip, count
from evals.util.threads import wait_for

LONGEST_NOTE = 10_000


def new_label(record: TrialRecord, verdict: str, note: str | None, step: int | None) -> Label:
    if verdict not in ("pass", "fail"):
        raise InputError(f'the label is "{clip(str(verdict))}". Write pass or fail.')
    if (status := record.trial.status) in UNFINISHED:
        state = "has not ended" if status is Status.RUNNING else "ended in an error"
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
    return Label("pass" if verdict == "pass" else "fail", (note or "").strip() or None, step, now())


@contextlib.contextmanager
def record_to_label(
    reader: Reader, reference: str, task_id: str, repeat: int | None
) -> Iterator[TrialRecord]:
    """Give a trial, and hold its run's lock meanwhile.

    A run in progress is held by its own process, which never changes a trace that has a verdict.
    So its finished trials can be reviewed while the rest run.
    """
    run = reader.find_run(reference)
    with contextlib.ExitStack() as stack:
        if run.status is not RunStatus.RUNNING:
            run = stack.enter_context(holding(reader, run))
        yield reader.record(run, task_id, repeat)


def save_label(path: Path, record: TrialRecord, label: Label) -> None:
    trial = (record.task.id, record.trial.repeat)

    async def write() -> None:
        async with Writer(path) as writer:
            await writer.commit(lambda db: put_label(db, record.run.id, trial, label))

    wait_for(write())
