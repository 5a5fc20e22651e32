"""How often the recommended run is truly more than the margin behind, for docs/statistics.md.

python -m tests.benchmarks.recommendation
"""

from functools import partial

import numpy as np

from evals.comparison.ranking import rank
from tests.benchmarks.race import REPEATS, mcpmark
from tests.comparison.made_results import results_of

MARGIN, RUNS, DRAWS = 0.05, 10, 2000


def outcome(passes, repeats, truths):
    """Whether the choice is wrong, is called a guess, is wrong and no guess, and is not the best.

    The worse a run truly is, the less it costs, so that the price always tempts.
    """
    runs = [results_of(str(n), row, repeats, cost=truths[n]) for n, row in enumerate(passes)]
    ranking = rank(runs, MARGIN)
    chosen = ranking.recommended or ranking.best  # none is recommended if none passes a task
    is_wrong = truths[int(chosen.results.name)] < truths.max() - MARGIN
    return is_wrong, not chosen.is_within, is_wrong and chosen.is_within, chosen is not ranking.best


def published_rates():
    """Each model's share of passes on each task."""
    tables = list(mcpmark().values())
    tasks = sorted({task for task, _ in tables[0]})
    repeats = range(1, REPEATS + 1)
    return np.array([[[t[task, r] for r in repeats] for task in tasks] for t in tables]).mean(2)


def recorded(rates, random, tasks, repeats):
    """Ten models, on tasks and trials that are drawn with replacement."""
    rates = rates[random.choice(len(rates), RUNS, replace=False)]
    drawn = rates[:, random.integers(rates.shape[1], size=tasks)]
    return outcome(random.binomial(repeats, drawn), repeats, rates.mean(axis=1))


def just_outside(random, tasks, repeats, runs=RUNS):
    """The hardest case: every other run lies just beyond the margin."""
    mean = 0.64 / (0.64 + 0.88)
    scales = np.array([1] + [1 - (MARGIN + 0.001) / mean] * (runs - 1))
    rates = np.outer(scales, random.beta(0.64, 0.88, tasks))
    return outcome(random.binomial(repeats, rates), repeats, scales * mean)


def main():
    random = np.random.default_rng(0)
    rows = [
        (
            "mcpmark",
            partial(recorded, published_rates()),
            [(6, 1), (30, 1), (127, 1), (127, 4), (500, 1)],
        ),
        ("nine runs 5.1 points behind one", just_outside, [(127, 1), (500, 1)]),
        ("one run 5.1 points behind another", partial(just_outside, runs=2), [(127, 1)]),
    ]
    print("| runs | tasks | repeats | wrong | a guess | wrong, and no guess | not the best |")
    print("|---|---|---|---|---|---|---|")
    for label, draw, sizes in rows:
        for tasks, repeats in sizes:
            shares = np.mean([draw(random, tasks, repeats) for _ in range(DRAWS)], axis=0)
            cells = " | ".join(f"{share:.1%}" for share in shares)
            print(f"| {label} | {tasks} | {repeats} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
