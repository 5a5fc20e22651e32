"""All that a gate found, for presenting."""

from dataclasses import dataclass

from evals.analysis.comparison import Shift
from evals.analysis.gate.changes import Changes
from evals.analysis.gate.decision import Decision, GateVerdict, worst
from evals.core.outcomes import BaselineRun


@dataclass(frozen=True, slots=True)
class RunOutcome:
    name: str
    run_id: str | None
    """None if there was nothing to compare, and so nothing was run."""
    baseline: BaselineRun
    changes: Changes
    decision: Decision
    confirmed: bool
    """Whether the baseline's own agent was rerun."""
    mistakes: list[Shift]
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class GateOutcome:
    runs: list[RunOutcome]
    warnings: list[str]
    resumable: bool
    """Whether some trial was cut short or ended in an error."""

    @property
    def verdict(self) -> GateVerdict:
        return worst([run.decision.verdict for run in self.runs])

    def exit_code(self, strict: bool) -> int:
        codes = {GateVerdict.REGRESSED: 1, GateVerdict.INCOMPLETE: 3}
        return codes.get(self.verdict, int(strict and self.verdict is GateVerdict.INCONCLUSIVE))
