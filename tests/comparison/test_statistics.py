from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from evals.comparison.intervals import pass_rate_interval
from evals.comparison.pairs import pareto_front
from evals.comparison.reliability import pass_at_k, pass_hat_k
from evals.comparison.significance import cohens_kappa, fall_p_value, holm, paired_p_value
from evals.core.task_results import TaskResult
from evals.gating.evidence import failures_to_break
from tests.benchmarks.gate import MADE_UP, gate_figures
from tests.benchmarks.simulation import NOISE, coverage


@pytest.mark.parametrize(("better", "worse"), [(0, 6), (3, 12), (5, 5), (400, 460)])
def test_with_one_trial_a_task_the_p_value_is_mcnemars(better, worse):
    differences = [Fraction(1)] * better + [Fraction(-1)] * worse + [Fraction(0)] * 7
    assert paired_p_value(Counter(differences)) == pytest.approx(
        stats.binomtest(better, better + worse).pvalue
    )


@pytest.mark.parametrize("seed", range(5))
def test_with_repeats_the_p_value_is_scipys_exact_permutation_test(seed):
    random = np.random.default_rng(seed)
    differences = [
        Fraction(int(random.integers(-3, 5)), int(random.choice([4, 5]))) for _ in range(11)
    ]
    whole = np.array([int(difference * 20) for difference in differences])
    theirs = stats.permutation_test([whole], np.sum, permutation_type="samples", n_resamples=np.inf)
    assert paired_p_value(Counter(differences)) == pytest.approx(theirs.pvalue)


def test_on_one_task_the_gates_test_is_fishers():
    theirs = stats.fisher_exact([[1, 6], [4, 1]], alternative="less").pvalue
    assert fall_p_value([(TaskResult(4, 5), TaskResult(1, 7))]) == pytest.approx(theirs)


def test_on_several_tasks_it_is_a_sum_of_scipys_hypergeometric_laws():
    counts = [(5, 0), (4, 1), (4, 1), (0, 0), (2, 2), (3, 0)]
    law = [1.0]
    for before, now in counts:
        law = np.convolve(law, stats.hypergeom(7, before + now, 2).pmf(range(3)))
    ours = fall_p_value((TaskResult(before, 5), TaskResult(now, 2)) for before, now in counts)
    assert ours == pytest.approx(law[:5].sum())


@pytest.mark.parametrize("passed", [0, 3, 10])
def test_with_one_trial_a_task_the_interval_is_clopper_pearsons(passed):
    theirs = stats.binomtest(passed, 10).proportion_ci()
    assert pass_rate_interval({(1, 1): passed, (0, 1): 10 - passed}) == pytest.approx(theirs)


def test_repeats_that_are_copies_do_not_narrow_the_interval():
    once = pass_rate_interval({(1, 1): 6, (0, 1): 4})
    assert pass_rate_interval({(5, 5): 6, (0, 5): 4}) == pytest.approx(once)


@pytest.mark.parametrize("noise", [NOISE, (9, 1)])
@pytest.mark.parametrize("repeats", [1, 5])
@pytest.mark.parametrize("tasks", [10, 50, 200])
def test_intervals_cover_the_truth(tasks, repeats, noise):
    assert min(coverage(tasks, repeats, 1000, noise)) >= 0.93


@pytest.mark.parametrize(
    ("change", "least", "most"),
    [("unchanged", 0, 0.04), ("1 task to 0", 0.8, 1), ("10 points evenly", 0.65, 1)],
)
def test_without_the_old_agent_the_gate_fails_clear_regressions_and_little_else(
    change, least, most
):
    failed, trials = gate_figures(MADE_UP["Beta(0.64, 0.88)"], change, 250, has_old_agent=False)
    assert least <= failed <= most
    assert trials <= 95 or change != "unchanged"


def test_streaks_at_fifty_tasks():
    assert [failures_to_break(passed, 5, 50) for passed in (5, 4, 3)] == [10, 20, None]
    assert failures_to_break(1, 1, 50) is None


def test_small_figures_worked_out_by_hand():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
    assert pass_at_k({(1, 2): 1, (0, 2): 1}) == {1: 0.25, 2: 0.5}
    assert pass_hat_k({(1, 2): 1, (2, 2): 1}) == {1: 0.75, 2: 0.5}
    assert pareto_front([(3, 0.9), (1, 0.5), (2, 0.4), (1, 0.2)]) == [1, 0]
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    assert cohens_kappa(pairs) == pytest.approx(0.4)
    assert cohens_kappa([(True, True)]) is None
