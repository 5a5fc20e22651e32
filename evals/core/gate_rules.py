"""The `gate:` section of a suite."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt

from evals.core.settings import Settings
from evals.core.task import Names


def _from_percent(value: Any) -> Any:
    return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else value


Share = Annotated[float, BeforeValidator(_from_percent), Field(ge=0)]


class GateRules(Settings):
    """Shares are written as `0.2` or `20%`."""

    baseline: str = "reports/baseline.json"
    """The baseline file."""
    allow_broken: NonNegativeInt | list[str] = 0
    """How many tasks may break, or the ids of those that may."""
    protected_tags: Names = []
    """Tasks with these tags must be scored and must not break, whatever `allow_broken` says."""
    min_pass_rate: Annotated[Share, Field(le=1)] | None = None
    """The lowest pass rate that may pass, over all tasks."""
    max_cost_increase: Share | None = None
    """How far a trial's mean cost may rise over the baseline's."""
    max_tokens_increase: Share | None = None
    """The same for tokens."""
    max_steps_increase: Share | None = None
    """The same for steps."""
    max_error_rate: Annotated[Share, Field(le=1)] = 0.05
    """With more trials than this in error or unscored, the verdict is `incomplete`."""
