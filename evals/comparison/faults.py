"""What each fault did to an agent, against its run on clean tools."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evals.comparison.differences import Difference, rate_difference, scored_in_both, shared_tasks
from evals.core.task_results import RunResults
from evals.store.reader import Reader
from evals.store.results import struck_trials


@dataclass(frozen=True, slots=True)
class FaultEffect:
    kind: str
    run: RunResults
    clean: RunResults | None
    struck: int
    """The trials with a verdict in which the fault struck. The figures below are of these."""
    passed: int
    withstood: int
    """Those that passed, and show no wrong response to the fault."""
    responses: Counter[str]
    """How many show each kind of wrong response."""
    difference: Difference | None
    """From the clean run's pass rate, on the same tasks."""

    @property
    def not_struck(self) -> int:
        return self.run.summary.totals.scored - self.struck


def fault_effects(reader: Reader, runs: Sequence[RunResults]) -> list[FaultEffect]:
    """Measure each of one dataset's runs that has a fault."""
    effects = []
    for run in runs:
        fault = run.summary.run.fault
        if fault:
            effects.append(_effect(reader, fault["kind"], run, _clean_run(run, runs)))
    return effects


def _effect(reader: Reader, kind: str, run: RunResults, clean: RunResults | None) -> FaultEffect:
    struck, passed, responses = Counter[str](), Counter[str](), Counter[str]()
    withstood = 0
    for task_id, has_passed, response in struck_trials(reader, run.summary.run):
        struck[task_id] += 1
        passed[task_id] += has_passed
        if response:
            responses[response] += 1
        elif has_passed:
            withstood += 1
    difference = _against_clean(run, clean, passed, struck) if clean else None
    return FaultEffect(
        kind, run, clean, struck.total(), passed.total(), withstood, responses, difference
    )


def _against_clean(
    run: RunResults, clean: RunResults, passed: Counter[str], struck: Counter[str]
) -> Difference | None:
    """Compare the struck trials, which are counted by task, with those tasks in the clean run."""
    ids = run.tasks.ids
    tasks = replace(run.tasks, passed=[passed[id] for id in ids], scored=[struck[id] for id in ids])
    paired = scored_in_both(shared_tasks(clean, replace(run, tasks=tasks)))
    return rate_difference(paired) if paired else None


def _clean_run(faulted: RunResults, runs: Sequence[RunResults]) -> RunResults | None:
    """Find the same agent without the fault, in the same batch if possible."""
    record = faulted.summary.run
    if record.spec is None:  # an import does not say what its agent was
        return None
    agent = {key: value for key, value in record.agent.items() if key != "fault"}
    alike = []
    for run in runs:
        other = run.summary.run
        if other.agent == agent and other.spec and other.spec.files == record.spec.files:
            alike.append(run)
    return min(alike, key=lambda run: run.summary.run.batch_id != record.batch_id, default=None)
