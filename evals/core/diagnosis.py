"""A run's findings and tool calls, counted."""

from dataclasses import dataclass

from evals.core.results import Finding, RunSummary

NO_CALL = "(no call)"


@dataclass(frozen=True, slots=True)
class Located:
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

    @property
    def most_confused(self) -> tuple[str, str] | None:
        real = {tool["name"] for tool in self.summary.run.agent.get("tools", ())}
        pairs = [
            (expected, chosen)
            for expected, chosen in self.choices
            if chosen not in (expected, NO_CALL) and (not real or {expected, chosen} <= real)
        ]
        return max(
            pairs, key=lambda p: self.choices[p] + self.choices.get(p[::-1], 0), default=None
        )
