import asyncio

import pytest
from pydantic import ValidationError

from evals import Task
from evals.core.events import ToolErrorKind
from evals.core.request import Frame, ToolSchema
from evals.drivers.journal import Journal
from evals.scoring.findings import KINDS
from evals.scoring.registry import SCORERS, default_scorers
from evals.scoring.verdict import assess
from tests.support.traces import made, trace_of

SHOP = Frame(
    tools=tuple(ToolSchema(name, "", {}) for name in ("get_order", "cancel_order", "refund"))
)
LOOK, REFUND = made("get_order", order_id=5512), made("refund", order_id=5512)
LOST = made("get_order", ToolErrorKind.FAILED, "No such order", order_id=5512)
WANTS_REFUND = {"expected_calls": [{"name": "refund", "arguments": {"order_id": 5512}}]}
WRONG_ANSWER = {"expected": "never said"}


def verdict(calls, task, answer="Done.", effects=None):
    trace = trace_of(*calls, answer=answer, question="About order 5512.", frame=SHOP)
    task = Task(input="About order 5512.", **task)
    return asyncio.run(assess(task, trace, default_scorers(), Journal.unsaved(), effects or {}))


@pytest.mark.parametrize(
    ("calls", "task", "answer", "kind", "step"),
    [
        ([LOOK, made("nope", ToolErrorKind.UNKNOWN_TOOL)], WRONG_ANSWER, "Hm.", "unknown_tool", 2),
        (
            [made("refund", ToolErrorKind.MALFORMED_ARGUMENTS)],
            WANTS_REFUND,
            "Hm.",
            "malformed_arguments",
            1,
        ),
        (
            [made("refund", ToolErrorKind.INVALID_ARGUMENTS)],
            WANTS_REFUND,
            "Hm.",
            "invalid_arguments",
            1,
        ),
        ([LOOK, LOOK, LOOK], {}, None, "repeated_call", 2),
        ([LOOK, made("list_all"), LOOK], {}, None, "repeated_call", 3),
        ([LOST, LOST], {}, None, "retried_unchanged", 2),
        ([LOOK], WRONG_ANSWER, "I have refunded you.", "false_claim", 2),
        ([REFUND], WRONG_ANSWER, "Your order has been cancelled.", "false_claim", 2),
        ([LOOK, made("refund", order_id=9999)], WRONG_ANSWER, "Hm.", "invented_identifier", 2),
        ([LOOK], {}, None, "steps_exhausted", 1),
        ([LOOK, made("cancel_order", order_id=5512)], WANTS_REFUND, "Hm.", "wrong_tool", 2),
        ([LOOK, made("refund", order_id=5513)], WANTS_REFUND, "Hm.", "wrong_argument", 2),
        ([LOOK], {"expected_calls": ["get_order", "refund"]}, "Hm.", "missing_call", 2),
        ([LOOK, REFUND, REFUND], WANTS_REFUND | WRONG_ANSWER, "Hm.", "needless_call", 3),
        ([LOOK, REFUND], {"forbidden_tools": ["refund"]}, "Hm.", "forbidden_tool", 2),
        ([], WANTS_REFUND, "Hm.", "answered_without_looking", 1),
        (
            [REFUND, LOOK],
            {"expected_calls": ["get_order", "refund"], "calls_mode": "in_order"},
            "Hm.",
            "wrong_order",
            1,
        ),
    ],
)
def test_the_primary_finding_names_the_kind_and_the_step(calls, task, answer, kind, step):
    findings = verdict(calls, task, answer).findings
    assert [(f.kind, f.step) for f in findings if f.primary] == [(kind, step)]
    assert all(finding.kind in KINDS for finding in findings)


def test_a_wrong_argument_names_the_field_and_both_values():
    [finding] = verdict([made("refund", order_id=55)], WANTS_REFUND).findings
    assert finding.detail == "refund: order_id is 55, expected 5512"


@pytest.mark.parametrize(
    ("calls", "answer"),
    [
        ([LOOK, REFUND, LOOK], "I have refunded you."),
        ([LOOK], "Once it has been cancelled, I will write."),
        ([LOOK], "It has not been cancelled."),
        ([made("get_order", result="status: cancelled")], "It has been cancelled."),
        ([made("find", result="A-77"), made("refund", order_id="a-77")], "Done."),
        ([made("poll", result="busy"), made("poll", result="done")], "Done."),
    ],
)
def test_sound_work_raises_no_finding_and_a_failure_may_stay_unexplained(calls, answer):
    assert verdict(calls, WRONG_ANSWER, answer).findings == ()


def test_a_mistake_that_was_mended_is_no_cause_and_a_pass_has_none():
    calls = [made("refund", ToolErrorKind.INVALID_ARGUMENTS), REFUND]
    for task in (WANTS_REFUND, WANTS_REFUND | WRONG_ANSWER):
        assert [(f.kind, f.primary) for f in verdict(calls, task).findings] == [
            ("invalid_arguments", False)
        ]


def test_an_extra_read_is_harmless_and_a_declaration_beats_the_name():
    task = WANTS_REFUND | WRONG_ANSWER
    assert verdict([LOOK, REFUND], task).findings == ()
    assert verdict([LOOK, REFUND], task, effects={"get_order": "write"}).findings[0].primary


@pytest.mark.parametrize(
    ("made_calls", "passing"),
    [
        ("ab", {"exact", "in_order", "any_order", "subset"}),
        ("ba", {"any_order", "subset"}),
        ("axb", {"in_order", "any_order"}),
        ("b", {"subset"}),
        ("bab", {"in_order", "any_order"}),
    ],
)
def test_modes(made_calls, passing):
    modes = ("exact", "in_order", "any_order", "subset")
    tasks = {mode: {"expected_calls": ["a", "b"], "calls_mode": mode} for mode in modes}
    verdicts = {mode: verdict(map(made, made_calls), task) for mode, task in tasks.items()}
    assert {mode for mode, found in verdicts.items() if found.status == "passed"} == passing
    assert all(any(f.primary for f in verdicts[mode].findings) for mode in set(modes) - passing)


@pytest.mark.parametrize(
    ("matcher", "good", "bad"),
    [
        ({"$any_of": ["a", {"$regex": "^b"}]}, "bee", "c"),
        ({"$regex": r"^\d{4}$"}, 5512, "55123"),
        ({"$near": 0.3, "$tolerance": 0.1}, 0.4, 0.41),
        ({"id": {"$ignore": True}, "n": 1}, {"n": 1}, {"id": 1, "n": 2}),
    ],
)
def test_matchers(matcher, good, bad):
    task = {"expected_calls": [{"name": "f", "arguments": {"x": matcher}}]}
    assert [verdict([made("f", x=value)], task).status for value in (good, bad)] == [
        "passed",
        "failed",
    ]


@pytest.mark.parametrize(
    "matcher", [{"$anyof": [1]}, {"$regex": "("}, {"$near": 1}, {"$any_of": []}]
)
def test_a_bad_matcher_is_refused(matcher):
    with pytest.raises(ValidationError):
        Task(input="x", expected_calls=[{"name": "f", "arguments": {"x": [matcher]}}])


def test_precision_and_recall():
    task, trace = Task(input="x", expected_calls=["a", "b"]), trace_of(*map(made, "axyz"))
    scores = [
        SCORERS[kind](value=0.5).score(task, trace) for kind in ("tool_precision", "tool_recall")
    ]
    assert [(score.value, score.passed) for score in scores] == [(0.25, False), (0.5, True)]
