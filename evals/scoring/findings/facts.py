"""What the rules look at, and what they yield."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evals.core.agent_sections import ToolEffect
from evals.core.events import ToolCall
from evals.core.results import Finding
from evals.core.task import CallsMode, Task
from evals.core.trace import Trace
from evals.scoring.findings.passages import Passage, folded, passages_of
from evals.scoring.made_calls import MadeCalls
from evals.tools.effects import guess_effect

MAX_PER_KIND = 20


@dataclass(frozen=True, slots=True)
class Suspect:
    finding: Finding
    decisive: bool
    """Whether this alone would explain a failure."""
    last_resort: bool = False
    """Whether any other decisive finding, even a later one, explains it better."""


@dataclass(frozen=True)
class Facts:
    task: Task
    trace: Trace
    declared: Mapping[str, ToolEffect] = field(default_factory=dict)
    forbidden: Sequence[str] = ()
    failed_mode: CallsMode | None = None
    """Set if the trial failed a check of its calls. Then a wrong read counts too."""
    missed_answers: Sequence[str] = ()
    """What a scorer expected of the answer, and did not find."""
    failed: bool = False
    """Mistakes are followed to their sources only then, so that a pass costs little."""

    @cached_property
    def made(self) -> MadeCalls:
        return MadeCalls(self.task, self.trace)

    @cached_property
    def passages(self) -> list[Passage]:
        return list(passages_of(self.trace))

    @cached_property
    def brief(self) -> str:
        """All that the task has the user say or want."""
        task = self.task
        said = [message.content for message in task.messages if message.role == "user"]
        return folded("\n".join([*said, *task.turns, task.user.goal if task.user else ""]))

    @cached_property
    def first_successes(self) -> dict[str, int]:
        """By tool, the step."""
        return {c.name: c.step for c in reversed(self.trace.tool_calls) if c.error is None}

    @cached_property
    def _changed_state(self) -> set[str]:
        return {call.name for call in self.trace.tool_calls if call.state_change}

    @cached_property
    def _last_successes(self) -> dict[str | None, int]:
        done = [(i, call) for i, call in enumerate(self.trace.tool_calls) if call.error is None]
        return {name: position for position, call in done for name in (call.name, None)}

    def is_simulated(self, passage: Passage) -> bool:
        """Whether it is a user's turn that the task did not write."""
        return passage.voice == "user" and passage.text.strip() not in self.brief

    def effect(self, name: str) -> ToolEffect | None:
        if name in self.declared:
            return self.declared[name]
        return "write" if name in self._changed_state else guess_effect(name)

    def wrote(self, call: ToolCall) -> bool:
        return call.error is None and self.effect(call.name) == "write"

    def recovered(self, position: int, name: str | None) -> bool:
        """Whether a later call succeeded: of the named tool, or of any."""
        return self._last_successes.get(name, -1) > position


def at(
    call: ToolCall, kind: str, detail: str, decisive: bool, expected: str | None = None
) -> Suspect:
    return Suspect(Finding(kind, call.step, detail, call.name or None, expected), decisive)
