"""The gate's table in docs/statistics.md, from the product's own decision code.

EVALS_TEST_DATA=FOLDER python -m tests.benchmarks.gate [ROUNDS]
"""

import csv
import sys
from collections import defaultdict

import numpy as np

from evals.config.suite import GateRules
from evals.core.results import Status
from evals.core.task_results import TaskResult
from evals.gating.evidence import Evidence
from evals.gating.samples import Sample
from evals.gating.verdict import GateVerdict, decide
from tests.support.needs import public_data

TASKS = 50
OUTCOMES = (Sample(Status.FAILED), Sample(Status.PASSED))
RULES = GateRules()


def scaled(number, share):
    """Some of the most reliable tasks keep a share of their pass rate."""

    def change(rates, random):
        best_first = np.lexsort((random.random(len(rates)), -np.minimum(rates, 0.9)))
        return np.where(np.isin(np.arange(len(rates)), best_first[:number]), share, 1) * rates

    return change


CHANGES = {
    "unchanged": scaled(0, 1),
    "1 task to 0": scaled(1, 0),
    "1 to a tenth": scaled(1, 0.1),
    "3 to 30%": scaled(3, 0.3),
    "5 halved": scaled(5, 0.5),
    "10 points evenly": lambda rates, _: rates * max(1 - 0.1 / rates.mean(), 0),
}
MADE_UP = {
    "Beta(0.64, 0.88)": lambda random: random.beta(0.64, 0.88, TASKS),
    **{f"all at {r:.0%}": lambda _, r=r: np.full(TASKS, r) for r in (0.5, 0.85, 0.95)},
}


def mcpmark():
    """Draws tasks, with their pass rates, from one of the models that pass over 30%."""
    outcomes = defaultdict(lambda: defaultdict(list))
    for row in csv.DictReader((public_data("outcomes") / "mcpmark.csv").read_text().splitlines()):
        outcomes[row["model"]][row["task"]].append(row["passed"] == "true")
    rates = (np.array(list(map(np.mean, tasks.values()))) for tasks in outcomes.values())
    models = [one for one in rates if one.mean() > 0.3]
    return lambda random: random.choice(models[random.integers(len(models))], TASKS, replace=False)


def gate_once(before, after, random, rules=RULES, **options):
    passes = random.binomial(5, before)
    evidence = Evidence(
        {str(i): TaskResult(int(k), 5) for i, k in enumerate(passes)}, rules, **options
    )
    while wanted := evidence.wanted():
        for one, luck in zip(wanted, random.random(len(wanted)), strict=True):
            rate = (before if one.is_old else after)[int(one.task_id)]
            evidence.add(one, OUTCOMES[int(luck < rate)])
    return decide(evidence)


def gate_figures(draw, change, rounds, has_old_agent=True):
    """How often the gate fails the change, and the mean number of trials that it uses."""
    random, failed, trials = np.random.default_rng(1), 0, 0
    for _ in range(rounds):
        rates = draw(random)
        after = CHANGES[change](rates, random)
        decision = gate_once(rates, after, random, has_old_agent=has_old_agent)
        failed += decision.verdict is GateVerdict.REGRESSED
        trials += decision.trials
    return failed / rounds, trials / rounds


if __name__ == "__main__":
    rounds, real = int(sys.argv[1]) if sys.argv[1:] else 2000, mcpmark()
    rows = [("mcpmark", real, True), ("mcpmark, no old agent", real, False)]
    print("| noise |", " | ".join(CHANGES), "|")
    for name, draw, has_old in [*rows, *((name, draw, True) for name, draw in MADE_UP.items())]:
        cells = (gate_figures(draw, change, rounds, has_old) for change in CHANGES)
        print(
            f"| {name} |", " | ".join("{:.1%} ({:.0f})".format(*c) for c in cells), "|", flush=True
        )
