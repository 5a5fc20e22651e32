import pytest
from hypothesis import given
from hypothesis import strategies as st

import evals
from evals.core.trace import StopReason, Trace
from evals.diagnosis.diff import DiffKind, aligned, contrasting_pair, diff_of
from evals.present.diff import caveats, divergence
from evals.present.documents import diff_document
from evals.store.reader import Reader
from tests.support.needs import public_data
from tests.support.provider import say
from tests.support.records import record_of, talk, trial_of

STATUSES = {"p": "passed", "f": "failed", "e": "error"}
F1, F2, G = ("f", {"n": 1}), ("f", {"n": 2}), ("g", {})
WHY = ("think", {"thought": "The user wants a refund, so I look the order up."})
REWORDED = ("think", {"thought": "I should find the order before I refund any of it."})


def diff(a, b):
    return aligned(record_of(talk(*a), status="passed"), record_of(talk(*b), key=2))


@pytest.mark.parametrize(
    ("old", "new", "repeats"),
    [
        ("fpp", "pff", (2, 2)),
        ("epf", "eff", (2, 2)),
        ("ppf", "fpf", (1, 1)),
        ("pff", "fpp", (2, 2)),
        ("fp", "pf", (2, 2)),
        ("ef", "ef", (2, 2)),
        ("p", "ep", (1, 2)),
        ("p", "e", (1, 1)),
    ],
)
def test_the_pair_shows_the_way_that_the_task_changed(old, new, repeats):
    sides = (
        [trial_of(STATUSES[letter], n, run) for n, letter in enumerate(letters, 1)]
        for run, letters in (("old", old), ("new", new))
    )
    assert tuple(trial.repeat for trial in contrasting_pair(*sides)) == repeats


def test_a_task_that_got_worse_sets_an_old_pass_against_a_new_failure(here, provider):
    provider.sequence(*map(say, "655566"))
    for _ in range(2):
        evals.run(repeats=3, concurrency=1)
    old, new = here.column("runs ORDER BY rowid", "id")
    with Reader(here.db) as reader:
        for runs, repeats, statuses in [
            ((old, new), [], ("passed", "failed")),
            ((new, old), [], ("failed", "passed")),
            ((old, new), [1], ("failed", "passed")),
            ((old, old), [], ("passed", "failed")),
            ((old, old), [2], ("failed", "passed")),
        ]:
            found = diff_of(reader, *runs, "t1", repeats)
            assert (found.a.trial.status, found.b.trial.status) == statuses


@pytest.mark.parametrize(
    ("a", "b", "steps", "difference"),
    [
        (["Your id?", [F1], "Done."], ["Which id?", [F2], "Done."], (2, 2), "f.n: 1 → 2"),
        (["Id?", "Sure?", [F1], [G]], ["Id?", [F1], [F2]], (4, 3), "g → f"),
        ([[F1], [F1], [F2], [G]], [[F1], [F1], [G]], (3, None), "f → no call"),
        ([[F1]], ["No."], (1, 1), "f → no call"),
        ([[F1], "No."], [[F1], [G], [F2]], (2, 2), "no call → g"),
        ([[F1, F2], [G]], [[F2, F1], [F1]], (2, 2), "g → f"),
        ([[F1, F2], [G]], [[F1], [F2], [F1]], (2, 3), "g → f"),
        ([[F1], [F2]], [[F2], [F1]], (1, 1), "f.n: 1 → 2"),
        ([[WHY], [F1]], [[REWORDED], [F2]], (2, 2), "f.n: 1 → 2"),
        ([[(*G, "9:00")], [F1]], [[(*G, "9:01")], [F2]], (2, 2), "f.n: 1 → 2"),
        ([[("f", "{a")]], [[("f", "{b")]], (1, 1), "f {a → f {b"),
    ],
)
def test_trials_part_at_the_first_different_action(a, b, steps, difference):
    found = diff(a, b)
    assert found.kind is DiffKind.ACTION
    parting = diff_document(found)["first_divergence"]
    assert parting == {"a": steps[0], "b": steps[1], "differences": [difference]}


def test_a_long_query_is_an_action_and_no_rewording():
    a, b = ([[("sql", {"q": f"SELECT name FROM people WHERE age > {n}"})]] for n in (30, 40))
    assert diff(a, b).kind is DiffKind.ACTION


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        (["Id?", [F1], "5"], ["Which?", [F1], "6"], "step 3, in the answer"),
        ([[(*G, "x")], "5"], [[(*G, "y")], "6"], "step 1, in a tool's result"),
        ([[WHY], "5"], [[REWORDED], "6"], "step 1, in a text argument"),
        (["Id?", "5"], ["Which?", "5"], "step 1, in the wording"),
        (["<think>a</think>5"], ["<think>b</think>5"], "give the same answer"),
    ],
)
def test_with_no_different_action_the_headline_says_what_does_differ(a, b, words):
    assert words in divergence(diff(a, b)).text


def test_what_could_mislead_is_said():
    [line] = caveats(diff([[(*G, "x")], [F1]], [[(*G, "y")], [F2]]))
    assert line.text == 'Before that, at step 1: g returned "x" → "y"'
    unseen = aligned(*(record_of(Trace((), StopReason.ANSWERED, answer)) for answer in "56"))
    assert "not seen. The answers are different." in divergence(unseen).text
    assert [line.text for line in caveats(unseen)] == ["Both trials failed."]


STEPS = st.lists(
    st.sampled_from(["a", "b"]) | st.lists(st.sampled_from([F1, F2, G]), min_size=1, max_size=3),
    max_size=6,
)


@given(STEPS, STEPS)
def test_each_step_is_shown_once_and_no_different_call_is_missed(a, b):
    found = diff(a, b)
    assert [row.a.number for row in found.rows if row.a] == list(range(1, len(a) + 1))
    assert [row.b.number for row in found.rows if row.b] == list(range(1, len(b) + 1))
    calls = [sorted(str(c) for s in side if isinstance(s, list) for c in s) for side in (a, b)]
    assert calls[0] == calls[1] or found.kind is DiffKind.ACTION
    assert a != b or found.divergence is None


def test_every_pass_and_failure_of_tau_bench_part_at_an_action(here):
    evals.import_traces(public_data("tau-bench/gpt-4o-airline.json"))
    mixed = here.column("trials GROUP BY task_id HAVING count(DISTINCT status) > 1", "task_id")
    with Reader(here.db) as reader:
        found = [diff_of(reader, "last", "last", task, []) for task in mixed]
    assert [(one.a.trial.status, one.b.trial.status, one.kind) for one in found] == [
        ("passed", "failed", DiffKind.ACTION)
    ] * 26
