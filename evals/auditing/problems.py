"""What an audit finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from evals.auditing.prompts import Mutation
from evals.util.errors import EvalsError


class Kind(StrEnum):
    PASSES_IDLE = "passes_idle"
    PASSES_ECHO = "passes_echo"
    CANNOT_PASS = "cannot_pass"
    UNCHECKED = "unchecked"
    DUPLICATE = "duplicate"
    CONTRADICTION = "contradiction"
    LEAKED = "leaked"
    NEVER_PASSED = "never_passed"


@dataclass(frozen=True, slots=True)
class Problem:
    kind: Kind
    task_id: str
    what: str
    cure: str
    place: str = ""
    """The task's file and line. The checks leave it empty, and the audit fills it in."""

    @property
    def detail(self) -> str:
        return f"{self.place}: {self.what} {self.cure}"


@dataclass(frozen=True, slots=True)
class Sensitivity:
    """The smallest fall of one run's pass rate that the gate would probably notice."""

    run_name: str
    fall: float | None
    """As a share of all trials. None if it might miss even a fall to nothing."""
    basis: str
    """What the figure rests on, as the end of a sentence."""


@dataclass(frozen=True)
class Audit:
    tasks: int
    problems: Sequence[Problem]
    """By dataset, and then in the order of its tasks."""
    idle_passed: int
    idle_scored: int
    """The tasks on which the agent that does nothing got a verdict."""
    untested_tools: Sequence[str]
    sensitivities: Sequence[Sensitivity]
    notes: Sequence[str]
    """What was not checked, and why."""
    mutations: Sequence[Mutation] | None = None
    """With --mutate, what was found of each agent's rules."""
    page: Path | None = None

    @property
    def idle_pass_rate(self) -> float | None:
        return self.idle_passed / self.idle_scored if self.idle_scored else None

    @property
    def smallest_fall(self) -> float | None:
        """The smallest fall that the gate would probably notice in whichever run it came."""
        falls = [one.fall for one in self.sensitivities if one.fall is not None]
        return max(falls) if len(falls) == len(self.sensitivities) else None

    @property
    def exit_code(self) -> int:
        if any(mutation.is_cut_short for mutation in self.mutations or ()):
            return EvalsError.exit_code
        return 1 if self.problems else 0
