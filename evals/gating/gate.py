"""Running the gate: pairing runs with the baseline, and running the trials that it asks for."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evals.comparison.metrics import values_of
from evals.comparison.pairs import Shift, mistake_shifts
from evals.config.changes import Differences, differences_between
from evals.config.options import GateOptions
from evals.config.plan import Plan
from evals.config.spec import RunSpec
from evals.core.events import total
from evals.core.results import Run, RunKind, Status, Trial
from evals.core.trace import Trace
from evals.drivers.registry import driver_of
from evals.engine.resuming import changes_since
from evals.engine.runs import ActiveRun
from evals.engine.session import LoadedSpec, Session, for_each
from evals.gating.baseline import BaselineRun, names_in_baseline, read_baseline
from evals.gating.causes import likeliest_causes
from evals.gating.evidence import FEWEST_TO_WATCH, Evidence
from evals.gating.old_agent import NoOldAgent, OldAgent, load_old_agent
from evals.gating.prompt_record import (
    PromptChange,
    describe_change,
    prompt_changes,
    prompt_of_loop,
    read_prompts,
)
from evals.gating.samples import Sample, TrialRequest
from evals.gating.unfinished import has_trials_left, runs_to_resume, verdict_mark
from evals.gating.verdict import Decision, decide, worst
from evals.models.catalog import repeats_are_copies
from evals.store.results import mistakes
from evals.util.errors import InputError, suggest
from evals.util.text import listed


@dataclass
class GatedRun:
    """One run before the gate, and what was found."""

    name: str
    baseline: BaselineRun
    changes: Differences
    evidence: Evidence
    decision: Decision = field(init=False)
    run_id: str | None = None
    """None if there was nothing to compare, and so nothing was run."""
    mistakes: list[Shift] = field(default_factory=list)
    causes: dict[str, str] = field(default_factory=dict)
    prompt_changes: list[PromptChange] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class GateOutcome:
    runs: list[GatedRun]
    warnings: list[str]
    resumable: bool
    """Whether some trial was cut short, ended in an error, or waits for a judge."""

    @property
    def decision(self) -> Decision:
        return worst(run.decision for run in self.runs)


def run_gate(
    session: Session, plan: Plan, loaded: Sequence[LoadedSpec], options: GateOptions, repeats: int
) -> GateOutcome:
    path = Path(options.baseline or plan.suite.baseline_path)
    baseline = read_baseline(path)
    names = _paired(plan, baseline, path)
    gated = [
        _gated(one.spec, baseline[names[one.spec.name]], plan, options, repeats) for one in loaded
    ]
    tried = {
        run.name: replace(one, spec=_on_tasks(one.spec, run.evidence.new))
        for run, one in zip(gated, loaded, strict=True)
        if not run.evidence.why_incomplete
    }
    earlier = runs_to_resume(session.reader, tried) if options.resume else []
    settings = {*plan.settings_files, path.resolve()}
    olds = {
        run.name: _old_agent(session, run, tried[run.name].spec, path, settings)
        for run in gated
        if run.name in tried
    }

    async def work() -> None:
        for run in gated:
            if run.name in tried:
                await _Gathering(session, earlier, run, tried[run.name], olds[run.name]).run()
                run.warnings[:0] = _warnings(run)
            run.decision = decide(run.evidence, options.strict)
        verdict_mark(session.db, session.batch_id).touch()

    session.execute(work)
    for run in gated:
        if run.run_id is None:
            continue
        stored = session.reader.find_run(run.run_id)
        run.prompt_changes = _prompt_changes(session, run, stored)
        run.causes = likeliest_causes(session.reader, stored, run.decision.named)
        if run.evidence.new.keys() == run.baseline.tasks.keys():
            found = mistakes(session.reader, stored)
            run.mistakes = mistake_shifts(run.baseline.mistakes, found)
    left = [name for name in baseline if name not in names.values()]
    warnings = [f"The baseline also has {listed(left)}, not run."] if left else []
    return GateOutcome(gated, warnings, has_trials_left(session.reader, tried))


class _Gathering:
    """Runs the trials that one run's evidence asks for."""

    def __init__(
        self,
        session: Session,
        earlier: Sequence[Run],
        gated: GatedRun,
        new_agent: LoadedSpec,
        old_agent: OldAgent | None,
    ) -> None:
        """`earlier` are the runs of a gate that was cut short, whose trials are found again."""
        self._session, self._earlier, self._gated = session, earlier, gated
        self._new_agent, self._old_agent = new_agent, old_agent
        self._old_run: ActiveRun | None = None
        self._samples: dict[TrialRequest, Sample] = {}

    async def run(self) -> None:
        gated = self._gated
        new_run = await self._begin(self._new_agent)
        gated.run_id = new_run.run.id
        while not gated.evidence.why_incomplete and (wanted := gated.evidence.wanted()):
            of_old = [one for one in wanted if one.is_old]
            if self._old_agent and of_old and self._old_run is None:
                self._old_run = await self._begin(self._old_agent.loaded)
            await self._take(new_run, [one for one in wanted if one not in self._samples])
            for one in wanted:  # not in the order of finishing, as failures often finish sooner
                gated.evidence.add(one, self._samples[one])
            if new_run.stopped:
                gated.evidence.why_incomplete = f"the run stopped. {new_run.stopped}"
            elif of_old:
                self._check_old_agent(of_old)
        new_run.is_complete &= not gated.evidence.why_incomplete

    def _check_old_agent(self, trials: Sequence[TrialRequest]) -> None:
        """Start the evidence again without the old agent if it has stopped, or is not the old."""
        gated, run = self._gated, self._old_run
        assert run and self._old_agent
        if run.stopped and gated.evidence.confirm:
            gated.evidence.why_incomplete = f"the run stopped. {run.stopped}"
            return
        scored = [one for one in trials if self._samples[one].scored]
        records = [self._session.reader.record(run.run, one.task_id, one.repeat) for one in scored]
        problem = None
        if run.stopped:
            problem = f"It stopped. {run.stopped}"
        elif records:
            problem = self._old_agent.why_not_old(records)
        if problem:
            gated.evidence = gated.evidence.anew_without_old_agent()
            gated.warnings.append(_without_old(problem, gated.evidence))

    async def _begin(self, loaded: LoadedSpec) -> ActiveRun:
        session, spec = self._session, loaded.spec
        for run in self._earlier:
            if run.name == spec.name and not any(changes_since(session.reader, run, spec)):
                return await ActiveRun.reopen(session, loaded, run)
        return await ActiveRun.start(session, loaded, RunKind.GATE)

    async def _take(self, new_run: ActiveRun, wanted: Sequence[TrialRequest]) -> None:
        ids, progress = {one.task_id for one in wanted}, self._session.progress
        tasks = {task.id: task for task in new_run.spec.dataset if task.id in ids}

        async def take(one: TrialRequest) -> None:
            run = self._old_run if one.is_old else new_run
            assert run
            sample = Sample(Status.ERROR)
            if trial := run.finished(one.task_id, one.repeat):
                progress.planned -= 1
                values = self._session.reader.values(run.run, one.task_id, one.repeat)
                sample = _sample_of(trial, trial.status, values)
            elif ended := await run.attempt(tasks[one.task_id], one.repeat):
                trace, verdict = ended
                sample = _sample_of(trace, verdict.status, values_of(trace, verdict))
            self._samples[one] = sample

        progress.planned += len(wanted)
        await for_each(wanted, take, new_run.spec.concurrency)


def _prompt_changes(session: Session, gated: GatedRun, run: Run) -> list[PromptChange]:
    sent = gated.baseline.sent
    if sent is None:
        return []
    if driver_of(run.agent).is_users_own:
        return prompt_changes(sent, read_prompts(session.reader, run))
    now = prompt_of_loop(run.agent)
    return [] if now in sent.prompts else [describe_change(next(iter(sent.prompts), None), now)]


def _sample_of(spent: Trial | Trace, status: Status, values: Mapping[str, float]) -> Sample:
    tokens = total([spent.input_tokens, spent.output_tokens])
    spend = {"steps": spent.steps, "tokens": tokens, "cost_usd": spent.cost_usd}
    return Sample(status, {**values, **{k: v for k, v in spend.items() if v is not None}})


def _old_agent(
    session: Session, gated: GatedRun, today: RunSpec, path: Path, settings: Collection[Path]
) -> OldAgent | None:
    """Load the old agent if the gate has a use for it, or warn of what is missed without it."""
    evidence, old = gated.evidence, None
    if evidence.confirm or (evidence.rules.rerun_baseline and not evidence.copies):
        spec = replace(_on_tasks(today, evidence.baseline), name=f"{gated.name}/baseline")
        try:
            old = load_old_agent(session, gated.baseline, path, spec, settings)
        except NoOldAgent as problem:
            gated.warnings.append(_without_old(str(problem), evidence))
    elif not evidence.copies:
        gated.warnings.append(_without_old('The suite has "rerun_baseline: false".', evidence))
    evidence.has_old_agent = old is not None
    return old


def _without_old(reason: str, evidence: Evidence) -> str:
    missed = "a task that fails some of the time, or tell drift from a regression"
    if evidence.confirm:
        return f"Nothing was cleared, as the baseline's own agent cannot be run. {reason}"
    return f"The baseline's own agent is not run, so the gate can seldom find {missed}. {reason}"


def _on_tasks(spec: RunSpec, ids: Iterable[str]) -> RunSpec:
    return replace(spec, dataset=spec.dataset.narrowed(ids=set(ids)), repeats=1)


def _paired(plan: Plan, baseline: Mapping[str, BaselineRun], path: Path) -> dict[str, str]:
    names = names_in_baseline([spec.name for spec in plan.specs], baseline)
    for spec in plan.specs:
        if spec.name not in names:
            raise InputError(
                f'{path} has no run "{spec.name}"; it has {listed(list(baseline))}. '
                "Record a new one with `evals baseline`."
            )
    return names


def _gated(
    spec: RunSpec, baseline: BaselineRun, plan: Plan, options: GateOptions, repeats: int
) -> GatedRun:
    rules, digests = plan.suite.settings.gate, spec.dataset.digests
    for tag in set(rules.protected_tags) - plan.tags:
        origin = plan.suite.origin.at("gate", "protected_tags")
        raise origin.error(f'no task has the tag "{tag}". {suggest(tag, sorted(plan.tags))}')
    comparable = {}
    for id, digest in digests.items():
        before = baseline.tasks.get(id)
        if before and before.digest == digest and before.scored:
            comparable[id] = before
    evidence = Evidence(
        comparable,
        rules,
        others=[id for id in digests if id not in comparable] if rules.min_pass_rate else [],
        protected=[task.id for task in spec.dataset if set(task.tags) & set(rules.protected_tags)],
        repeats=repeats,
        thorough=options.thorough,
        copies=_are_copies(baseline, spec),
        confirm=options.confirm,
    )
    old = {id: task.digest for id, task in baseline.tasks.items()}
    changes = differences_between(baseline.spec.fingerprint, spec.fingerprint, old, digests)
    if changes.scorers:
        evidence.why_incomplete = (
            "the scorers have changed, so nothing can be compared; record a new baseline"
        )
    elif not comparable:
        evidence.why_incomplete = "no task is as it was in the baseline; record a new one"
    return GatedRun(spec.name, baseline, changes, evidence)


def _are_copies(baseline: BaselineRun, spec: RunSpec) -> bool:
    """Whether repeats are copies. A provider that varies at temperature 0 gives mixed results."""
    agents = (side.fingerprint.agent for side in (baseline.spec, spec))
    unmixed = all(task.passed in (0, task.scored) for task in baseline.tasks.values())
    return unmixed and all(map(repeats_are_copies, agents))


def _warnings(run: GatedRun) -> Iterator[str]:
    evidence = run.evidence
    unwatched = [id for id in evidence.baseline if id not in evidence.streaks]
    too_few = [id for id in unwatched if evidence.baseline[id].scored < FEWEST_TO_WATCH]
    if evidence.copies:
        too_few = []
    more = f"Record a baseline with {FEWEST_TO_WATCH} or more repeats."
    if not evidence.can_fail():
        yield (
            "The baseline is too small, or passes too little, for the two checks ever to fail. "
            "Record one with more tasks or repeats."
        )
    elif not evidence.streaks and too_few:
        yield f"The baseline has too few trials of each task to watch it for a break. {more}"
    elif not evidence.streaks:
        yield "No task passed often enough in the baseline to be found broken."
    protected = [id for id in unwatched if id in evidence.protected]
    little_tried = [id for id in protected if id in too_few]
    if little_tried:
        yield f"These protected tasks have too few trials to watch: {listed(little_tried)}. {more}"
    unreliable = [id for id in protected if id not in too_few]
    if unreliable:
        yield f"These protected tasks pass too rarely to be found broken: {listed(unreliable)}."
    unsettled = evidence.pairs.unsettled() if evidence.uses_pairs else []
    if unsettled:
        yield f"These tasks may be worse, but too few pairs were scored: {listed(unsettled)}."
    unscored = [id for id, before in run.baseline.tasks.items() if not before.scored]
    if unscored:
        yield f"The baseline has no scored trial of {listed(unscored)}, so they are not compared."
