"""Which trials a review walks through. All that chooses them is in the URL."""

import heapq
from dataclasses import dataclass, fields
from hashlib import blake2b
from typing import Self

from evals.core.results import Run
from evals.present.viewer.query import Query
from evals.review.agreement import agreements
from evals.store.labels import TrialId, finished_trials
from evals.store.reader import Reader
from evals.store.search import Filters


@dataclass(frozen=True, slots=True)
class Queue:
    filters: Filters
    disagree: bool
    """Whether to take the labelled trials that a judge contradicts."""
    sample: int | None
    seed: str

    @classmethod
    def of(cls, query: Query) -> Self:
        filters = Filters(**{field.name: query.text(field.name) for field in fields(Filters)})
        disagree = query.text("disagree") not in ("", "0")
        return cls(filters, disagree, query.number("sample"), query.text("seed"))

    def trials(self, reader: Reader, run: Run) -> list[TrialId]:
        trials = finished_trials(reader, run, self.filters)
        if self.disagree:
            found = agreements(reader, run)
            disputed = {trial for one in found for trial in (*one.false_passes, *one.false_fails)}
            trials = [trial for trial in trials if trial in disputed]
        return heapq.nsmallest(self.sample, trials, self._lot) if self.sample else trials

    def _lot(self, trial: TrialId) -> bytes:
        """A trial's own, so that a sample holds still as labels come, and grows by adding to it."""
        return blake2b(repr((self.seed, trial)).encode(), digest_size=8).digest()
