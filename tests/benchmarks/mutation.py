"""How often `evals audit --mutate` calls a rule rightly, and how many trials that takes.

It simulates a model on the product's own decision code, and tries the tasks in a random order.
python -m tests.benchmarks.mutation [ROUNDS]
"""

import sys
from collections import Counter

import numpy as np

from evals.auditing.rule_evidence import RuleEvidence, first_trials_wanted
from evals.core.results import Status
from evals.gating.samples import Sample, Samples

OUTCOMES = (Sample(Status.FAILED), Sample(Status.PASSED))
RIGHT = 0.9
RULES, TESTED = 10, 8


def audit_once(tasks, noticing, by_luck, random):
    """Return how many tested and untested rules are called rightly, and the trials run."""
    ids = [str(n) for n in range(tasks)]
    first = {id: Samples(id) for id in ids}
    while wanted := first_trials_wanted(first):
        for one in wanted:
            first[one.task_id].add(OUTCOMES[int(random.random() < RIGHT)])
    passing = {id: samples.result for id, samples in first.items() if samples.result.passed}
    trials, right, of_whole_prompt = sum(len(one.all) for one in first.values()), Counter(), {}
    for rule in range(RULES):
        needing = random.choice(ids, noticing if rule < TESTED else 0, replace=False)
        evidence = RuleEvidence(passing, random.permutation(list(passing)).tolist())
        while wanted := evidence.wanted():
            for one in wanted:
                rate = by_luck if one.task_id in needing and not one.is_old else RIGHT
                sample = OUTCOMES[int(random.random() < rate)]
                evidence.add(one, of_whole_prompt.setdefault(one, sample) if one.is_old else sample)
                trials += not one.is_old
        right[rule < TESTED] += bool(evidence.task_ids) == (rule < TESTED)
    return right[True], right[False], trials + len(of_whole_prompt)


def figures(tasks, noticing, by_luck, rounds):
    """Return the shares of all rules and of untested ones called rightly, and that of trials."""
    random = np.random.default_rng(1)
    audits = [audit_once(tasks, noticing, by_luck, random) for _ in range(rounds)]
    tested, untested, trials = np.mean(audits, axis=0)
    return (tested + untested) / RULES, untested / (RULES - TESTED), trials / (5 * tasks * RULES)


if __name__ == "__main__":
    rounds = int(sys.argv[1]) if sys.argv[1:] else 300
    print("| tasks | that need a rule | pass without it | rules right | untested right | trials |")
    for tasks, noticing in ((10, 1), (20, 1), (20, 2), (50, 1), (50, 5)):
        for by_luck in (0, 0.1):
            shares = (f"{share:.1%}" for share in figures(tasks, noticing, by_luck, rounds))
            print(f"| {tasks} | {noticing} | {by_luck:.0%} |", " | ".join(shares), "|", flush=True)
