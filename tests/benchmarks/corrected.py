"""How often the corrected pass rate's interval holds the people's rate, on TriviaQA's answers.

Run it with `python -m tests.benchmarks.corrected`. It needs `answers/` in EVALS_TEST_DATA.
"""

import random
from collections import Counter
from itertools import islice
from statistics import mean

from evals.comparison.intervals import pass_rate_interval
from evals.core.results import RunSummary, Status, Totals
from evals.review.corrected import corrected_rate
from evals.review.queue import order_to_label
from evals.scoring.verdict import status_of
from evals.store.strata import strata_of
from tests.benchmarks.answers import SYSTEMS, trivia

DRAWS, LABELS = 1000, 200


def scored_answers():
    """Return the default check's status and the people's label of each answer.

    The five answers to a question are the repeats of one task.
    """
    statuses, truth = {}, {}
    for number, case in enumerate(trivia()):
        question, system = divmod(number, len(SYSTEMS))
        trial = (f"q{question}", system + 1)
        statuses[trial], truth[trial] = status_of([case.by_rule()]), case.label
    return statuses, truth


def tallies_of(verdicts):
    passed = Counter(task for (task, _), has_passed in verdicts.items() if has_passed)
    scored = Counter(task for task, _ in verdicts)
    return Counter((passed[task], trials) for task, trials in scored.items())


def totals_of(statuses):
    verdicts = {trial: status == Status.PASSED for trial, status in statuses.items()}
    passed = sum(verdicts.values())
    unknown = dict.fromkeys(Totals.__slots__, 0)
    known = {"passed": passed, "failed": len(verdicts) - passed, "tallies": tallies_of(verdicts)}
    return Totals(**unknown | known)


def summary_of(statuses, labels, totals=None):
    totals = totals or totals_of(statuses)
    labelled = [(*trial, statuses[trial], label) for trial, label in labels.items()]
    return RunSummary(None, totals, strata=strata_of(totals, labelled, {}))


def ways_to_draw(statuses):
    trials = list(statuses)
    passes = [trial for trial in trials if statuses[trial] == Status.PASSED]
    failures = [trial for trial in trials if statuses[trial] == Status.FAILED]

    def mostly_failures(number):
        return lambda chance: (
            chance.sample(failures, number) + chance.sample(passes, LABELS - number)
        )

    return {
        "at random": lambda chance: chance.sample(trials, LABELS),
        "as the queue offers them": lambda chance: list(
            islice(order_to_label(statuses, (), (), str(chance.random())), LABELS)
        ),
        "150 from failures": mostly_failures(150),
        "180 from failures": mostly_failures(180),
    }


def row(name, found, people):
    """`found` has an estimate and an interval for each draw."""
    held = mean(low <= people <= high for _, (low, high) in found)
    width = mean(high - low for _, (low, high) in found)
    estimate = mean(estimate for estimate, _ in found)
    return f"| {name} | {estimate:.1%} | {held:.1%} | {width * 100:.1f} |"


def main():
    statuses, truth = scored_answers()
    print(dict(Counter(statuses.values())))
    statuses = {trial: status for trial, status in statuses.items() if status != Status.UNSCORED}
    totals, people = totals_of(statuses), mean(truth[trial] for trial in statuses)
    print(f"The check passes {totals.pass_rate:.1%}, and people pass {people:.1%}.\n")
    print("| labels | mean estimate | holds the people's rate | width, points |\n|---|---|---|---|")
    for name, draw in ways_to_draw(statuses).items():
        chance = random.Random(1)
        corrected, alone = [], []
        for _ in range(DRAWS):
            labels = {trial: truth[trial] for trial in draw(chance)}
            found = corrected_rate(summary_of(statuses, labels, totals))
            corrected.append((found.pass_rate, found.interval))
            alone.append((mean(labels.values()), pass_rate_interval(tallies_of(labels))))
        print(row(f"{name}, corrected", corrected, people))
        print(row(f"{name}, alone", alone, people))


if __name__ == "__main__":
    main()
