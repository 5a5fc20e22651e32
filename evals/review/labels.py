"""A person's verdict on a trial, and the labels that a run has."""

from dataclasses import asdict, dataclass
from typing import Literal

from evals.core.results import Run, Status
from evals.store.changes import Changes
from evals.store.labels import has_label_since, label_rows, put_label
from evals.store.reader import Reader

TrialId = tuple[str, int]
"""A task's id and a repeat."""

UNFINISHED = (Status.RUNNING, Status.ERROR)
"""These trials take no label: resuming changes them, and nobody would have read the new trace."""


@dataclass(frozen=True, slots=True)
class Label:
    label: Literal["pass", "fail"]
    note: str | None
    step: int | None
    """Where a failed trial went wrong."""
    labelled_at: str

    @property
    def passed(self) -> bool:
        return self.label == "pass"


def labels_of(reader: Reader, run: Run) -> dict[TrialId, Label]:
    labels = {}
    for row in label_rows(reader, run):
        trial = (row["task_id"], row["repeat"])
        labels[trial] = Label(row["label"], row["note"], row["step"], row["labelled_at"])
    return labels


def merge_label(db: Changes, run_id: str, trial: TrialId, label: Label) -> None:
    """Store an imported label, unless the trial has been labelled here since."""
    if not has_label_since(db, run_id, *trial, label.labelled_at):
        put_label(db, run_id, *trial, asdict(label))
