"""Which trials a review walks through."""

import heapq
from dataclasses import dataclass
from hashlib import blake2b

from evals.core.results import Run
from evals.review.agreement import agreements, disputes
from evals.review.labels import UNFINISHED, TrialId
from evals.store.reader import Reader
from evals.store.search import Filters, matching_trials


@dataclass(frozen=True, slots=True)
class Queue:
    filters: Filters
    disagree: bool
    """Whether to take only the labelled trials that a judge contradicts."""
    sample: int | None
    seed: str

    def trials(self, reader: Reader, run: Run) -> list[TrialId]:
        trials = matching_trials(reader, run, self.filters, without=UNFINISHED)
        if self.disagree:
            disputed = {trial for trial, _ in disputes(agreements(reader, run))}
            trials = [trial for trial in trials if trial in disputed]
        if self.sample:
            return heapq.nsmallest(self.sample, trials, key=self._random_key)
        return trials

    def _random_key(self, trial: TrialId) -> bytes:
        """Hash a trial, so that a sample is the same each time, and a larger one includes it."""
        return blake2b(repr((self.seed, trial)).encode(), digest_size=8).digest()
