"""Running the gate: pairing runs with the baseline, and running the trials that it asks for."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evals.comparison.metrics import values_of
from evals.comparison.pairs import Shift, mistake_shifts
from evals.config.changes import Differences, differences_between
from evals.config.command_options import GateOptions
from evals.config.plan import Plan
from evals.config.spec import RunSpec
from evals.core.events import total
from evals.core.results import TO_SEE_CALLS, Run, RunKind, Score, Status, Trial, TrialRecord
from evals.core.trace import Trace
from evals.engine.resuming import (
    gate_has_trials_left,
    gate_runs_to_resume,
    reopen_or_start,
    verdict_mark,
)
from evals.engine.runs import ActiveRun
from evals.engine.session import LoadedSpec, Session, for_each
from evals.gating import earlier_rules
from evals.gating.baseline import BaselineRun, names_in_baseline, read_baseline
from evals.gating.evidence import FEWEST_TO_WATCH, Evidence
from evals.gating.old_agent import NoOldAgent, OldAgent, load_old_agent
from evals.gating.prompt_record import PromptChange, changes_in_run
from evals.gating.samples import Sample, TrialRequest
from evals.gating.verdict import Decision, GateVerdict, decide
from evals.models.catalog import repeats_are_copies
from evals.store.reader import Reader
from evals.store.results import mistakes
from evals.util.errors import InputError, suggest
from evals.util.text import listed

_MOST_EXPLAINED_TASKS, _MOST_READ_TRIALS = 20, 5


@dataclass
class GatedRun:
    """One run before the gate, and what was found."""

    name: str
    baseline: BaselineRun
    changes: Differences
    evidence: Evidence
    has_new_rules: bool = False
    """Whether answers that the baseline holds were scored by an earlier release's rules."""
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
        """The worst of the runs' decisions."""
        order = list(GateVerdict)
        return max((run.decision for run in self.runs), key=lambda one: order.index(one.verdict))


def run_gate(
    session: Session, plan: Plan, loaded: Sequence[LoadedSpec], options: GateOptions, repeats: int
) -> GateOutcome:
    path = Path(options.baseline or plan.suite.baseline_path)
    baseline = read_baseline(path)
    names = names_in_baseline([spec.name for spec in plan.specs], baseline)
    for spec in plan.specs:
        if spec.name not in names:
            raise InputError(
                f'{path} has no run "{spec.name}"; it has {listed(list(baseline))}. '
                "Record a new one with `evals baseline`."
            )
    gated = [
        _gated(one.spec, baseline[names[one.spec.name]], plan, options, repeats) for one in loaded
    ]
    tried = {}
    for run, one in zip(gated, loaded, strict=True):
        if not run.evidence.why_incomplete:
            tried[run.name] = replace(one, spec=_on_tasks(one.spec, run.evidence.new))
    earlier = gate_runs_to_resume(session.reader, tried) if options.resume else []
    settings = {*plan.settings_files, path.resolve()}
    gatherings = []
    for run in gated:
        if run.name in tried:
            old_agent = _old_agent(session, run, tried[run.name].spec, path, settings)
            gatherings.append(_Gathering(session, earlier, run, tried[run.name], old_agent))

    async def work() -> None:
        for gathering in gatherings:
            await gathering.run()
        verdict_mark(session.db, session.batch_id).touch()

    session.execute(work)
    for run in gated:
        run.decision = decide(run.evidence, options.strict)
        if run.run_id:
            _explain(session.reader, run, session.reader.find_run(run.run_id))
    left = [name for name in baseline if name not in names.values()]
    warnings = [f"The baseline also has {listed(left)}, not run."] if left else []
    return GateOutcome(gated, warnings, gate_has_trials_left(session.reader, tried))


@dataclass
class _Gathering:
    """Runs the trials that one run's evidence asks for."""

    session: Session
    earlier: Sequence[Run]
    """The runs of a gate that was cut short, whose trials are found again."""
    gated: GatedRun
    new_agent: LoadedSpec
    old_agent: OldAgent | None
    old_run: ActiveRun | None = None
    samples: dict[TrialRequest, Sample] = field(default_factory=dict)

    async def run(self) -> None:
        gated = self.gated
        new_run = await self._begin(self.new_agent)
        gated.run_id = new_run.run.id
        while not gated.evidence.why_incomplete and (wanted := gated.evidence.wanted()):
            of_old = [one for one in wanted if one.is_old]
            if self.old_agent and of_old and self.old_run is None:
                self.old_run = await self._begin(self.old_agent.loaded)
            await self._take(new_run, [one for one in wanted if one not in self.samples])
            for one in wanted:  # not in the order of finishing, as failures often finish sooner
                gated.evidence.add(one, self.samples[one])
            if new_run.stopped:
                gated.evidence.why_incomplete = f"the run stopped. {new_run.stopped}"
            elif of_old:
                self._check_old_agent(of_old)
        new_run.is_complete &= not gated.evidence.why_incomplete

    def _check_old_agent(self, trials: Sequence[TrialRequest]) -> None:
        """Start the evidence again without the old agent if it has stopped, or is not the old."""
        gated, run = self.gated, self.old_run
        assert run and self.old_agent
        if run.stopped and gated.evidence.confirm:
            gated.evidence.why_incomplete = f"the run stopped. {run.stopped}"
            return
        scored = [one for one in trials if self.samples[one].scored]
        records = [self.session.reader.record(run.run, one.task_id, one.repeat) for one in scored]
        problem = None
        if run.stopped:
            problem = f"It stopped. {run.stopped}"
        elif records:
            problem = self.old_agent.why_not_old(records)
        if problem:
            gated.evidence = replace(gated.evidence, has_old_agent=False)  # with other thresholds
            gated.warnings.append(_without_old(problem, gated.evidence))

    async def _begin(self, loaded: LoadedSpec) -> ActiveRun:
        return await reopen_or_start(self.session, loaded, RunKind.GATE, self.earlier)

    async def _take(self, new_run: ActiveRun, wanted: Sequence[TrialRequest]) -> None:
        ids, progress = {one.task_id for one in wanted}, self.session.progress
        tasks = {task.id: task for task in new_run.spec.dataset if task.id in ids}

        async def take(one: TrialRequest) -> None:
            run = self.old_run if one.is_old else new_run
            assert run
            sample = Sample(Status.ERROR)
            if trial := run.finished(one.task_id, one.repeat):
                progress.planned -= 1
                values = self.session.reader.values(run.run, one.task_id, one.repeat)
                scores: Sequence[Score] = ()
                if trial.status is Status.UNSCORED:
                    scores = self.session.reader.record(run.run, one.task_id, one.repeat).scores
                sample = _sample_of(trial, trial.status, values, scores)
            elif ended := await run.attempt(tasks[one.task_id], one.repeat):
                trace, verdict = ended
                sample = _sample_of(
                    trace, verdict.status, values_of(trace, verdict), verdict.scores
                )
            if self.gated.has_new_rules and sample.status is Status.FAILED and not one.is_old:
                record = self.session.reader.record(run.run, one.task_id, one.repeat)
                sample = replace(sample, is_disputed=earlier_rules.is_disputed(record))
            self.samples[one] = sample

        progress.planned += len(wanted)
        await for_each(wanted, take, new_run.spec.concurrency)


def _explain(reader: Reader, gated: GatedRun, run: Run) -> None:
    """Add the warnings, causes, mistakes and changed prompts that go with a run's verdict."""
    gated.warnings[:0] = _warnings(gated)
    for id in gated.decision.named[:_MOST_EXPLAINED_TASKS]:
        gated.causes[id] = _commonest_cause(reader, run, id)
    if gated.evidence.new.keys() == gated.baseline.tasks.keys():
        gated.mistakes = mistake_shifts(gated.baseline.mistakes, mistakes(reader, run))
    if gated.baseline.sent:
        gated.prompt_changes = changes_in_run(gated.baseline.sent, reader, run)


def _commonest_cause(reader: Reader, run: Run, task_id: str) -> str:
    failed = [t.repeat for t in reader.trials(run, task_id) if t.status is Status.FAILED]
    found = [_cause(reader.record(run, task_id, repeat)) for repeat in failed[:_MOST_READ_TRIALS]]
    kinds = Counter(kind for kind, _ in found)
    return ": ".join(max(found, key=lambda cause: kinds[cause[0]], default=()))


def _cause(record: TrialRecord) -> tuple[str, str]:
    for finding in record.findings:
        if finding.primary:
            return finding.kind, f"step {finding.step}, {finding.detail}"
    for score in record.scores:
        if score.passed is False:
            return score.name, score.reason
    return "", ""


def _is_unseen(score: Score) -> bool:
    return score.is_unseen or (score.passed is None and score.reason.endswith(TO_SEE_CALLS))


def _sample_of(
    spent: Trial | Trace, status: Status, values: Mapping[str, float], scores: Sequence[Score]
) -> Sample:
    tokens = total([spent.input_tokens, spent.output_tokens])
    spend = {"steps": spent.steps, "tokens": tokens, "cost_usd": spent.cost_usd}
    known = {name: value for name, value in spend.items() if value is not None}
    unseen = next((score.reason for score in scores if _is_unseen(score)), None)
    return Sample(status, {**values, **known}, unseen if status is Status.UNSCORED else None)


def _old_agent(
    session: Session, gated: GatedRun, today: RunSpec, path: Path, settings: Collection[Path]
) -> OldAgent | None:
    """Load the old agent if the gate has a use for it, or warn of what is missed without it."""
    evidence, old = gated.evidence, None
    has_use = gated.has_new_rules or not evidence.copies
    if evidence.confirm or (evidence.rules.rerun_baseline and has_use):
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
    others = [id for id in digests if id not in comparable]
    if not rules.min_pass_rate:  # but a task that had no verdict must not drop out of sight
        others = [id for id in others if id in baseline.tasks and not baseline.tasks[id].scored]
    evidence = Evidence(
        comparable,
        rules,
        others=others,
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
    has_new_rules = changes.has_new_rules and earlier_rules.checks_answers(spec)
    return GatedRun(spec.name, baseline, changes, evidence, has_new_rules)


def _are_copies(baseline: BaselineRun, spec: RunSpec) -> bool:
    """Whether repeats are copies. A provider that varies at temperature 0 gives mixed results."""
    agents = (side.fingerprint.agent for side in (baseline.spec, spec))
    unmixed = all(task.passed in (0, task.scored) for task in baseline.tasks.values())
    return unmixed and all(map(repeats_are_copies, agents))


def _warnings(run: GatedRun) -> Iterator[str]:
    evidence = run.evidence
    if run.has_new_rules:
        yield earlier_rules.warning(evidence.has_old_agent)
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
