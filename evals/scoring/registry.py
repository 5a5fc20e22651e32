"""The scorers that a suite can name."""

from evals.scoring.actions import ExpectedState, MaxCost, MaxSteps
from evals.scoring.answers import Contains, Exact, Expected, JsonSchema, Numeric, Regex
from evals.scoring.bfcl import Bfcl
from evals.scoring.calls import ExpectedCalls, ForbiddenTools, ToolPrecision, ToolRecall
from evals.scoring.hidden_tests import HiddenTests
from evals.scoring.judge import Judge
from evals.scoring.scorer import Scorer

SCORERS: dict[str, type[Scorer]] = {
    scorer.kind: scorer
    for scorer in (
        Expected,
        ExpectedCalls,
        ForbiddenTools,
        ExpectedState,
        Exact,
        Contains,
        Regex,
        Numeric,
        JsonSchema,
        MaxSteps,
        MaxCost,
        ToolPrecision,
        ToolRecall,
        Judge,
        HiddenTests,
        Bfcl,
    )
}


def default_scorers() -> list[Scorer]:
    """One for each expectation that a task can have."""
    return [Expected(), ExpectedCalls(), ForbiddenTools(), ExpectedState()]
