"""A run's findings and tool calls, counted."""

from dataclasses import dataclass

from evals.core.results import Finding, RunSummary

NO_CALL = "(no call)"


@dataclass(frozen=True, slots=True)
class Located:
    """A finding, with the trial that has it."""

    task_id: str
    repeat: int
    finding: Finding


@dataclass(frozen=True, slots=True)
class FindingCount:
    name: str
    causes: int
    """Failed trials whose primary finding is of this kind."""
    trials: int
    """Trials with any finding of this kind."""
    example: Located


@dataclass(frozen=True, slots=True)
class ToolUse:
    name: str
    calls: int
    errors: int


@dataclass(frozen=True, slots=True)
class Diagnosis:
    summary: RunSummary
    kinds: list[FindingCount]
    unexplained: list[tuple[str, int]]
    """Failed trials with no primary finding, as task id and repeat."""
    choices: dict[tuple[str, str], int]
    """How often each (expected, chosen) pair of tools occurred."""
    tools: list[ToolUse]
    descriptions: dict[str, str]
    """Of the tools that the model was offered, by name."""

    @property
    def most_confused(self) -> tuple[str, str] | None:
        """The pair of the agent's tools that was most often mixed up, in either direction."""
        real = {tool["name"] for tool in self.summary.run.agent.get("tools", ())}
        mix_ups = {}
        for (expected, chosen), times in self.choices.items():
            are_real = not real or {expected, chosen} <= real
            if are_real and chosen not in (expected, NO_CALL):
                mix_ups[expected, chosen] = times + self.choices.get((chosen, expected), 0)
        return max(mix_ups, key=lambda pair: mix_ups[pair], default=None)
