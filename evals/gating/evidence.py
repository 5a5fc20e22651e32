"""Which trials the gate needs next. It asks for as few as its checks allow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from evals.comparison.significance import fall_p_value
from evals.config.suite import GateRules
from evals.core.results import Status
from evals.core.task_results import TaskResult
from evals.gating.paired_trials import PairedTest
from evals.gating.rules import Breach, breaches
from evals.gating.samples import Sample, Samples, TrialRequest

FULL_REPEATS = 5
PASS_EARLY_ABOVE = {1: 0.35, 2: 0.2}
"""After this many trials a task, a p-value above this ends the check of the score."""
FAIL_AT = 0.04
DOUBT_AT = 0.15
# Fresh pairs find the losses of a few tasks, so beside them the check of the score can be stricter.
PASS_EARLY_BESIDE_PAIRS = {1: 0.32, 2: 0.13, 3: 0.08}
FAIL_BESIDE_PAIRS = 0.01
PAIRS_DECIDE_AT = 0.06

RELIABLE = 0.8
FEWEST_TO_WATCH = 3
FALSE_ALARMS = 0.005
LONGEST_STREAK = 100


@cache
def failures_to_break(passed: int, scored: int, tasks: int) -> int | None:
    """Count the failures in a row that show a task to be broken; None if it is not watched.

    An unchanged task shows such a baseline and then the streak most often if its rate is the
    share of passes in both together. Even then, the chance must be below FALSE_ALARMS / tasks.
    """
    if scored < FEWEST_TO_WATCH or passed / scored < RELIABLE:
        return None
    for streak in range(1, LONGEST_STREAK + 1):
        rate = passed / (scored + streak)
        chance = math.comb(scored, passed) * rate**passed * (1 - rate) ** (scored - passed + streak)
        if chance < FALSE_ALARMS / tasks:
            return streak
    return None


def stages_of(repeats: int, uses_pairs: bool) -> dict[int, float]:
    """Give each number of trials a task the p-value above which the check of the score ends."""
    early = PASS_EARLY_BESIDE_PAIRS if uses_pairs else PASS_EARLY_ABOVE
    stages = {depth: p_value for depth, p_value in early.items() if depth < repeats}
    return {**stages, repeats: FAIL_BESIDE_PAIRS if uses_pairs else FAIL_AT}


@dataclass
class Evidence:
    """Call `wanted`, run those trials, `add` them, and repeat until nothing is wanted.

    A task's trials form one sequence, which all checks read. The check of the score comes first
    and takes the same number from every task, so the others' reruns of failures cannot tilt it.
    """

    baseline: Mapping[str, TaskResult]
    """The tasks to compare. `others` are the rest."""
    rules: GateRules
    others: Sequence[str] = ()
    protected: Sequence[str] = ()
    repeats: int = FULL_REPEATS
    thorough: bool = False
    copies: bool = False
    """Whether repeats are copies of each other, as at temperature 0."""
    confirm: bool = False
    has_old_agent: bool = False
    """Whether the baseline's own agent can be run."""

    def __post_init__(self) -> None:
        baseline, allowance = self.baseline, self.rules.allow_broken
        self.why_incomplete: str | None = None
        """Why the trials could not be run, or not to their end."""
        self.new = {id: Samples(id) for id in [*baseline, *self.others]}
        self.old = {id: Samples(id, is_old=True) for id in baseline}
        self.pairs = PairedTest(baseline, self.new, self.old, allowance, self.protected)
        if self.copies and not self.thorough:
            self.repeats = 1
        self.depth = self.repeats if self.thorough else 1
        """Trials a task in the check of the score so far."""
        streaks = {id: self._streak(before) for id, before in baseline.items()}
        self.streaks = {id: failures for id, failures in streaks.items() if failures}
        """For each watched task, the failures in a row that show it to be broken."""
        self.trials = self.not_scored = 0
        """Of the new agent."""
        self.disputed: dict[str, None] = {}
        """The tasks with a trial that only a change of the scoring fails, in the order found."""
        self._score_p: float | None = None

    def add(self, wanted: TrialRequest, sample: Sample) -> None:
        if wanted.is_old:
            self.old[wanted.task_id].add(sample)
        else:
            if sample.is_disputed and wanted.task_id in self.baseline:
                self.disputed[wanted.task_id] = None
                sample = sample if self.has_old_agent else _as_passed(sample)
            self.new[wanted.task_id].add(sample)
            self.trials += 1
            self.not_scored += not sample.scored

    def wanted(self) -> list[TrialRequest]:
        """List the trials to run next, from the first check that still needs some."""
        wanted = self._for_the_score()
        if wanted or self.too_many_errors:
            return wanted
        if self.uses_pairs and not self._has_score_fallen:
            wanted = self.pairs.wanted(in_doubt=(self._score_p or 1) <= PAIRS_DECIDE_AT)
            if wanted:
                return wanted
        for id in self.undecided():
            if not self.new[id].has_too_many_errors:
                wanted += self.new[id].more()
        if not wanted:
            for id in self.to_confirm():
                wanted += self.old[id].up_to(self.repeats)
        return wanted or self._for_the_disputed()

    @property
    def uses_pairs(self) -> bool:
        return self.has_old_agent and self.rules.rerun_baseline and not self.copies

    @property
    def fail_at(self) -> float:
        return FAIL_BESIDE_PAIRS if self.uses_pairs else FAIL_AT

    @property
    def too_many_errors(self) -> bool:
        return self.not_scored > self.rules.max_error_rate * self.trials

    def staged(self, task_id: str) -> TaskResult:
        """Sum the trials of a task that count in the check of the score."""
        return self.new[task_id].first(self.depth)

    def p_value(self, fresh: Mapping[str, TaskResult] | None = None) -> float:
        """Test for a fall. `fresh` results of the old agent replace the recorded ones."""
        baseline = {**self.baseline, **self.rescored(), **(fresh or {})}
        return fall_p_value((before, self.staged(id)) for id, before in baseline.items())

    def rescored(self) -> dict[str, TaskResult]:
        """Return the old agent's results by today's rules, on the tasks where the rules matter."""
        return {id: self.old[id].result for id in self.disputed if self.old[id].result.scored}

    def breaches(self) -> list[Breach]:
        staged = {}
        for id, samples in self.new.items():  # the rules' limits were set for the earlier scoring
            staged[id] = [_as_passed(s) if s.is_disputed else s for s in samples.all[: self.depth]]
        return list(breaches(self.rules, self.baseline, staged))

    def never_passing(self) -> list[str]:
        """List the tasks that have failed too often in a row for their baseline."""
        return [id for id, failures in self._failing().items() if failures >= self.streaks[id]]

    def undecided(self) -> list[str]:
        return [id for id, failures in self._failing().items() if failures < self.streaks[id]]

    def fallen(self) -> list[str]:
        """List the tasks that have lost, largest loss first, if the score has fallen."""
        if not self._has_score_fallen:
            return []
        now = {id: self.staged(id) for id in self.baseline}
        baseline = {**self.baseline, **self.rescored()}
        losses = {id: baseline[id].rate - r.rate for id, r in now.items() if r.scored}
        return sorted((id for id, loss in losses.items() if loss > 0), key=lambda id: -losses[id])

    def to_confirm(self) -> list[str]:
        """List the tasks that fail against the recorded results, for the old agent to try."""
        if not self.has_old_agent or not (self.confirm or self.uses_pairs):
            return []
        ids = {*self.never_passing(), *(self.fallen() if self.confirm else ())}
        return [id for id in self.baseline if id in ids]

    def can_fail(self) -> bool:
        """Whether a candidate that failed every trial would be stopped."""
        if self.streaks:
            return True
        return not self.copies and all(
            fall_p_value((before, TaskResult(0, depth)) for before in self.baseline.values())
            <= limit
            for depth, limit in self._stages.items()
        )

    def _for_the_score(self) -> list[TrialRequest]:
        while self._score_p is None:
            missing = []
            for samples in self.new.values():
                missing += samples.up_to(self.depth)
            missing += self._for_the_disputed()
            if missing:
                return sorted(missing, key=lambda wanted: wanted.repeat)
            p_value = 1.0 if self.copies else self.p_value()
            if self.depth == self.repeats:
                self._score_p = p_value
            elif self.too_many_errors or self._may_pass_early(p_value):
                self._score_p = 1.0
            else:
                self.depth = min(depth for depth in self._stages if depth > self.depth)
        return []

    def _for_the_disputed(self) -> list[TrialRequest]:
        wanted = []
        for id in self.disputed if self.has_old_agent else ():
            wanted += self.old[id].up_to(self.repeats)
        return wanted

    @property
    def _has_score_fallen(self) -> bool:
        return self._score_p is not None and self._score_p <= self.fail_at

    @property
    def _stages(self) -> dict[int, float]:
        if self.thorough:
            return {self.repeats: self.fail_at}
        return stages_of(self.repeats, self.uses_pairs)

    def _may_pass_early(self, p_value: float) -> bool:
        """Whether no more trials are needed. A rule that seems breached gets them all."""
        is_breached = any(breach.kind != "unknown" for breach in self.breaches())
        return p_value > self._stages[self.depth] and not is_breached

    def _streak(self, before: TaskResult) -> int | None:
        if self.copies:
            return 1 if before.passed else None
        return failures_to_break(before.passed, before.scored, len(self.baseline))

    def _failing(self) -> dict[str, int]:
        """Count the failures of each watched task that is undecided and has not passed yet."""
        results = ((id, self.new[id].result) for id in self.streaks)
        failing = {id: result.scored for id, result in results if not result.passed}
        worse = self.pairs.worse() if failing else ()
        return {id: failures for id, failures in failing.items() if id not in worse}


def _as_passed(sample: Sample) -> Sample:
    return replace(sample, status=Status.PASSED)
