import pytest

from evals.config.migration import upgrade_scorers
from evals.config.suite import ScorerConfig
from evals.models.model import ModelPool
from evals.scoring.registry import Scorers
from tests.scoring.test_scorers import score
from tests.support.traces import trace_of


@pytest.mark.parametrize("key", ["expected", "expected_json"])
@pytest.mark.parametrize(
    ("answer", "passed"),
    [
        ('{"paid":true,"total":5.0,"more":1}', True),
        ('```json\n{"total": 5, "paid": true}\n```', True),
        ('In [0, 1) and {so on}: {"total": 5, "paid": true} [1]. Bye.', True),
        ('Given {"id": 1}:\n```json\n{"total": 5, "paid": true}\n```', True),
        ('{"total": 5, "paid": 1}', False),
        ('{"draft": {"total": 5, "paid": true}, "total": 6}', False),
        ('{"draft": {"paid": true, "total": 5}, "total": ', False),
        ("The total is 5, and paid.", False),
        ('{"total": 5, "paid": true} or {"total": 6, "paid": true}', None),
    ],
)
def test_json_is_compared_by_its_values(key, answer, passed):
    expected = {key: {"total": 5, "paid": True}}
    if key == "expected" and passed is None:  # a near miss
        passed = False
    assert score(key, trace_of(answer=answer), **expected).passed is passed


@pytest.mark.parametrize(("answer", "expected"), [("false", False), ("0", 0), ("None: []", [])])
def test_an_empty_value_is_an_expectation(answer, expected):
    assert score("expected_json", trace_of(answer=answer), expected_json=expected).passed
    assert score("expected_json", trace_of(answer="[7]"), expected_json=expected).passed is False


def test_the_reason_names_the_fields_that_differ():
    expected = {"id": {"$regex": "^A-"}, "lines": [{"sum": 2}], "due": "May"}
    answer = '{"id": "A-1", "lines": [{"sum": 3}]}'
    reason = score("expected_json", trace_of(answer=answer), expected_json=expected).reason
    assert reason == 'lines[0].sum is 3, expected 2; due is missing, expected "May"'


def test_the_default_scorers_check_json_and_match_those_that_were_released():
    scorers = Scorers(ScorerConfig(), ModelPool())
    assert "expected_json" in [scorer.label for scorer in scorers.common]
    kinds = ("expected", "expected_calls", "forbidden_tools", "expected_state")
    released = [{kind: {}} for kind in kinds]
    assert upgrade_scorers(scorers.as_json()) == scorers.as_json()
    assert upgrade_scorers(released)[1:] == scorers.as_json()[1:]
    assert upgrade_scorers(released[:3]) == released[:3]
