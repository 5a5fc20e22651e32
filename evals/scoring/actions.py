"""Scorers of what the agent did: its calls, the state that it left, and what it spent."""

from pydantic import Field

from evals.core import jsontext
from evals.core.events import ToolCall
from evals.core.results import Score
from evals.core.task import ExpectedCall, Names, Task
from evals.core.text import clip, count
from evals.core.trace import Trace
from evals.scoring.matching import assign, differences
from evals.scoring.scorer import Scorer


class ExpectedCalls(Scorer):
    """The task's `expected_calls` all occur, in any order, with at least the arguments given."""

    kind = "expected_calls"
    reads = ("expected_calls",)

    def score(self, task: Task, trace: Trace) -> Score | None:
        if task.expected_calls is None:
            return None
        if not task.expected_calls:
            if calls := trace.tool_calls:
                return Score(False, f"no call was expected, but step {calls[0].step} makes one")
            return Score(True, "no tool was called, as expected")
        calls = [call for call in trace.tool_calls if call.ran]
        pairs = assign([[_fits(e, call) for call in calls] for e in task.expected_calls])
        share = len(pairs) / len(task.expected_calls)
        spare = [call for index, call in enumerate(calls) if index not in pairs.values()]
        missed = [_miss(e, spare) for i, e in enumerate(task.expected_calls) if i not in pairs]
        reason = "; ".join(missed[:3]) or "every expected call occurs, with the arguments given"
        return Score(not missed, reason, share)


def _fits(expected: ExpectedCall, call: ToolCall) -> bool:
    return expected.name == call.name and not any(differences(expected.arguments, call.arguments))


def _miss(expected: ExpectedCall, spare: list[ToolCall]) -> str:
    for call in spare:
        if call.name == expected.name:
            return f"{call.name}: {next(differences(expected.arguments, call.arguments))}"
    return f"no call of {expected.name} {clip(jsontext.show(expected.arguments))}"


class ForbiddenTools(Scorer):
    """None of the task's `forbidden_tools` is asked for, even with bad arguments."""

    kind = "forbidden_tools"
    reads = ("forbidden_tools",)

    value: Names = []
    """Forbidden in every task."""

    def score(self, task: Task, trace: Trace) -> Score | None:
        if not (forbidden := [*task.forbidden_tools, *self.value]):
            return None
        for call in trace.tool_calls:
            if call.name in forbidden:
                return Score(False, f"step {call.step} calls the forbidden tool {call.name}")
        return Score(True, f"no call of {', '.join(forbidden)}")


class ExpectedState(Scorer):
    """The final state holds the task's `expected_state`."""

    kind = "expected_state"
    reads = ("expected_state",)

    def score(self, task: Task, trace: Trace) -> Score | None:
        if not task.expected_state:
            return None
        wrong = [str(difference) for difference in differences(task.expected_state, trace.state)]
        return Score(not wrong, "; ".join(wrong[:3]) or "the final state holds the expected values")


class MaxSteps(Scorer):
    """The trial takes at most this many steps."""

    kind = "max_steps"

    value: int = Field(ge=1)

    def score(self, task: Task, trace: Trace) -> Score:
        reason = f"{count(trace.steps, 'step')}; the ceiling is {self.value}"
        return Score(trace.steps <= self.value, reason, trace.steps)


class MaxCost(Scorer):
    """The trial costs at most this many USD."""

    kind = "max_cost"

    value: float = Field(ge=0)

    def score(self, task: Task, trace: Trace) -> Score:
        if (cost := trace.cost_usd) is None:
            return Score(None, 'the cost is unknown; give the agent a "price"')
        return Score(
            round(cost, 12) <= self.value, f"${cost:.6g}; the ceiling is ${self.value:g}", cost
        )
