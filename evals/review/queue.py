"""Which trials a review walks through, and in what order."""

import heapq
import math
import random
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import chain

from evals.core.results import Run, Status
from evals.review.agreement import agreements, disputes
from evals.review.corrected import MOST_NEEDED, least_labels
from evals.review.labels import UNFINISHED, Label, TrialId
from evals.store.reader import Reader
from evals.store.search import Filters, matching_trials
from evals.store.strata import changed_trials


@dataclass(frozen=True, slots=True)
class Queued:
    trials: Collection[TrialId]
    order: Iterator[TrialId]
    """The same trials, put in order as they are read. A page seldom needs more than a few."""


@dataclass(frozen=True, slots=True)
class Queue:
    filters: Filters
    disagree: bool
    """Whether to take only the labelled trials that a judge contradicts."""
    sample: int | None
    seed: str

    def trials(self, reader: Reader, run: Run, labels: Mapping[TrialId, Label]) -> Queued:
        filters = self.filters
        if filters.label == "none":  # review passes over labelled trials, and must keep its order
            filters = replace(filters, label="")
        statuses = matching_trials(reader, run, filters, without=UNFINISHED)
        if not (self.disagree or self.sample):
            labelled = dict.fromkeys(sorted(labels, key=lambda trial: labels[trial].labelled_at))
            changed = changed_trials(reader, run)
            return Queued(statuses, order_to_label(statuses, changed, labelled, run.id + self.seed))
        trials = list(statuses)
        if self.disagree:
            disputed = {trial for trial, _ in disputes(agreements(reader, run))}
            trials = [trial for trial in trials if trial in disputed]
        if self.sample:
            trials = heapq.nsmallest(self.sample, trials, key=self._random_key)
        return Queued(set(trials), iter(trials))

    def _random_key(self, trial: TrialId) -> bytes:
        """Hash a trial, so that a sample is the same each time, and a larger one includes it."""
        return blake2b(repr((self.seed, trial)).encode(), digest_size=8).digest()


def order_to_label(
    statuses: Mapping[TrialId, str],
    changed: Collection[TrialId],
    labelled: Collection[TrialId],
    seed: str,
) -> Iterator[TrialId]:
    """Order trials so that labelling the first few gives a corrected pass rate with no bias.

    The labelled ones lead, and the unscored ones, which that rate leaves out, come last.
    """
    strata: defaultdict[tuple[str, bool], list[TrialId]] = defaultdict(list)
    for trial, status in statuses.items():
        strata[status, trial in changed].append(trial)
    unscored = [t for t in strata.pop((Status.UNSCORED, False), []) if t not in labelled]
    if all(len(trials) <= MOST_NEEDED for trials in strata.values()):
        return iter(statuses)  # all of them need a label, so their order does not matter
    done = [trial for trial in labelled if trial in statuses]
    return chain(done, _interleaved(list(strata.values()), labelled, seed), unscored)


def _interleaved(
    strata: list[list[TrialId]], labelled: Collection[TrialId], seed: str
) -> Iterator[TrialId]:
    """Yield the trials that have no label, at random within each stratum.

    A labelled trial uses up one of its stratum's first turns. So a stratum that is short of
    labels comes sooner, and giving a label leaves the other trials in their order.
    """
    queues = []
    for number, trials in enumerate(strata):
        # Unlike a shuffle, this keeps the earlier trials' order as a run in progress adds more.
        chance = random.Random(f"{seed} {number}")
        in_order = sorted(trials, key=lambda _: chance.random())
        in_order.sort(key=lambda trial: trial not in labelled)
        queues.append(deque(in_order))
    turns = _turns([len(trials) for trials in strata], seed)
    while any(queues):
        queue = queues[next(turns)]
        if not queue:
            continue
        trial = queue.popleft()
        if trial not in labelled:
            yield trial


def _turns(sizes: list[int], seed: str) -> Iterator[int]:
    """Yield the stratum of each next trial: first for the labels that are needed, then without end.

    The turns are random, so that no pattern gives a verdict away. A small stratum gets more than
    its share, since it is usually where people and the scorers disagree most.
    """
    chance = random.Random(seed)
    needed = []
    for stratum, size in enumerate(sizes):
        needed += [stratum] * least_labels(size, sum(sizes))
    chance.shuffle(needed)
    yield from needed
    weights = [math.sqrt(size) for size in sizes]
    while True:
        yield from chance.choices(range(len(sizes)), weights, k=100)
