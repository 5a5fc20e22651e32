"""How often the real gate fails the fall that the audit says it would probably notice.

python -m tests.benchmarks.smallest_fall [ROUNDS]
"""

import sys
from collections import Counter

import numpy as np

from evals.auditing.sensitivity import smallest_fall
from evals.gating.evidence import stages_of
from evals.gating.verdict import GateVerdict
from tests.benchmarks.gate import gate_once

RATES = {
    "Beta(0.5, 0.5)": lambda random, tasks: random.beta(0.5, 0.5, tasks),
    "all at 50%": lambda _, tasks: np.full(tasks, 0.5),
    "all at 95%": lambda _, tasks: np.full(tasks, 0.95),
}


def noticed(draw, tasks, rounds, has_old_agent):
    """The mean fall that the audit names from a baseline, and the share that the gate fails."""
    random, falls, failed = np.random.default_rng(1), [], 0
    for _ in range(rounds):
        rates = draw(random, tasks)
        baseline = Counter((passes / 5, 5) for passes in random.binomial(5, rates).tolist())
        falls.append(smallest_fall(baseline, stages_of(5, has_old_agent)) or rates.mean())
        after = rates * max(1 - falls[-1] / rates.mean(), 0)
        decision = gate_once(rates, after, random, has_old_agent=has_old_agent)
        failed += decision.verdict is GateVerdict.REGRESSED
    return np.mean(falls), failed / rounds


if __name__ == "__main__":
    rounds = int(sys.argv[1]) if sys.argv[1:] else 300
    print("| pass rates | tasks | with the old agent | without it |")
    for name, draw in RATES.items():
        for tasks in (10, 50, 200):
            figures = [noticed(draw, tasks, rounds, has_old) for has_old in (True, False)]
            cells = [f"{fall * 100:.0f} points, {share:.0%}" for fall, share in figures]
            print(f"| {name} | {tasks} | {' | '.join(cells)} |", flush=True)
