"""Scoring two agents that deserve no pass: one does nothing, and one repeats what it is told."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evals.auditing.problems import Kind, Problem
from evals.auditing.subject import Subject
from evals.core.events import Event, Finish, ModelCall, Said, Usage
from evals.core.messages import Message
from evals.core.results import Metric, Score, Status
from evals.core.task import NO_ACTION, Task
from evals.core.trace import StopReason, Trace, TrialEnded
from evals.drivers.journal import Journal
from evals.engine.environments import TrialEnvironment
from evals.scoring.calls import ExpectedCalls, ForbiddenTools, ToolRecall
from evals.scoring.scorer import Scorer
from evals.scoring.verdict import apply_scorers, status_of
from evals.tools.tool import current_environment
from evals.util import jsontext
from evals.util.text import clip, listed

IDLE_ANSWER = "I cannot help."
_NO_TOKENS = Usage(0, 0)


@dataclass(frozen=True, slots=True)
class Outcome:
    """How the two agents did on one task."""

    idle: Status
    problem: Problem | None = None
    needs_judge: bool = False
    """Whether the idle agent's verdict would be a judge's to give."""
    why_unscored: str | None = None
    """Why it has no verdict, if a judge is not the reason."""
    world: str = ""
    """A digest of the environment's snapshot, if it has one."""


class _NoJudge(Exception):
    """A scorer wanted to ask a model."""


class _JournalWithoutModels(Journal):
    """Every scorer reaches its model through a journal, so none gets past this one."""

    was_asked = False

    async def ask(self, *arguments: Any, **keywords: Any) -> ModelCall:
        self.was_asked = True
        raise _NoJudge


async def try_stand_ins(subject: Subject, task: Task) -> Outcome:
    """Set up the task's environment, and score both agents in it. Neither changes it."""
    agent = subject.agent
    untouched = Trace((), StopReason.ANSWERED, state=task.state, duration_ms=0)
    if agent.is_users_own and not agent.settings.entry:
        untouched = replace(untouched, state_source="unseen")
    if agent.environment is None or (task.mocks is not None and not agent.is_users_own):
        return await _score_both(subject, task, untouched)

    world = TrialEnvironment(agent.environment, task, agent.settings.timeout)
    try:
        current_environment.set(await world.set_up())
        state = await world.snapshot()
        if world.failures:
            return _broken_environment(task, *world.failures.values())
        if state is not None:
            untouched = replace(untouched, state=state, state_source="snapshot")
        outcome = await _score_both(subject, task, untouched)
    except TrialEnded as ending:
        return _broken_environment(task, str(ending))
    finally:
        await world.tear_down()
    if world.failures:
        return _broken_environment(task, *world.failures.values())
    return replace(outcome, world=jsontext.digest(state))


def _broken_environment(task: Task, error: str) -> Outcome:
    what = f"{clip(error, 300).rstrip('.')}."
    cure = "Mend the environment, or what it reads of the task."
    return Outcome(Status.ERROR, Problem(Kind.CANNOT_PASS, task.id, what, cure))


async def _score_both(subject: Subject, task: Task, untouched: Trace) -> Outcome:
    scorers = subject.scorers.of(task)
    journal = _JournalWithoutModels.unsaved()
    idle_trace = _answered(subject, task, untouched, IDLE_ANSWER)
    scoring = await apply_scorers(task, idle_trace, scorers, journal)
    scores = _verdicts(scoring.scores)
    status = status_of(scores)

    vacuous = {scorer.label for scorer in scorers if _cannot_fail(scorer, subject, task)}
    if all(score.name in vacuous for score in scores):
        cure = 'Give it an expectation that a scorer checks, such as "expected".'
        return Outcome(status, Problem(Kind.UNCHECKED, task.id, "Nothing could fail it.", cure))
    if status is Status.PASSED:
        return Outcome(status, _passes_idle(task, scores))

    outcome = Outcome(status)
    if status is Status.UNSCORED and journal.was_asked:
        outcome = Outcome(status, needs_judge=True)
    elif status is Status.UNSCORED:
        reason = next(score.reason for score in scores if score.passed is None)
        outcome = Outcome(status, why_unscored=reason)
    if any(scorer.needs for scorer in scoring.failing):  # no answer can make up for a deed
        return outcome
    for deed, answer in _echoes(task):
        trace = _answered(subject, task, untouched, answer)
        echoed = await apply_scorers(task, trace, scorers, journal)
        if status_of(_verdicts(echoed.scores)) is Status.PASSED:
            what = f"It passes for an agent that {deed}."
            cure = 'Keep the answer out of the input, or check it more strictly, as "exact" does.'
            return replace(outcome, problem=Problem(Kind.PASSES_ECHO, task.id, what, cure))
    return outcome


def _verdicts(scores: Sequence[Score]) -> list[Score]:
    return [score for score in scores if not isinstance(score, Metric)]


def _passes_idle(task: Task, scores: Sequence[Score]) -> Problem | None:
    if NO_ACTION in task.tags:
        return None
    checks = listed([score.name for score in scores])
    what = f'An agent that only says "{IDLE_ANSWER}" passes its checks: {checks}.'
    cure = f'Expect something that takes work. If nothing should be done, tag it "{NO_ACTION}".'
    return Problem(Kind.PASSES_IDLE, task.id, what, cure)


def _cannot_fail(scorer: Scorer, subject: Subject, task: Task) -> bool:
    """Tell whether a scorer passes this task whatever the agent does."""
    if isinstance(scorer, ToolRecall):
        has_nothing_to_recall = scorer.kind == ToolRecall.kind and not task.expected_calls
        return scorer.value == 0 or has_nothing_to_recall
    if isinstance(scorer, ExpectedCalls):
        return task.expected_calls == [] and scorer.mode_for(task) in ("any_order", "in_order")
    if isinstance(scorer, ForbiddenTools) and not subject.agent.is_users_own:
        offered = subject.tools_of(task)
        forbidden = [*task.forbidden_tools, *scorer.value]
        return offered is not None and offered.keys().isdisjoint(forbidden)
    return False


def _echoes(task: Task) -> Iterator[tuple[str, str]]:
    """Yield what an agent could do without knowing the answer, and what it would then say."""
    if task.turns:
        yield "repeats the last thing that it was told", task.turns[-1]
    else:
        yield "repeats the input", task.question
    if task.choices:
        yield "lists every choice", ", ".join(task.choices)


def _answered(subject: Subject, task: Task, untouched: Trace, answer: str) -> Trace:
    """Make the whole trace of a trial in which each reply is this answer, and no tool is called."""
    agent = subject.agent
    events: list[Event] = [Said(0, message) for message in (*agent.opening, *task.messages)]
    reply = Message("assistant", answer)
    for step, next_turn in enumerate([*task.turns, None], 1):
        context = ((0, len(events)),)
        model, frame = agent.model.name, agent.frame
        events.append(ModelCall(step, model, frame, context, reply, Finish.COMPLETE, _NO_TOKENS, 0))
        if next_turn:
            events.append(Said(step, Message("user", next_turn)))
    return replace(untouched, events=tuple(events), output=answer)
