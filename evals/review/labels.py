"""A person's verdict on a trial, and the labels that a run has."""

from dataclasses import dataclass
from typing import Literal

from evals.core.results import Run, Status
from evals.store.reader import Reader
from evals.store.results import label_rows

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
    return {(id, repeat): Label(*label) for id, repeat, *label in label_rows(reader, run)}
