"""The scorers that a suite can name."""

from evals.scoring.actions import ExpectedCalls, ExpectedState, ForbiddenTools, MaxCost, MaxSteps
from evals.scoring.answers import Contains, Exact, Expected, JsonSchema, Numeric, Regex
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
        Judge,
    )
}


def default_scorers() -> list[Scorer]:
    """One for each expectation that a task can have."""
    return [Expected(), ExpectedCalls(), ForbiddenTools(), ExpectedState()]
