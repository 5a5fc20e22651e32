from itertools import permutations

import pytest

from evals import Task
from evals.core.events import ToolErrorKind
from evals.scoring.registry import SCORERS
from tests.support.provider import call, say
from tests.support.traces import made, trace_of


def score(kind, trace, options=None, **task):
    result = SCORERS[kind](**options or {}).score(Task(input="x", **task), trace)
    assert result is None or result.reason
    return result


@pytest.mark.parametrize(
    ("answer", "expected", "passed"),
    [
        ("711", "11", False),
        ("95,018.", "95018", True),
        ("First 3, then 4. So 7.", "7", True),
        ("7, or rather 8", "7", False),
        ("It costs $1,200.50", "1200.5", True),
        ("It is -5", "5", False),
        ("It is −5", "-5", True),
        ("between 3-5", "5", False),
        ("1.5", "5", False),
        ("5 for order A12", "5", True),
        ("no idea", "5", False),
        ("agent 7", "007", False),
        ("agent 007 of 9", "007", True),
        ("It has SHIPPED.", "shipped", True),
        ("unshipped", "shipped", False),
        ("I do not know", "no", False),
        ("in  New\nYork", "new york", True),
        ("I like C++.", "C++", True),
        ("首都是北京。", "北京", True),
        ("a.c", "abc", False),
        ("Colour", ["color", "colour"], True),
    ],
)
def test_the_default_check_on_expected(answer, expected, passed):
    assert score("expected", trace_of(answer=answer), expected=expected).passed is passed


@pytest.mark.parametrize(
    ("kind", "options", "answer", "passed"),
    [
        ("exact", {"value": "Yes"}, " Yes\n", True),
        ("exact", {"value": "Yes"}, "yes", False),
        ("exact", {"value": "Yes", "ignore_case": True}, "yes", True),
        ("contains", {"value": "ship"}, "Shipped", True),
        ("contains", {"value": "ship"}, "sent", False),
        ("contains", {"value": "crème"}, "cre\u0300me", True),
        ("contains", {"value": "crème"}, "creme", False),
        ("contains", {"value": "5"}, "five", False),
        ("contains", {"value": "shipped"}, "not shipped", True),
        ("exact", {"value": "l'été à Aix"}, "l’e\u0301té\u00a0à Aix", True),
        ("exact", {"value": "x2"}, "x²", False),
        ("regex", {"value": "^it's é$"}, "it’s e\u0301", True),
        ("regex", {"value": r"^#\d+$"}, "#12", True),
        ("regex", {"value": r"^#\d+$"}, "12", False),
        ("numeric", {"value": 3.14, "tolerance": 0.01}, "3.15", True),
        ("numeric", {"value": 3.14, "tolerance": 0.01}, "3.151", False),
        ("numeric", {"value": 200, "relative_tolerance": 0.1}, "181", True),
        ("numeric", {"value": "many"}, "1", None),
        ("json_schema", {"value": {"required": ["a"]}}, '```json\n{"a": 1}\n```', True),
        ("json_schema", {"value": {"required": ["a"]}}, "{}", False),
        ("json_schema", {}, '{"a": NaN}', False),
        ("max_steps", {"value": 1}, "x", True),
        ("max_cost", {"value": 1}, "x", None),
    ],
)
def test_named_scorers(kind, options, answer, passed):
    assert score(kind, trace_of(answer=answer), options).passed is passed


def test_ceilings_count_every_step():
    trace = trace_of(made("a"), made("b"), cost=0.1)
    assert not score("max_steps", trace, {"value": 2}).passed
    assert score("max_cost", trace, {"value": 0.3}).passed
    assert not score("max_cost", trace, {"value": 0.29}).passed


def test_the_order_of_expected_calls_never_changes_the_score():
    expected = [{"name": "f"}, {"name": "f", "arguments": {"a": 1}}, {"name": "g"}]
    for calls in permutations([made("f", a=1, more=0), made("f", a=2), made("g")]):
        for order in permutations(expected):
            assert score("expected_calls", trace_of(*calls), expected_calls=list(order)).passed


@pytest.mark.parametrize(
    ("calls", "expected", "reason"),
    [
        ([made("f")], ["f", "f"], "no call of f"),
        ([made("f", a=True)], [{"name": "f", "arguments": {"a": 1}}], "a is true, expected 1"),
        ([made("f", ToolErrorKind.INVALID_ARGUMENTS)], ["f"], "no call of f"),
        ([made("f")], [], "not expected"),
    ],
)
def test_calls_that_do_not_count(calls, expected, reason):
    result = score("expected_calls", trace_of(*calls), expected_calls=expected)
    assert result.passed is False
    assert reason in result.reason


def test_an_expected_number_may_be_typed_in_quotes():
    expected = [{"name": "f", "arguments": {"order": "5512"}}]
    assert score("expected_calls", trace_of(made("f", order=5512)), expected_calls=expected).passed


def test_trying_a_forbidden_tool_fails_even_if_the_call_is_refused():
    trace = trace_of(made("refund", ToolErrorKind.INVALID_ARGUMENTS))
    assert score("forbidden_tools", trace, forbidden_tools=["refund"]).passed is False


def test_expected_state_names_what_differs():
    trace = trace_of(state={"orders": {"1": {"status": "open", "total": 5}}, "refunds": {"1": 5}})
    assert score("expected_state", trace, expected_state={"orders": {"1": {"total": 5.0}}}).passed
    assert not score("expected_state", trace, expected_state={"refunds": {}}).passed
    wrong = score("expected_state", trace, expected_state={"orders": {"1": {"status": "paid"}}})
    assert wrong.reason == 'orders.1.status is "open", expected "paid"'


def test_every_expectation_must_hold_and_a_task_with_none_is_unscored(project, provider):
    project.tasks(
        {"id": "both", "input": "x", "expected": "5", "expected_calls": ["ping"]},
        {"id": "one", "input": "x", "expected": "5", "forbidden_tools": ["ping"]},
        {"id": "none", "input": "x"},
    )
    provider.script(call("ping"), say("5"))
    assert project.run()["pass_rate"] == 0.5
    statuses = {row["task_id"]: row["status"] for row in project.rows("SELECT * FROM trials")}
    assert statuses == {"both": "passed", "one": "failed", "none": "unscored"}


def test_a_negated_match_raises_a_finding(project, provider):
    project.tasks({"input": "x", "expected": "shipped"})
    provider.script(say("It hasn't been shipped."))
    project.run()
    finding = project.row("findings")
    assert finding["kind"] == "negated_match"
    assert "hasn't been shipped" in finding["detail"]


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ("return task.metadata['word'] in trace.output", "passed", "mine returned True"),
        ("return False, 'too curt'", "failed", "too curt"),
        ("return Score(True, 'fine', 0.9)", "passed", "fine"),
        ("return 0.2", "failed", "0.5 or more passes"),
        ("return float('nan')", "unscored", "nan"),
        ("return 'yes'", "unscored", "no verdict"),
        ("return 1 / 0", "unscored", "ZeroDivisionError"),
        ("raise SystemExit", "unscored", "SystemExit"),
    ],
)
def test_the_users_own_scorer(project, body, status, reason):
    project.write("checks.py", f"from evals import Score\ndef mine(task, trace): {body}")
    project.tasks({"input": "x", "word": "Hello"})
    project.suite(scorers=["checks.py:mine"])
    project.run()
    assert project.row("trials")["status"] == status
    assert reason in project.row("scores")["reason"]


def test_a_pattern_that_backtracks_without_end_is_unscored(project, provider):
    project.suite(scorers=[{"regex": r"^(a|aa|a?a)+\1$"}])
    provider.script(say("a" * 80 + "!"))
    assert project.run()["unscored"] == 1
    assert "ran for over" in project.row("scores")["reason"]


def test_naming_scorers_warns_of_expectations_left_unchecked(project):
    project.suite(scorers=[{"max_steps": 3}])
    assert '"expected", which no scorer checks' in project.evals("run").err
    project.suite(scorers=["default", {"max_steps": 3}, {"max_steps": 4}])
    assert "warning" not in project.evals("run").err
    assert project.column("scores", "name")[-3:] == ["expected", "max_steps", "max_steps_2"]
