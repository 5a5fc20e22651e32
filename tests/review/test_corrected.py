import html
import json
import random
import re
import urllib.request
from collections import Counter

import pytest

import evals
from evals.core.results import Status
from evals.present.blocks import Line, Table
from evals.present.documents import run_entry
from evals.present.runs import results_section
from evals.review.corrected import corrected_rate, labels_needed
from evals.review.queue import order_to_label
from evals.store.changes import now
from evals.store.reader import Reader
from tests.benchmarks.corrected import summary_of
from tests.support.traces import trace_of
from tests.support.viewer import add_labels, add_run, served, verdict, write

TRACE = trace_of()
STATUSES = ["passed"] * 60 + ["failed"] * 20 + ["error", "unscored"]


def summary(passed, failed, repeats=1):
    """Each of the two is (trials, labelled pass, labelled fail)."""
    statuses, labels = {}, {}
    for status, (trials, passes, fails) in ((Status.PASSED, passed), (Status.FAILED, failed)):
        ids = [(f"{status}{n // repeats}", n % repeats) for n in range(trials)]
        statuses |= dict.fromkeys(ids, status)
        labels |= zip(ids, [True] * passes + [False] * fails, strict=False)
    return summary_of(statuses, labels)


def labels(numbers, label):
    return {f"t{n}": label for n in numbers}


@pytest.fixture
def db(tmp_path):
    path = tmp_path / "evals.db"
    add_run(path, "r", {f"t{n}": (TRACE, verdict(status)) for n, status in enumerate(STATUSES)})
    return path


def stored(db):
    with Reader(db) as reader:
        return reader.summary(reader.find_run("r"))


def notes(summary):
    return " ".join(block.text for block in results_section([summary]) if isinstance(block, Line))


def test_labelling_mostly_failures_gives_the_same_estimate():
    few, many = (corrected_rate(summary((800, 18, 2), (200, n, 3 * n))) for n in (5, 45))
    assert few.pass_rate == many.pass_rate == pytest.approx(0.8 * 0.9 + 0.2 * 0.25)
    assert few.interval[0] < many.interval[0] < many.interval[1] < few.interval[1]
    assert (few.labels, many.labels) == (40, 200)


@pytest.mark.parametrize(
    ("passed", "failed", "needed"),
    [
        ((800, 0, 0), (200, 50, 150), {"passed": 10}),
        ((800, 4, 3), (200, 0, 1), {"passed": 3, "failed": 9}),
        ((980, 10, 0), (20, 0, 1), {"failed": 1}),
        ((3, 3, 0), (2, 0, 1), {"failed": 1}),
        ((3, 3, 0), (2, 1, 1), {}),
        ((0, 0, 0), (50, 1, 9), {}),
    ],
)
def test_each_kind_of_trial_needs_its_own_labels(passed, failed, needed):
    found = summary(passed, failed)
    assert labels_needed(found) == needed
    assert (corrected_rate(found) is None) == bool(needed)


def test_labels_that_all_agree_leave_doubt_and_repeats_of_a_task_count_once():
    apart = corrected_rate(summary((1000, 20, 0), (0, 0, 0)))
    assert (apart.pass_rate, apart.interval) == (1, pytest.approx((0.05 ** (1 / 20), 1)))
    repeated = corrected_rate(summary((1000, 20, 0), (0, 0, 0), repeats=5))
    assert repeated.interval[0] == pytest.approx(0.05 ** (1 / 4))


def test_it_stands_beside_the_pass_rate_everywhere(db, tmp_path):
    assert run_entry(stored(db))["corrected"] is None and "label" not in notes(stored(db))
    add_labels(db, "r", labels(range(60, 65), "pass") | labels(range(65, 70), "fail"))
    add_labels(db, "r", labels([0, 81], "pass"))
    assert run_entry(stored(db))["corrected"] is None
    assert "label 9 more trials that passed." in notes(stored(db))

    add_labels(db, "r", labels(range(1, 10), "pass"))
    results = evals.compare("r", "r", db=db)
    corrected = results.runs.corrected[0]
    assert (corrected["pass_rate"], corrected["labels"]) == ((60 + 10) / 80, 20)
    low, high = corrected["interval"]
    figure = f"88% ({low:.0%} to {high:.0%})"
    table = next(block for block in results_section([stored(db)]) if isinstance(block, Table))
    assert table.rows[0][1:3] == ("75% (60/80)", figure)
    assert f"| {figure} |" in results.report(tmp_path / "report.md").read_text()
    assert f"by labels: {figure}" in results.report(tmp_path / "report.html").read_text()
    with served(db) as url:
        for path in ("/", "/runs/r", "/compare?run=r"):
            assert figure in urllib.request.urlopen(url + path).read().decode()


def test_trials_that_rescoring_moved_are_estimated_apart(db):
    """The old failures are all labelled. Those that now pass must not speak for every pass."""
    add_labels(db, "r", labels(range(10), "pass") | labels(range(60, 80), "fail"))
    assert corrected_rate(stored(db)).pass_rate == 60 / 80

    def rescore(changes):
        changes.drop_reductions("r")
        for key in range(1, 81):
            changes.replace_verdict(key, TRACE, verdict("passed" if key <= 70 else "failed"), now())

    write(db, rescore)
    assert stored(db).totals.passed == 70
    assert corrected_rate(stored(db)).pass_rate == 60 / 80


def test_a_file_of_labels_corrects_the_rate_too(here):
    here.numbered_tasks(2)
    evals.run(progress=False)
    rows = [{"task_id": "t0", "label": "pass"}, {"task_id": "t1", "label": "fail"}]
    here.write("labels.jsonl", "\n".join(map(json.dumps, rows)))
    run = evals.score(labels="labels.jsonl", progress=False).runs.iloc[0]
    assert (run.pass_rate, run.corrected["pass_rate"]) == (0, 0.5)


def test_review_offers_the_needed_labels_next(db):
    add_labels(db, "r", labels(range(60, 75), "fail") | labels(range(3), "pass"))
    offered, path = [], "/review"
    with served(db, review=True) as url:
        for _ in range(7):
            text = html.unescape(urllib.request.urlopen(url + path).read().decode())
            assert f"needs {7 - len(offered)} more label" in text
            offered.append(re.search(r'"task": "(\w+)"', text)[1])
            add_labels(db, "r", {offered[-1]: "pass"})
            path = re.search(r'data-onward="(.*?)"', text)[1]
    assert corrected_rate(stored(db)).labels == 25
    assert offered != [f"t{n}" for n in range(3, 10)]


def test_the_queue_favours_no_trial_of_a_kind_and_keeps_its_order():
    statuses = {(f"t{n}", 1): status for n, status in enumerate(STATUSES) if status != "error"}
    early = Counter()
    for seed in range(200):
        order = list(order_to_label(statuses, (), (), str(seed)))
        assert Counter(statuses[trial] for trial in order[:20]) == {"passed": 10, "failed": 10}
        early.update(order[:20])
        given = random.Random(seed).randrange(len(order))
        assert list(order_to_label(statuses, (), dict.fromkeys(order[:given]), str(seed))) == order
    assert sorted(order) == sorted(statuses) and order[-1] == ("t81", 1)
    assert all(15 < early[f"t{n}", 1] < 55 for n in range(60))
