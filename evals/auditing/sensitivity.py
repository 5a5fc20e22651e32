"""The smallest fall in the pass rate that the gate's check of the score would probably notice.

The fall is spread evenly: each task keeps the same share of its passes. That is the hardest kind
to see, as the gate's other checks look at one task at a time.
"""

import math
from collections import Counter
from collections.abc import Mapping
from statistics import NormalDist

from evals.auditing.problems import Sensitivity
from evals.auditing.subject import Subject
from evals.config.suite import GateRules
from evals.core.task_results import TaskResult
from evals.drivers.registry import driver_of
from evals.gating.evidence import FULL_REPEATS, stages_of
from evals.models.catalog import repeats_are_copies

PROBABLY = 0.8
_HALVINGS = 16
_NORMAL = NormalDist()

Tasks = Mapping[tuple[float, int], float]
"""How many tasks have each pass rate and each number of trials in the baseline."""
Stages = Mapping[int, float]
"""For each number of trials a task, the p-value above which the gate's check ends."""


def sensitivity_of(
    subject: Subject, baseline: Mapping[str, TaskResult], rules: GateRules
) -> Sensitivity:
    """Find the smallest fall for a run. `baseline` is empty if none has been recorded."""
    name, dataset = subject.spec.name, subject.spec.dataset
    recorded = []
    for task in dataset if baseline else ():
        result = baseline.get(task.id)
        if result and result.scored and result.digest == task.digest:
            recorded.append(result)
    is_unmixed = all(result.passed in (0, result.scored) for result in recorded)
    if is_unmixed and repeats_are_copies(subject.agent.as_json({})):
        allowed = rules.allow_broken if isinstance(rules.allow_broken, int) else 0
        tasks = len(recorded) or len(dataset)
        passing = sum(result.passed > 0 for result in recorded) if recorded else tasks
        fall = (allowed + 1) / tasks if allowed < passing else None
        return Sensitivity(name, fall, "as at temperature 0 each task that breaks is seen")
    uses_pairs = rules.rerun_baseline and driver_of(subject.spec.agent.data).runs_here
    stages = stages_of(FULL_REPEATS, uses_pairs)
    if recorded:
        rates = Counter((result.rate, result.scored) for result in recorded)
        return Sensitivity(name, smallest_fall(rates, stages), "by the baseline's pass rates")
    basis = "if about half of the trials pass. A baseline would tell more exactly"
    return Sensitivity(name, smallest_fall(typical_tasks(len(dataset)), stages), basis)


def typical_tasks(number: int) -> Tasks:
    """Return what the gate too assumes: most tasks nearly always pass, or nearly always fail."""
    levels = 12
    rates = [math.sin((level + 0.5) / levels * math.pi / 2) ** 2 for level in range(levels)]
    return {(rate, FULL_REPEATS): number / levels for rate in rates}


def smallest_fall(tasks: Tasks, stages: Stages) -> float | None:
    """Find, by halving, the loss of pass rate at which the gate probably fails."""
    if _chance_to_notice(tasks, stages, kept=0) < PROBABLY:
        return None
    noticed, missed = 0.0, 1.0
    for _ in range(_HALVINGS):
        kept = (noticed + missed) / 2
        if _chance_to_notice(tasks, stages, kept) >= PROBABLY:
            noticed = kept
        else:
            missed = kept
    pass_rate = sum(rate * number for (rate, _), number in tasks.items()) / sum(tasks.values())
    return pass_rate * (1 - noticed)


def _chance_to_notice(tasks: Tasks, stages: Stages, kept: float) -> float:
    """Return the chance that the check gets through each of its stages, and fails the gate.

    The stages share their trials, so taking them as independent errs on the careful side.
    """
    return math.prod(_chance_below(limit, tasks, kept, depth) for depth, limit in stages.items())


def _chance_below(limit: float, tasks: Tasks, kept: float, depth: int) -> float:
    """Approximate the chance that `fall_p_value` is at most `limit` after `depth` trials a task.

    That test sets the passes that the new agent lacks against their spread under shuffling.
    """
    lacking = spread = shuffled_spread = 0.0
    for (old_rate, recorded), number in tasks.items():
        new_rate, trials = old_rate * kept, recorded + depth
        old_spread = recorded * old_rate * (1 - old_rate)
        new_spread = depth * new_rate * (1 - new_rate)
        lacking += number * recorded * depth * (old_rate - new_rate) / trials
        spread += number * (depth**2 * old_spread + recorded**2 * new_spread) / trials**2
        passes = recorded * old_rate + depth * new_rate
        passes_times_failures = passes * (trials - passes) - old_spread - new_spread
        weight = recorded * depth / (trials**2 * (trials - 1))
        shuffled_spread += number * weight * passes_times_failures
    half_a_pass = 0.5  # passes are whole numbers
    needed = _NORMAL.inv_cdf(1 - limit) * math.sqrt(max(shuffled_spread, 0)) + half_a_pass
    if not spread:
        return float(lacking >= needed)
    return _NORMAL.cdf((lacking - needed) / math.sqrt(spread))
