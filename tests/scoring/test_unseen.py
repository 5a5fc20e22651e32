"""Verdicts on calls that a trace shows in part, or not at all."""

import asyncio
from dataclasses import replace

import pytest

import evals
from evals.core.events import Finish, ModelCall, ToolCall, ToolErrorKind, gap
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame, ToolSchema
from evals.core.task import Task
from evals.core.trace import StopReason, Trace
from evals.drivers.journal import Journal
from evals.scoring.calls import ExpectedCalls, ForbiddenTools, ToolPrecision, ToolRecall
from evals.scoring.verdict import assess
from evals.traces.builder import TraceBuilder
from evals.traces.tool_errors import reads_as_failure
from tests.support.provider import call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
TOOLS = Frame(tools=(ToolSchema("a", "", {}),))


def made(name, result="ok", error=None, **arguments):
    fault = ToolErrorKind.FAILED if error else None
    return ToolCall(1, "", name, arguments, "", None if error else result, error, fault)


def verdict(scorer, *events, frame=TOOLS, output="Done.", our_tools=(), **task):
    reply = ModelCall(1, "m", frame, (), Message("assistant", "x"), Finish.COMPLETE)
    trace = Trace((reply, *events), StopReason.ANSWERED, output, our_tools=our_tools)
    task = Task(id="t", input="q", **task)
    return asyncio.run(assess(task, trace, [scorer], Journal.unsaved(), {}))


def expecting(names):
    return [{"name": name} for name in names]


@pytest.mark.parametrize(
    ("scorer", "calls", "status"),
    [
        (ForbiddenTools(value=["c"]), "a", "unscored"),
        (ForbiddenTools(value=["c"]), "c", "failed"),
        (ExpectedCalls(), "ba", "passed"),
        (ExpectedCalls(), "a", "unscored"),
        (ExpectedCalls(mode="in_order"), "ab", "passed"),
        (ExpectedCalls(mode="in_order"), "ba", "unscored"),
        (ExpectedCalls(mode="exact"), "ab", "unscored"),
        (ExpectedCalls(mode="exact"), "b", "unscored"),
        (ExpectedCalls(mode="exact"), "ba", "failed"),
        (ExpectedCalls(mode="exact"), "c", "failed"),
        (ExpectedCalls(mode="subset"), "a", "unscored"),
        (ExpectedCalls(mode="subset"), "c", "failed"),
        (ToolRecall(), "ab", "passed"),
        (ToolRecall(), "a", "unscored"),
        (ToolPrecision(), "ab", "unscored"),
        (ToolPrecision(), "ac", "failed"),
        (ToolPrecision(value=0.6), "ac", "unscored"),
    ],
)
def test_a_partial_trace_decides_only_what_its_gap_cannot_change(scorer, calls, status):
    found = verdict(scorer, *map(made, calls), gap(1, "An item."), expected_calls=expecting("ab"))
    assert found.status == status
    if status == "unscored":
        assert "An item." in found.scores[0].reason and not found.findings


@pytest.mark.parametrize(
    ("events", "keys", "status"),
    [
        ([], {}, "unscored"),
        ([], {"frame": TOOLS}, "passed"),
        ([made("a")], {}, "passed"),
        ([], {"our_tools": None}, "passed"),
        ([], {"our_tools": ("c",)}, "passed"),
        ([], {"tools": [{"name": "c"}]}, "passed"),
    ],
)
def test_an_agent_that_may_act_through_code_does_not_pass_on_absence(events, keys, status):
    found = verdict(ForbiddenTools(value=["c"]), *events, **{"frame": Frame(), **keys})
    assert found.status == status
    assert ("opentelemetry-instrument" in found.scores[0].reason) == (status == "unscored")


@pytest.mark.parametrize("scorer", [ExpectedCalls(), ToolRecall()])
@pytest.mark.parametrize(
    ("calls", "keys", "status"),
    [
        ([made("a", error="down")], {}, "failed"),
        ([made("a", error="down"), made("a")], {}, "passed"),
        ([made("a", error="down")], {"our_tools": None}, "passed"),
        ([made("a", error="down")], {"our_tools": ("a",)}, "passed"),
        ([made("a", None, order=55)], {"output": "Sorry, 55 went wrong."}, "unscored"),
        ([made("a", None, order=55)], {"tools": [{"name": "a"}]}, "passed"),
        ([made("a", None), made("a")], {}, "passed"),
        ([made("a", None)], {"output": ""}, "passed"),
        ([replace(made("a", None), started_at=1.0)], {}, "passed"),
        ([made("a", None, text="It is\nso.", sure=True)], {"output": "It is\nso."}, "passed"),
        ([made("a", None, city="Rome", n=2)], {"output": "Place(city='Rome', n=2)"}, "passed"),
    ],
)
def test_an_own_agents_call_counts_if_it_is_known_to_have_worked(scorer, calls, keys, status):
    found = verdict(scorer, *calls, expected_calls=expecting("a"), **keys)
    assert found.status == status
    if status == "failed":
        assert [one.detail for one in found.findings if "down" in one.detail and one.primary]


@pytest.mark.parametrize(
    "result",
    [
        "Error: ValueError('no')\n Please fix your mistakes.",
        "Error:\nno\nNow let's retry",
        "Error 404: no such order",
        "Error executing tool refund: no",
        "Error invoking tool 'refund' with kwargs {} with error:\n no",
        "An error occurred while running the tool.",
        "An error occurred while running the tool. Please try again. Error: no",
        "Tool 'refund' timed out after 2 seconds.",
        "No such order.\n\nFix the errors and try again.",
        "MCP error -32602: no",
        '{"content": [{"type": "text", "text": "no"}], "isError": true}',
        '{"error": "no"}',
        "Oops, no",
    ],
)
def test_the_usual_wordings_of_an_exception_are_failures(result):
    assert reads_as_failure(result, "^Oops")


@pytest.mark.parametrize(
    "result",
    [
        "Error rate: 0.2%",
        "Errors: 0",
        "Error 404 means that a page is missing.",
        "The log says: An error occurred while running the tool.",
        '{"error": null}',
        '{"error": "", "rows": 3}',
        '{"content": [{"text": "{\\"isError\\": true}"}], "isError": false}',
    ],
)
def test_a_result_that_only_speaks_of_errors_is_none(result):
    assert not reads_as_failure(result, "^Oops")


def test_the_call_that_gives_the_answer_is_no_extra_one():
    calls = made("a"), made("final_answer", None)
    assert verdict(ExpectedCalls(mode="exact"), *calls, expected_calls=["a"]).status == "passed"


def test_two_calls_with_one_id_keep_their_own_results():
    def reply(*orders):
        requests = tuple(ToolRequest.read("same", "look", {"order": n}) for n in orders)
        return Message("assistant", requests=requests)

    events, history = [], [Message("user", "q")]
    builder = TraceBuilder(events)
    steps = [(reply(1, 2), ["one", "Error: two"]), (reply(1), ["again"]), (reply(1), ["and again"])]
    for step, (asked, results) in enumerate(steps, 1):
        events.append(ModelCall(step, "m", Frame(), (), asked))
        history += [asked, *(Message("tool", text, call_id="same") for text in results)]
        events += builder.place(history, step)[0]
    calls = [event for event in events if isinstance(event, ToolCall)]
    assert [(one.step, one.arguments["order"], one.result, one.error) for one in calls] == [
        (1, 1, "one", None),
        (1, 2, None, "two"),
        (2, 1, "again", None),
        (3, 1, "and again", None),
    ]


def test_an_agents_own_wording_of_a_failure_can_be_named(here, provider):
    here.program("print(loop(input(), lambda name: 'Oops'))", tool_error_pattern="^Oops")
    here.tasks({"id": "t1", "input": "a", "expected_calls": expecting("a")})
    provider.script(call("a"), say("Done."))
    assert evals.run().scores.reason.tolist() == ["a: the call failed: Oops"]


def test_the_gate_does_not_pass_while_one_task_goes_unseen(here, provider):
    tasks = [{"id": f"t{n}", "input": f"{n}", "expected": "ok"} for n in range(3)]
    here.tasks(*tasks, {"id": "blind", "input": "a", "forbidden_tools": ["refund"]})
    here.suite(gate={"max_error_rate": 0.5})
    provider.script(say("ok"))
    here.write("mine.py", "def agent(question, context): return context.ask(question)")
    here.agent(entry="mine.py:agent", tools=None)
    evals.baseline(repeats=1)
    gate = evals.gate(repeats=1)
    assert (gate.verdict, gate.exit_code) == ("incomplete", 3)
    assert "no verdict in blind (not seen: the model was offered no tools" in str(
        gate.runs.reasons[0]
    )
