"""Running the trials that the gate asks for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evals.analysis.gate.changes import Changes
from evals.analysis.gate.decision import Decision, GateVerdict, accused, decide
from evals.analysis.gate.evidence import Evidence, Sample, reduce
from evals.core.outcomes import BaselineRun, TaskResult
from evals.core.results import RunKind, Status
from evals.core.usage import total
from evals.loading.plan import Plan, RunPlan
from evals.loop.runnable import RunnableAgent
from evals.runner.progress import Progress
from evals.runner.runner import ActiveRun, Job, Runner, open_runner


@dataclass(frozen=True)
class Case:
    """One run before the gate."""

    plan: RunPlan
    baseline: BaselineRun
    changes: Changes
    evidence: Evidence
    protected: Sequence[str]
    witness: RunnableAgent | None
    """The baseline's own agent, if it is to be rerun before the gate fails."""

    @property
    def obstacle(self) -> str | None:
        if self.changes.scorers:
            return "the scorers have changed, so nothing can be compared; record a new baseline"
        if not self.evidence.baseline:
            return "no task is as it was in the baseline; record a new one"
        return None


@dataclass(frozen=True, slots=True)
class Ruling:
    run_id: str | None
    decision: Decision
    confirmed: bool = False


async def run_gate(plan: Plan, cases: Sequence[Case], db: Path, progress: Progress) -> list[Ruling]:
    async with open_runner(plan, db, progress) as runner:
        return [await _hear(case, runner) for case in cases]


async def _hear(case: Case, runner: Runner) -> Ruling:
    if case.obstacle:
        return Ruling(None, Decision(GateVerdict.INCOMPLETE, [case.obstacle]))
    evidence = case.evidence
    run = await runner.start(_on_tasks(case.plan, evidence.samples), 1, RunKind.GATE)
    while not runner.stopped(run) and (wanted := evidence.wanted()):
        for task_id, sample in await _sample(runner, run, wanted):
            evidence.add(task_id, sample)
    decision = decide(evidence, case.protected)
    if stopped := runner.stopped(run):
        reasons = [f"the run stopped. {stopped}"]
        return Ruling(run.id, replace(decision, verdict=GateVerdict.INCOMPLETE, reasons=reasons))
    if case.witness and decision.verdict is GateVerdict.REGRESSED and (ids := accused(evidence)):
        witness = replace(
            case.plan, name=f"{case.plan.name}/baseline", agent=case.witness, recipe=None
        )
        fresh = await _rerun(runner, _on_tasks(witness, ids), evidence.stages[-1])
        return Ruling(run.id, decide(evidence, case.protected, fresh), confirmed=True)
    return Ruling(run.id, decision)


async def _rerun(runner: Runner, plan: RunPlan, repeats: int) -> Mapping[str, TaskResult]:
    run = await runner.start(plan, repeats, RunKind.GATE)
    samples: dict[str, list[Sample]] = {task.id: [] for task in plan.dataset}
    wanted = [(id, repeat) for repeat in range(1, repeats + 1) for id in samples]
    for task_id, sample in await _sample(runner, run, wanted):
        samples[task_id].append(sample)
    return {id: reduce(found) for id, found in samples.items()}


async def _sample(
    runner: Runner, run: ActiveRun, wanted: Sequence[tuple[str, int]]
) -> list[tuple[str, Sample]]:
    """In the order asked for, not the order of finishing: failures often finish sooner."""
    tasks = {task.id: task for task in run.plan.dataset}
    samples = dict.fromkeys(wanted, Sample(Status.ERROR))

    async def take(key: tuple[str, int]) -> None:
        if ended := await runner.attempt(Job(run, tasks[key[0]], key[1])):
            status, trace = ended
            tokens = total([trace.input_tokens, trace.output_tokens])
            samples[key] = Sample(status, trace.steps, tokens, trace.cost_usd)

    runner.workshop.progress.planned += len(wanted)
    await runner.workshop.each(wanted, take)
    return [(task_id, sample) for (task_id, _), sample in samples.items()]


def _on_tasks(plan: RunPlan, ids: Iterable[str]) -> RunPlan:
    return replace(plan, dataset=plan.dataset.narrowed(ids=set(ids)))
