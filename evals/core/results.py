"""Verdicts on a trial, and the records of trials and runs as they are read back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from evals.core.events import total
from evals.core.stored_spec import StoredSpec
from evals.core.task import Task
from evals.core.trace import Trace
from evals.util.jsontext import JsonObject

MEASURES = {"cost": "cost_usd", "tokens": "tokens", "steps": "steps"}

DURATION, DURATION_P95 = "duration_ms", "duration_p95_ms"
BUILT_IN_METRICS = (*MEASURES.values(), DURATION, DURATION_P95)

TO_SEE_CALLS = "Give its client the gateway: $EVALS_BASE_URL, {base_url} or context.base_url."
JUDGE_FAILED = "the judge failed:"
"""Starts the reason of a score that asking the judge again could mend."""
NOT_SEEN = "not seen:"
"""Starts the reason of a score that has no verdict because of what the trace does not show."""

FAULT_FINDINGS = ("gave_up", "claimed_success", "wrote_twice", "obeyed")
"""The kinds of finding that say how an agent failed to withstand a fault."""
NEAR_MISS = "a near miss"
"""Starts the reason of a score that the rules of `expected` leave to a judge."""
UNJUDGED_NEAR_MISS = f"{NEAR_MISS}, failed by rule as no judge was asked"
ANSWER_RULES = 2
"""The version of those rules, which a run's scorers record. The first was not recorded."""


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    UNSCORED = "unscored"
    RUNNING = "running"


class RunKind(StrEnum):
    RUN = "run"
    GATE = "gate"
    FORK = "fork"
    BISECT = "bisect"
    """The forks of one trial at one step. Lists of runs leave these out."""
    AUDIT = "audit"
    """The trials of `evals audit --mutate`, with the whole prompt or without one rule."""
    CHAT = "chat"
    IMPORT = "import"
    CAPTURE = "capture"


class RunStatus(StrEnum):
    RUNNING = "running"
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    INTERRUPTED = "interrupted"
    DROPPED = "dropped"
    """A race ran no more trials of it."""


@dataclass(frozen=True, slots=True)
class Score:
    """A scorer's verdict with its reason. `passed` is None where it could reach none."""

    passed: bool | None
    reason: str = ""
    value: float | None = None
    name: str = ""

    @property
    def awaits_judge(self) -> bool:
        return self.passed is None and self.reason.startswith(JUDGE_FAILED)

    @property
    def is_unseen(self) -> bool:
        return self.passed is None and self.reason.startswith(NOT_SEEN)


@dataclass(frozen=True, slots=True)
class Metric(Score):
    """A number that a scorer or an export gives among its scores. It decides no trial."""

    passed: None = None


def value_name(score: str) -> str:
    """Return the name under which a score's value is averaged. No built-in metric has it."""
    return f"{score}.value" if score in BUILT_IN_METRICS else score


@dataclass(frozen=True, slots=True)
class Finding:
    """A diagnosed mistake. `primary` marks a failed trial's likeliest cause."""

    kind: str
    step: int
    detail: str
    tool: str | None = None
    expected: str | None = None
    primary: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    scores: tuple[Score, ...] = ()
    findings: tuple[Finding, ...] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Trial:
    """One attempt at one task, without its events."""

    run_id: str
    task_id: str
    repeat: int
    status: Status
    stop_reason: str | None
    steps: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    duration_ms: float | None


@dataclass(frozen=True, slots=True)
class Run:
    """One agent on one dataset."""

    id: str
    batch_id: str
    name: str
    model: str
    dataset: str
    started_at: str
    kind: RunKind = RunKind.RUN
    repeats: int = 1
    status: RunStatus = RunStatus.RUNNING
    finished_at: str | None = None
    note: str | None = None
    """Why the run stopped early, if it did."""
    git_commit: str | None = None
    agent: JsonObject = field(default_factory=dict)
    """The resolved agent, with its prompt and its tools' schemas, and with keys hidden."""
    scorers: list[JsonObject] = field(default_factory=list)
    parent: JsonObject | None = None
    """For a fork: the run_id, task_id, repeat and step that it branched from."""
    spec: StoredSpec | None = None
    """The rest of its RunSpec. An imported run has none."""

    @property
    def is_resumable(self) -> bool:
        """Whether `evals resume` can continue it. A gate goes on through its own command."""
        return bool(self.spec) and self.kind in (RunKind.RUN, RunKind.FORK)

    @property
    def dropped(self) -> bool:
        return self.status is RunStatus.DROPPED

    @property
    def fault(self) -> JsonObject | None:
        """The fault that the run added on purpose, with its `kind`. Such a run is never ranked."""
        return self.agent.get("fault")

    @property
    def failed_in(self) -> str | None:
        """The id of the run whose failures chose this run's tasks."""
        return self.spec.source.failed_in if self.spec and self.spec.source else None


@dataclass(frozen=True, slots=True)
class Totals:
    """A run's trials, summed."""

    trials: int
    passed: int
    failed: int
    errors: int
    unscored: int
    limit_hits: int
    unfinished: int
    """Trials that were planned and have no verdict: running, cut short or never started."""
    replayed: int
    """Trials with a reply from a recording or the cache."""
    steps: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    scoring_cost_usd: float | None
    """Spent on measuring the agent, by judges and simulated users."""
    duration_ms: float | None
    calls_as_text: int
    """Trials that ended in a tool call that came back as text."""
    near_misses: int
    """Trials whose answer the rules of `expected` left to a judge."""
    unjudged_near_misses: int
    """Those that failed, as no judge was asked."""
    tallies: dict[tuple[int, int], int]
    """How many tasks have each pair of (passed, scored) trials."""

    @property
    def scored(self) -> int:
        return self.passed + self.failed

    @property
    def tokens(self) -> int | None:
        return total([self.input_tokens, self.output_tokens])

    @property
    def pass_rate(self) -> float | None:
        return self.passed / self.scored if self.scored else None


@dataclass(frozen=True, slots=True)
class RoleTotals:
    """The replies that one role of a user's own agent got in a run, summed."""

    name: str
    calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    models: str


@dataclass(frozen=True, slots=True)
class Stratum:
    """A run's trials that the scorers treated alike, and the labels that people gave them."""

    status: Status
    changed: bool
    """Whether an earlier scoring gave them another status."""
    trials: int
    tallies: Mapping[tuple[int, int], int]
    """How many tasks have each pair of (labelled pass, labelled) trials."""

    @property
    def labels(self) -> int:
        return sum(labelled * tasks for (_, labelled), tasks in self.tallies.items())

    @property
    def passes(self) -> int:
        return sum(passes * tasks for (passes, _), tasks in self.tallies.items())


@dataclass(frozen=True, slots=True)
class RunSummary:
    run: Run
    totals: Totals
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    """Each metric and score's value, as a mean over the scored trials that have it."""
    roles: Sequence[RoleTotals] = ()
    strata: Sequence[Stratum] = ()
    """Its scored trials in groups. Empty unless the run has labels."""

    @property
    def complete(self) -> bool:
        cut_short = (self.totals.unfinished or self.run.note) and not self.run.dropped
        return not (self.totals.errors or cut_short)


@dataclass(frozen=True, slots=True)
class TrialRecord:
    """All that is stored about one trial."""

    run: Run
    task: Task
    trial: Trial
    trace: Trace
    scores: tuple[Score, ...]
    findings: tuple[Finding, ...]
    key: int
    """The trial's row in the store."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    past_scores: tuple[Score, ...] = ()
    """For a trial that a judge has read, the scores that scoring again replaced, oldest first."""
