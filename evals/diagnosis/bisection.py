"""Finding a failed trial's cause by experiment: forks at one step after another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evals.config.changes import differences_between
from evals.config.options import Selection
from evals.config.spec import RunSpec
from evals.core.events import AGENT, EMBEDDING, PLANNER, total
from evals.core.model_settings import provider_of
from evals.core.results import Finding, Run, RunKind, Status, Trial, TrialRecord
from evals.core.task_results import TaskResult
from evals.core.trace import Trace
from evals.diagnosis.changepoint import SURE_ENOUGH, CauseSearch
from evals.engine.forking import check_forkable, load_for_forks
from evals.engine.replayed_past import past_difference
from evals.engine.resuming import changes_since, check_idle
from evals.engine.runs import ActiveRun
from evals.engine.session import LoadedSpec, Session, for_each
from evals.models.catalog import repeats_are_copies
from evals.store.reader import Reader
from evals.tools.effects import real_writes, tools_used
from evals.traces.steps import call_text
from evals.util.errors import InputError, warn
from evals.util.text import clip, listed

KIND = "bisected"
_MAX_UNSCORED = 3
_SCORED = (Status.PASSED, Status.FAILED)


@dataclass(frozen=True, slots=True)
class Action:
    """What the agent did at a step."""

    text: str
    tool: str | None


@dataclass
class Bisection:
    """One failed trial, and what its forks have shown."""

    task_id: str
    repeat: int
    search: CauseSearch
    trials: int = 0
    cost_usd: float | None = 0
    problem: str | None = None
    """Why the search was cut short."""
    past_difference: str | None = None
    """How a fork's earlier steps differed from the trial's, so that forks can show no cause."""
    failing: Action | None = None
    passing: dict[int, list[Action]] = field(default_factory=dict)
    """By step, what the forks that began there and passed did."""

    @property
    def step(self) -> int | None:
        """The step that caused the failure, if the forks have shown one."""
        step, chance = self.search.likeliest
        is_shown = step in self.passing and chance >= SURE_ENOUGH and not self.is_given_up
        return step if is_shown else None

    @property
    def is_given_up(self) -> bool:
        return bool(self.problem or self.past_difference)

    @property
    def redone(self) -> TaskResult | None:
        """The result of the forks that redo that step."""
        return self.search.results.get(self.step or 0)

    @property
    def kept(self) -> TaskResult | None:
        """The result of the forks that keep it. For the last step, that is the trial itself."""
        if self.step is None:
            return None
        after = self.search.step_after(self.step)
        return TaskResult(0, 1) if after is None else self.search.results.get(after)

    @property
    def instead(self) -> list[tuple[Action, int]]:
        return Counter(self.passing.get(self.step or 0, ())).most_common()


def failed_trials(reader: Reader, run: Run, task_id: str | None, repeat: int | None) -> list[Trial]:
    if task_id is not None:
        trial = reader.record(run, task_id, repeat).trial
        if trial.status is not Status.FAILED:
            problem = f'this trial of "{task_id}" is {trial.status}.'
            raise InputError(f"{problem} Bisect one that failed.")
        return [trial]
    failed = (trial for trial in reader.trials(run) if trial.status is Status.FAILED)
    found = [trial for trial in failed if repeat in (None, trial.repeat)]
    if not found:
        raise InputError(f"{run.name} has no failed trial.")
    return found


def load_agent_of(
    session: Session, run: Run, trials: Sequence[Trial], selection: Selection
) -> LoadedSpec:
    """Load the run's agent as its files are today, with the selection's model if it has one."""
    check_idle(run)
    tasks = [session.reader.task(run, id) for id in dict.fromkeys(t.task_id for t in trials)]
    check_forkable(session.reader.record(run, trials[0].task_id, trials[0].repeat))
    loaded, *others = load_for_forks(session, run, tasks, selection, "bisect", {"run_id": run.id})
    if others:
        raise InputError("bisect takes one model at a time.")
    found = differences_between(RunSpec.from_run(run).fingerprint, loaded.spec.fingerprint)
    changed = list(found.code)
    if found.prompt_diff:
        changed.append("the prompt")
    changed += found.scorers
    if not (selection.models or selection.settings):
        changed += found.settings
    if changed:
        warn(f"the forks run today's agent, in which these have changed: {listed(changed)}.")
    return loaded


def possible_writes(
    reader: Reader, run: Run, trials: Sequence[Trial], loaded: LoadedSpec
) -> list[str]:
    """Name the tools with which a fork of one of these trials could make a real write.

    A fork may call any tool of the agent, and not just those that the failed trial did.
    """
    agent = loaded.spec.fingerprint.agent
    tasks = {task.id: task for task in loaded.spec.dataset}
    found: list[str] = []
    for trial in trials:
        tools = [*(tool["name"] for tool in agent["tools"]), *agent["tool_effects"]]
        if loaded.profile.driver.is_users_own:
            trace = reader.record(run, trial.task_id, trial.repeat).trace
            tools += [tool.name for call in trace.model_calls for tool in call.frame.tools]
            tools += tools_used(trace.events)
        found += real_writes(tools, tasks[trial.task_id], agent)
    return list(dict.fromkeys(found))


def bisect_all(
    session: Session, run: Run, loaded: LoadedSpec, trials: Sequence[Trial]
) -> list[Bisection]:
    """Bisect each trial, and store the causes. Forks that are already stored are reused."""
    found: dict[Trial, Bisection] = {}
    earlier = session.reader.bisect_forks(run)

    async def bisect_one(trial: Trial) -> None:
        parent = session.reader.record(run, trial.task_id, trial.repeat)
        found[trial] = await _Forks(session, loaded, parent, earlier).search()
        cause = _as_finding(found[trial], loaded, run)
        if cause:
            await session.writer.commit(lambda db: db.set_cause(parent.key, cause))

    async def work() -> None:
        await session.writer.commit(lambda db: db.drop_reductions(run.id))
        await for_each(trials, bisect_one, loaded.spec.concurrency)
        await session.writer.commit(lambda db: db.keep_reductions(run.id))

    session.execute(work)
    return [found[trial] for trial in trials]


class _Forks:
    """The forks of one trial. Those at one step are the repeats of one run."""

    def __init__(
        self, session: Session, loaded: LoadedSpec, parent: TrialRecord, earlier: Sequence[Run]
    ) -> None:
        self._session, self._parent = session, parent
        dataset = loaded.spec.dataset.narrowed({parent.task.id})
        spec = replace(loaded.spec, dataset=dataset, repeats=1)
        self._loaded = replace(loaded, spec=spec)
        task_id, repeat = parent.task.id, parent.trial.repeat
        self._parent_id = {"run_id": parent.run.id, "task_id": task_id, "repeat": repeat}
        self._earlier: dict[int, Run] = {}
        for run in earlier:
            if not run.parent or not run.parent.items() >= self._parent_id.items():
                continue
            if not any(changes_since(session.reader, run, spec)):
                self._earlier[run.parent["step"]] = run
        self._runs: dict[int, ActiveRun] = {}

    async def search(self) -> Bisection:
        parent, calls = self._parent, self._parent.trace.model_calls
        steps = sorted({call.step for call in calls if call.purpose in (AGENT, PLANNER)})
        agent = self._loaded.spec.fingerprint.agent  # a hosted model may vary at temperature 0 too
        varies = not (provider_of(agent["model"]) == "local" and repeats_are_copies(agent))
        suspect = next((finding.step for finding in parent.findings if finding.primary), None)
        search = CauseSearch(steps or [1], suspect, varies)
        found = Bisection(parent.trial.task_id, parent.trial.repeat, search)
        if not steps:
            found.problem = "no model call of this trial was seen"
        repeats: Counter[int] = Counter()
        for step, run in self._earlier.items():  # stored forks count first
            for trial in list(self._session.reader.trials(run)):
                repeats[step] = trial.repeat
                await self._fork(found, step, trial.repeat)
        while not found.is_given_up:
            next_step = search.next_step()
            if next_step is None:
                break
            repeats[next_step] += 1
            await self._fork(found, next_step, repeats[next_step])
        found.failing = _action_at(parent.trace, found.step) if found.step else None
        return found

    async def _fork(self, found: Bisection, step: int, repeat: int) -> None:
        session, task = self._session, self._parent.task
        if step not in self._runs:
            self._runs[step] = await self._begin(step)
        active = self._runs[step]
        if not active.finished(task.id, repeat):
            session.progress.planned += 1
            [current_task] = active.spec.dataset
            ended = await active.attempt(current_task, repeat)
            if not ended or (active.stopped and ended[1].status not in _SCORED):
                found.problem = active.stopped
                return
        record = session.reader.record(active.run, task.id, repeat)
        trial = record.trial
        found.trials += 1
        found.cost_usd = total([found.cost_usd, trial.cost_usd])
        difference = past_difference(self._parent, record, step)
        if difference:
            found.past_difference = difference
        elif trial.status in _SCORED:
            found.search.add(step, trial.status is Status.PASSED)
            if trial.status is Status.PASSED:
                found.passing.setdefault(step, []).append(_action_at(record.trace, step))
        elif found.trials - found.search.forks >= _MAX_UNSCORED:
            found.problem = f"its forks have no verdict: {record.trace.error or trial.status}"

    async def _begin(self, step: int) -> ActiveRun:
        spec = replace(self._loaded.spec, parent={**self._parent_id, "step": step})
        loaded = replace(self._loaded, spec=spec)
        if step in self._earlier:
            return await ActiveRun.reopen(self._session, loaded, self._earlier[step])
        return await ActiveRun.start(self._session, loaded, RunKind.BISECT)


def _action_at(trace: Trace, step: int) -> Action:
    calls = [call for call in trace.tool_calls if call.step == step]
    if calls:
        return Action(", ".join(map(call_text, calls)), calls[0].name)
    asked = [call for call in trace.model_calls if call.purpose != EMBEDDING]
    replies = (call.message for call in reversed(asked) if call.step == step)
    said = next((message.answer for message in replies if message), "")
    return Action(f'said "{" ".join(said.split())}"', None)


def _as_finding(found: Bisection, loaded: LoadedSpec, run: Run) -> Finding | None:
    if not (found.step and found.failing):
        return None
    model = loaded.spec.fingerprint.agent["model"]
    instead, _ = found.instead[0]
    forks = "forks" if model == run.agent["model"] else f"forks on {model}"
    detail = (
        f"{clip(found.failing.text, 200)}; {found.redone} {forks} passed when this step was "
        f"redone, and {found.kept} when it was kept. A passing fork did this instead: "
        f"{clip(instead.text, 200)}"
    )
    return Finding(KIND, found.step, detail, found.failing.tool, instead.tool, primary=True)
