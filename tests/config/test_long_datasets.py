"""A limit spares a run the far rows of a long dataset, and changes nothing else."""

import json

import pytest

from evals.config.options import Selection
from evals.config.plan import make_plan, resolve_again
from evals.util.errors import InputError


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    """From a dataset whose sixth row is bad, of which three rows are always checked."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("evals.config.plan.ROWS_ALWAYS_CHECKED", 3)
    rows = [{"input": "" if number == 6 else "Hi", "tags": "a"} for number in range(1, 9)]
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return lambda **keys: Selection(models=["openai/m"], datasets=["tasks.jsonl"], **keys)


def test_a_bad_row_far_past_the_limit_stops_neither_a_run_nor_its_resumption(chosen):
    [spec] = make_plan(chosen(limit=5), needs_whole=False).specs
    assert [task.id for task in spec.dataset] == list("12345")
    assert list(resolve_again(spec, Selection()).dataset) == list(spec.dataset)


@pytest.mark.parametrize(
    "keys", [{}, {"limit": 6}, {"limit": 1, "tags": ["a"]}, {"limit": 1, "tasks": ["8"]}]
)
def test_a_bad_row_that_could_be_chosen_is_refused(chosen, keys):
    with pytest.raises(InputError, match='line 6: "input" is empty'):
        make_plan(chosen(**keys), needs_whole=False)


def test_the_first_rows_are_checked_whatever_the_limit(chosen, monkeypatch):
    monkeypatch.setattr("evals.config.plan.ROWS_ALWAYS_CHECKED", 6)
    with pytest.raises(InputError, match="line 6"):
        make_plan(chosen(limit=1), needs_whole=False)


def test_a_plan_that_needs_every_task_reads_them_all(chosen):
    with pytest.raises(InputError, match="line 6"):
        make_plan(chosen(limit=1))
