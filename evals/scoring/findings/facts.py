"""What the rules look at, and what they yield."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evals.core.agent_sections import ToolEffect
from evals.core.events import ToolCall
from evals.core.results import Finding
from evals.core.task import CallsMode, Task
from evals.core.trace import Trace
from evals.scoring.findings.passages import Passage, normalized, passages_of
from evals.scoring.made_calls import MadeCalls
from evals.tools.effects import guess_effect
from evals.traces.roles import is_handoff

MAX_PER_KIND = 20


@dataclass(frozen=True, slots=True)
class Candidate:
    """A finding, with what decides whether it is the trial's cause."""

    finding: Finding
    decisive: bool
    """Whether this alone would explain a failure."""
    last_resort: bool = False
    """Whether any other decisive finding, even a later one, explains it better."""


@dataclass(frozen=True)
class Facts:
    """A trial, and what its scorers found wrong with it."""

    task: Task
    trace: Trace
    declared_effects: Mapping[str, ToolEffect] = field(default_factory=dict)
    forbidden: Sequence[str] = ()
    failed_mode: CallsMode | None = None
    """Set if the trial failed a check of its calls. Then a wrong read counts too."""
    missed_answers: Sequence[str] = ()
    """What a scorer expected of the answer, and did not find."""
    failed: bool = False
    """Whether the trial failed. Only then are mistakes followed to their sources."""

    @cached_property
    def made(self) -> MadeCalls:
        return MadeCalls(self.task, self.trace)

    @cached_property
    def passages(self) -> list[Passage]:
        return list(passages_of(self.trace))

    @cached_property
    def user_text(self) -> str:
        """All that the task has the user say or want."""
        task = self.task
        said = [message.content for message in task.messages if message.role == "user"]
        goal = task.user.goal if task.user else ""
        return normalized("\n".join([*said, *task.turns, goal]))

    @cached_property
    def first_successes(self) -> dict[str, int]:
        """The step of each tool's first successful call."""
        return {c.name: c.step for c in reversed(self.trace.tool_calls) if c.error is None}

    @cached_property
    def _changed_state(self) -> set[str]:
        return {call.name for call in self.trace.tool_calls if call.state_change}

    @cached_property
    def _last_successes(self) -> dict[str | None, int]:
        """The position of each tool's last successful call and, under None, of any tool's."""
        positions: dict[str | None, int] = {}
        for position, call in enumerate(self.trace.tool_calls):
            if call.error is None:
                positions[call.name] = positions[None] = position
        return positions

    def is_simulated(self, passage: Passage) -> bool:
        """Return whether it is a user's turn that the task did not write."""
        return passage.kind == "user" and passage.text.strip() not in self.user_text

    def effect(self, name: str) -> ToolEffect | None:
        if name in self.declared_effects:
            return self.declared_effects[name]
        return "write" if name in self._changed_state else guess_effect(name)

    def wrote(self, call: ToolCall) -> bool:
        return call.error is None and self.effect(call.name) == "write" and not self.hands_off(call)

    def hands_off(self, call: ToolCall) -> bool:
        """Return whether the call only passes the conversation to another role."""
        is_declared = self.declared_effects.get(call.name) == "write" or call.state_change
        return not is_declared and is_handoff(call.name, call.arguments)

    def recovered(self, position: int, name: str | None) -> bool:
        """Return whether a later call succeeded: of the named tool, or of any."""
        return self._last_successes.get(name, -1) > position


def at_call(
    call: ToolCall, kind: str, detail: str, decisive: bool, expected: str | None = None
) -> Candidate:
    return Candidate(Finding(kind, call.step, detail, call.name or None, expected), decisive)
