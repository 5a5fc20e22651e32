"""Scorers of what the agent did: the state that it left, and what it spent."""

from pydantic import Field

from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import Trace
from evals.scoring.scorer import Scorer
from evals.tools.matching import mismatches
from evals.util.text import count


class ExpectedState(Scorer):
    """The final state holds the task's `expected_state`."""

    kind = "expected_state"
    needs = "state"
    reads = ("expected_state",)

    def score(self, task: Task, trace: Trace) -> Score | None:
        if not task.expected_state:
            return None
        wrong = list(map(str, mismatches(task.expected_state, trace.state)))
        return Score(not wrong, "; ".join(wrong[:3]) or "the final state holds the expected values")


class MaxSteps(Scorer):
    """The trial takes at most this many steps."""

    kind = "max_steps"
    needs = "steps"

    value: int = Field(ge=1)

    def score(self, task: Task, trace: Trace) -> Score:
        reason = f"{count(trace.steps, 'step')}; the limit is {self.value}"
        return Score(trace.steps <= self.value, reason, trace.steps)


class MaxCost(Scorer):
    """The trial costs at most this many USD."""

    kind = "max_cost"
    needs = "steps"

    value: float = Field(ge=0)

    def score(self, task: Task, trace: Trace) -> Score:
        cost = trace.cost_usd
        if cost is None:
            return Score(None, 'the cost is unknown; give the agent a "price"')
        reason = f"${cost:.6g}; the limit is ${self.value:g}"
        return Score(round(cost, 12) <= self.value, reason, cost)
