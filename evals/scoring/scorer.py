"""What every scorer is: its options, and a function from a task and a trace to a score."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from evals.core.results import Finding, Score
from evals.core.settings import Settings
from evals.core.task import Task
from evals.core.trace import Trace
from evals.drivers.journal import Journal
from evals.models.model import Model
from evals.util.jsontext import JsonObject

Scored = Score | list[Score] | None
"""One score takes its scorer's name. Those in a list, which may be Metrics, have their own."""


class Scorer(Settings):
    kind: ClassVar[str]
    """The scorer's key in a suite."""
    main: ClassVar[str] = "value"
    """The option that `kind: something` sets."""
    reads: ClassVar[tuple[str, ...]] = ()
    """The expectations of a task that it checks."""

    needs: ClassVar[Literal["calls", "steps", "state"] | None] = None
    """What it cannot judge without, which the trace of a user's own agent may not show."""

    name: str | None = None
    """The score's name, for telling two scorers of a kind apart."""

    @property
    def label(self) -> str:
        return self.name or self.kind

    @property
    def models(self) -> list[Model]:
        """The models that it calls."""
        return []

    def score(self, task: Task, trace: Trace) -> Score | None:
        """Score a trial. Return None if the task has nothing for this scorer to check."""
        raise NotImplementedError

    async def apply(self, task: Task, trace: Trace, journal: Journal) -> Scored:
        """Score a trial. Scorers that wait for something override this in place of `score`."""
        return self.score(task, trace)

    def is_certain(self, task: Task, trace: Trace, score: Score) -> bool:
        """Return whether its score would stand, whatever further calls the trace may lack."""
        return False

    def is_settled_by(self, score: Score) -> bool:
        """Return whether this stored score is all that it gave, so that it need not run again."""
        return score.name == self.label

    def findings(self, task: Task, trace: Trace) -> Iterator[Finding]:
        """Yield why it failed the trial, where the general rules cannot know."""
        return iter(())

    def as_json(self) -> JsonObject:
        """Describe the scorer for a run's fingerprint. Scorers that judge alike are equal."""
        return {self.kind: self.model_dump(mode="json", exclude_defaults=True)}
