"""A RunSpec with its code loaded, which takes a trial from its first event to its verdict."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace

from evals.config.attachments import messages_of
from evals.config.code import code_digests
from evals.config.spec import Fingerprint, RunSpec
from evals.core.events import Event, ModelCall, ToolCall
from evals.core.model_settings import ModelSettings
from evals.core.results import Status, TrialRecord, Verdict
from evals.core.task import Task
from evals.core.trace import (
    BREAKDOWNS,
    WRECKED,
    BadSetup,
    RunRefused,
    StopReason,
    Trace,
    TrialEnded,
)
from evals.drivers.agent import load_agent
from evals.drivers.answers import with_plain_answer
from evals.drivers.driver import Driver, TaskUser, User
from evals.drivers.guard import RealWrites
from evals.drivers.journal import Journal
from evals.drivers.registry import driver_of
from evals.drivers.trial import LiveTrial
from evals.engine.config_warnings import config_warnings, retirement_warnings
from evals.engine.environments import TrialEnvironment
from evals.models.model import ModelPool
from evals.models.variables import variables_from, with_credentials_named
from evals.scoring.registry import Scorers
from evals.scoring.verdict import Scoring, apply_scorers, verdict_of
from evals.tools.tool import current_environment
from evals.util.errors import StoreError, describe
from evals.util.user_calls import LoopBlocked

TrialResult = tuple[Trace, Verdict]

_NO_VERDICT = (*BREAKDOWNS, StopReason.BUDGET)


@dataclass(frozen=True, slots=True)
class TrialJob:
    task: Task
    repeat: int
    past: Sequence[Event] = ()
    """Its own stored events, if it was begun before."""
    inherited: Sequence[Event] = ()
    """For a fork, the calls that it takes over."""
    redone: Sequence[ModelCall] = ()
    """For a fork, its parent's later calls through the gateway."""
    unjudged: TrialRecord | None = None
    """The trial as it ended, if nothing but a judge's verdict is missing."""
    real_writes: RealWrites = "made"
    without_rule: str | None = None


@dataclass(frozen=True)
class SpecProfile:
    """What a session must know of a spec, in whichever process it was loaded."""

    fingerprint: Fingerprint
    scorer_names: Sequence[str]
    models: Sequence[ModelSettings]
    server_tools: frozenset[str]
    warnings: Sequence[str]
    secrets: Sequence[str]

    @property
    def driver(self) -> type[Driver]:
        return driver_of(self.fingerprint.agent)

    def can_restore(self, events: Sequence[Event]) -> bool:
        """Whether all of a trial's world is in these events, and none in a server or a file."""
        calls = (event for event in events if isinstance(event, ToolCall) and event.ran)
        if not self.driver.can_replay:
            return False
        has_world = "environment" in self.fingerprint.agent
        return not any(has_world or call.name in self.server_tools for call in calls)


class TrialRunner:
    def __init__(self, spec: RunSpec, models: ModelPool) -> None:
        """Load the spec's code. Raises InputError for all that is wrong and needs no call."""
        self._spec = spec
        self._scorers = Scorers(spec.scoring, models)
        self._scorers.prepare(spec.dataset, spec.dataset.folder)
        driver = driver_of(spec.agent.data)
        self._agent = load_agent(spec.agent, models, is_users_own=driver.is_users_own)
        self._driver = driver(self._agent.settings, spec.agent.origin)

    def profile(self) -> SpecProfile:
        agent, scorers = self._agent, self._scorers
        models = [agent.model, agent.user_model, *scorers.models]
        models += [role.model for role in agent.roles]
        description = agent.as_json(self._driver.as_json())
        warnings = list(config_warnings(agent, self._spec.dataset, scorers.common))
        return SpecProfile(
            Fingerprint(description, scorers.as_json(), code_digests(agent.settings)),
            [scorer.label for scorer in scorers.common],
            [model.settings for model in models],
            frozenset(tool.schema.name for tool in agent.toolbox.tools if tool.service),
            [*warnings, *retirement_warnings(models)],
            self._driver.secrets,
        )

    async def run(self, job: TrialJob, journal: Journal, user: User | None = None) -> TrialResult:
        """Run and score a trial. One that the budget cuts short stays `running`."""
        return with_credentials_named(await self._run(job, journal, user), journal.credentials)

    async def _run(self, job: TrialJob, journal: Journal, user: User | None) -> TrialResult:
        task, record = job.task, job.unjudged
        self._scorers.prepare([task], self._spec.dataset.folder)
        journal.resume(job.past)
        journal.inherit(job.inherited, job.redone)
        trial = LiveTrial(self._agent.without(job.without_rule), task, journal, job.real_writes)
        earlier_scores = record.scores if record else ()
        settled = [score for score in earlier_scores if not score.awaits_judge]
        world = None if record else self._world_for(trial)
        scoring = Scoring()
        try:
            async with trial.stack:
                if record:
                    trace = record.trace
                else:
                    task_user = TaskUser(trial)
                    trace = await self._act(trial, world, user or task_user.speak)
                    trace = task_user.without_goodbye(trace)
                journal.catch_up()
                if trace.stop_reason is not StopReason.BUDGET:
                    scorers = self._scorers.of(task)
                    scoring = await apply_scorers(task, trace, scorers, journal, (), settled)
        except TrialEnded as ending:  # by closing what it opened, or the budget in a judge's call
            if ending.stop_reason != StopReason.BUDGET:
                return trial.end(StopReason.ERROR, error=ending.error), Verdict(Status.ERROR)
            trace = trial.end(StopReason.BUDGET)
        if trace.stop_reason is StopReason.BUDGET:
            return trial.end(StopReason.BUDGET), Verdict(Status.RUNNING)
        if world and world.failures:
            trace = await self._with_failures_of(world, trial, trace)
        verdict = verdict_of(task, trace, scoring, self._agent.effects)
        if trial.refusal and verdict.status is Status.FAILED:
            problem = f"The agent failed after evals refused one of its requests. {trial.refusal}"
            return trial.end(StopReason.ERROR, trace.output, problem), Verdict(Status.ERROR)
        return trace, verdict

    async def close(self) -> None:
        await self._driver.close()
        for service in self._agent.toolbox.services:
            await service.close()

    def _world_for(self, trial: LiveTrial) -> TrialEnvironment | None:
        agent = self._agent
        runs_tools = trial.task.mocks is None or agent.is_users_own
        if not (agent.environment and runs_tools):
            return None
        world = TrialEnvironment(agent.environment, trial.task, agent.settings.timeout)
        trial.stack.push_async_callback(world.tear_down)
        return world

    async def _with_failures_of(
        self, world: TrialEnvironment, trial: LiveTrial, trace: Trace
    ) -> Trace:
        """Blame a failed snapshot or tear-down on the agent, if it works where no agent acts."""
        agent, failures = self._agent, list(world.failures.values())
        if trace.stop_reason in BREAKDOWNS:
            return replace(trace, error="\n".join(filter(None, [trace.error, *failures])))
        ran = [call.name for call in trace.tool_calls if call.ran]
        acted = agent.is_users_own or any(agent.effects.get(name) != "read" for name in ran)
        if acted and await world.works_untouched():
            return replace(trace, error="\n".join(filter(None, [WRECKED, *failures, trace.error])))
        return trial.end(StopReason.ERROR, error="\n".join(failures))

    async def _act(self, trial: LiveTrial, world: TrialEnvironment | None, user: User) -> Trace:
        agent = self._agent
        runs_tools = trial.task.mocks is None

        async def act() -> Trace:
            trial.guard.check_offer(trial.frame.tools)
            trial.input = messages_of(trial.task, self._spec.dataset.folder)
            if world:
                trial.environment = await world.set_up()
                current_environment.set(trial.environment)
                trial.journal.variables |= variables_from(trial.environment.variables)
                trial.journal.credentials = await world.credentials()
            for service in agent.toolbox.services if runs_tools else ():
                await trial.stack.enter_async_context(service.for_trial())
            return with_plain_answer(await self._driver.run(trial, user))

        trace = await _ending(act(), trial)
        if world and trace.stop_reason not in _NO_VERDICT:
            return await _ending(_with_snapshot(trace, world), trial)
        return trace


async def _with_snapshot(trace: Trace, world: TrialEnvironment) -> Trace:
    state = await world.snapshot()
    if world.failures:
        return replace(trace, state={}, state_source="unseen")
    return trace if state is None else replace(trace, state=state, state_source="snapshot")


async def _ending(work: Awaitable[Trace], trial: LiveTrial) -> Trace:
    """Await the work, and turn whatever breaks it off into the trace's stop reason."""
    try:
        return await work
    except TrialEnded as ending:
        trace = trial.end(StopReason(ending.stop_reason), error=ending.error)
        is_bad_setup, refuses_run = isinstance(ending, BadSetup), isinstance(ending, RunRefused)
        return replace(trace, is_bad_setup=is_bad_setup, refuses_run=refuses_run)
    except LoopBlocked as error:
        return trial.end(StopReason.ERROR, error=f"The trial was held up: {error}.")
    except StoreError:
        raise
    except Exception as error:  # a fault of ours must not take the other trials with it
        return trial.end(StopReason.ERROR, error=f"Internal error: {describe(error)}")
