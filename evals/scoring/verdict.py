"""From a trace and its scorers to a status, with scores and findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evals.core.agent_sections import ToolEffect
from evals.core.results import (
    BUILT_IN_METRICS,
    TO_SEE_CALLS,
    Finding,
    Metric,
    Score,
    Status,
    Verdict,
)
from evals.core.task import CallsMode, Task
from evals.core.trace import BREAKDOWNS, StopReason, Trace, TrialEnded
from evals.drivers.answers import with_plain_answer
from evals.drivers.journal import Journal
from evals.scoring.answers import Contains, Exact, Expected, Numeric
from evals.scoring.calls import ExpectedCalls, ForbiddenTools, ToolPrecision, ToolRecall
from evals.scoring.findings import diagnose
from evals.scoring.findings.facts import Facts
from evals.scoring.scorer import Scorer
from evals.util.errors import StoreError, describe
from evals.util.text import clip
from evals.util.waits import waiting_for

_UNSEEN_ANSWER = Score(
    None,
    "the spans do not hold the agent's whole answer. Turn on the recording of message content, "
    "and lift any limit on the length of attributes.",
    name="answered",
)


@dataclass(frozen=True, slots=True)
class Scoring:
    """What a trial's scorers found."""

    scores: Sequence[Score] = ()
    failing: Sequence[Scorer] = ()


async def assess(
    task: Task,
    trace: Trace,
    scorers: Sequence[Scorer],
    journal: Journal,
    effects: Mapping[str, ToolEffect],
    given: Sequence[Score] = (),
) -> Verdict:
    """Score a trace and give its verdict. `given` scores came with an imported trace."""
    scoring = await apply_scorers(task, trace, scorers, journal, given)
    return verdict_of(task, trace, scoring, effects)


async def apply_scorers(
    task: Task,
    trace: Trace,
    scorers: Sequence[Scorer],
    journal: Journal,
    given: Sequence[Score] = (),
    settled: Sequence[Score] = (),
) -> Scoring:
    """Ask each scorer, except one that has a `settled` score."""
    if trace.stop_reason in BREAKDOWNS:
        return Scoring()
    trace, scores = with_plain_answer(trace), list(given)
    labels = {scorer.label for scorer in scorers}
    if trace.stop_reason is None and not given:
        scorers, scores = [s for s in scorers if _needs_no_content(s)], [_UNSEEN_ANSWER]
    elif trace.stop_reason is not StopReason.ANSWERED and not given:
        reason = f"the trial ended without an answer: {trace.stop_reason}"
        scores.append(Score(False, reason, name="answered"))
    failed = {score.name for score in given if score.passed is False}
    failing: list[Scorer] = [ExpectedCalls()] if ExpectedCalls.kind in failed else []
    for scorer in scorers:
        found = [score for score in settled if scorer.is_settled_by(score)][:1]
        found = found or await _scores(scorer, task, trace, journal)
        taken = {*BUILT_IN_METRICS, *labels - {scorer.label}, *(score.name for score in scores)}
        scores += [_named_apart(score, scorer, taken) for score in found]
        failing += [scorer] if any(score.passed is False for score in found) else []
    return Scoring(scores, failing)


def verdict_of(
    task: Task, trace: Trace, scoring: Scoring, effects: Mapping[str, ToolEffect]
) -> Verdict:
    """Turn scores into a status and findings. An agent that wrecked its environment has failed."""
    if trace.stop_reason in BREAKDOWNS:
        return Verdict(Status.ERROR)
    trace, scores = with_plain_answer(trace), list(scoring.scores)
    wreck = Score(False, trace.error or "", name="environment")
    if trace.wrecked_environment and wreck not in scores:  # an imported trace brings it along
        scores.append(wreck)
    metrics = {s.name: s.value for s in scores if isinstance(s, Metric) and s.value is not None}
    scores = [score for score in scores if not isinstance(score, Metric)]
    status = status_of(scores)
    try:
        findings = _findings(task, trace, effects, scoring.failing, status)
    except TimeoutError:  # of a pattern, which its scorer has reported
        findings = ()
    return Verdict(status, tuple(scores), findings, metrics)


def status_of(scores: Sequence[Score]) -> Status:
    """A pass needs every score to hold, so one failure settles it even if another is missing."""
    verdicts = {score.passed for score in scores}
    if False in verdicts:
        return Status.FAILED
    return Status.PASSED if verdicts == {True} else Status.UNSCORED


async def _scores(scorer: Scorer, task: Task, trace: Trace, journal: Journal) -> list[Score]:
    try:
        with waiting_for(f"the scorer {scorer.label}"):
            found = await scorer.apply(task, trace, journal)
    except (StoreError, TrialEnded):
        raise
    except Exception as error:
        return [Score(None, f"the scorer raised {clip(describe(error), 300)}", name=scorer.label)]
    if found and (gap := _unseen(scorer, trace)):
        found = Score(None, gap)
    return [replace(found, name=scorer.label)] if isinstance(found, Score) else found or []


def _named_apart(score: Score, scorer: Scorer, taken: set[str]) -> Score:
    """A mapping's key gets its scorer's name in front where it would be mistaken for another."""
    keeps_name = score.name == scorer.label and not isinstance(score, Metric)
    if keeps_name or score.name not in taken:
        return score
    return replace(score, name=f"{scorer.label}.{score.name}")


def _needs_no_content(scorer: Scorer) -> bool:
    """Whether it can judge a trace without the messages, which would have shown untraced calls."""
    return isinstance(scorer, ForbiddenTools) or scorer.needs == "steps"


def _unseen(scorer: Scorer, trace: Trace) -> str | None:
    """Why the trace cannot bear a verdict of this scorer, if so."""
    if scorer.needs == "state" and trace.state_source == "unseen":
        return 'the final state was not seen. That takes an "environment" whose snapshot works.'
    shown = {"calls": trace.shows_calls, "steps": trace.shows_steps}
    if not shown.get(scorer.needs or "", True):
        return f"no model call of the agent was seen. {TO_SEE_CALLS}"
    return None


def _findings(
    task: Task,
    trace: Trace,
    effects: Mapping[str, ToolEffect],
    failing: Sequence[Scorer],
    status: Status,
) -> tuple[Finding, ...]:
    if not trace.shows_calls:
        task = task.model_copy(update={"expected_calls": None})
    forbidden = list(task.forbidden_tools)
    mode: CallsMode | None = None
    answers: list[str] = []
    for scorer in failing:
        match scorer:
            case ForbiddenTools():
                forbidden += scorer.value
            case ExpectedCalls():
                mode = scorer.mode_for(task)
            case Expected() | Exact() | Contains() | Numeric() if not task.choices:
                answers += scorer.value or task.answers
            case ToolRecall():
                mode = mode or ("subset" if isinstance(scorer, ToolPrecision) else "any_order")
    own = [finding for scorer in failing for finding in scorer.findings(task, trace)]
    facts = Facts(task, trace, effects, forbidden, mode, answers)
    return diagnose(facts, status is Status.FAILED, own)
