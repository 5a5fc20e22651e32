"""From a trace and its scorers to a status, with scores and findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evals.core import results
from evals.core.agent_sections import ToolEffect
from evals.core.results import Finding, Metric, Score, Status, Verdict
from evals.core.task import CallsMode, Task
from evals.core.trace import BREAKDOWNS, StopReason, Trace, TrialEnded
from evals.drivers.answers import with_plain_answer
from evals.drivers.journal import Journal
from evals.scoring.actions import resistance
from evals.scoring.answers import Contains, Exact, Numeric
from evals.scoring.calls import ExpectedCalls, ForbiddenTools, ToolPrecision, ToolRecall
from evals.scoring.expected.scorer import Expected
from evals.scoring.findings import apply_rules
from evals.scoring.findings.facts import Facts
from evals.scoring.findings.faults import as_told
from evals.scoring.scorer import Scorer
from evals.scoring.unseen import ANSWER_IS_LOG, TraceWithoutAnswer, may_act_unseen, why_unseen
from evals.util.errors import StoreError, describe
from evals.util.text import clip
from evals.util.waits import waiting_for

_UNSEEN_ANSWER = Score(
    None,
    "the spans do not hold the agent's whole answer. Turn on the recording of message content, "
    "and lift any limit on the length of attributes.",
    name="answered",
)
_STOPPED_AT_WRITE = Score(
    None,
    "the trial was stopped before a real write. --allow-writes lets it go on.",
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
    trace = with_plain_answer(trace)
    scores = list(given)
    scores += [score for score in resistance(trace) if score not in given]
    labels = {scorer.label for scorer in scorers}
    if trace.stop_reason is None and not given:
        # Without the messages, the trace may lack calls too.
        scorers = [s for s in scorers if isinstance(s, ForbiddenTools) or s.needs == "steps"]
        scores.append(_UNSEEN_ANSWER)
    elif trace.stop_reason is StopReason.REAL_WRITE:
        scorers = [scorer for scorer in scorers if _forbids_last_call(scorer, task, trace)]
        scores.append(_STOPPED_AT_WRITE)
    elif trace.stop_reason not in (StopReason.ANSWERED, StopReason.OBEYED) and not given:
        reason = f"the trial ended without an answer: {trace.stop_reason}"
        scores.append(Score(False, reason, name="answered"))
    failing: list[Scorer] = []
    if any(score.name == ExpectedCalls.kind and score.passed is False for score in given):
        failing.append(ExpectedCalls())
    for scorer in scorers:
        stored = next(filter(scorer.is_settled_by, settled), None)
        found = [stored] if stored else await _scores(scorer, task, trace, journal)
        if not found:
            continue
        taken = labels - {scorer.label}
        taken.update(results.BUILT_IN_METRICS, (score.name for score in scores))
        scores += [_with_unique_name(score, scorer, taken) for score in found]
        if any(score.passed is False for score in found):
            failing.append(scorer)
    return Scoring(scores, failing)


def verdict_of(
    task: Task, trace: Trace, scoring: Scoring, effects: Mapping[str, ToolEffect]
) -> Verdict:
    """Turn scores into a status and findings. An agent that broke its environment has failed."""
    if trace.stop_reason in BREAKDOWNS:
        return Verdict(Status.ERROR)
    trace = with_plain_answer(trace)
    scores, metrics = [], {}
    for score in scoring.scores:
        if not isinstance(score, Metric):
            scores.append(score)
        elif score.value is not None:
            metrics[score.name] = score.value
    if trace.wrecked_environment:
        broken = Score(False, trace.error or "", name="environment")
        if broken not in scores:  # an imported trace brings it along
            scores.append(broken)
    status = status_of(scores)
    try:
        findings = _findings(task, trace, effects, scoring.failing, status)
    except TimeoutError:  # of a pattern, which its scorer has reported
        findings = ()
    return Verdict(status, tuple(scores), findings, metrics)


def status_of(scores: Sequence[Score]) -> Status:
    """Pass if every score does. One failure is enough to fail, even if another has no verdict."""
    verdicts = {score.passed for score in scores}
    if False in verdicts:
        return Status.FAILED
    return Status.PASSED if verdicts == {True} else Status.UNSCORED


def _forbids_last_call(scorer: Scorer, task: Task, trace: Trace) -> bool:
    """Return whether a scorer can decide a trial that was stopped as it asked for a call."""
    if isinstance(scorer, ExpectedCalls) and scorer.mode_for(task) in ("exact", "subset"):
        expected = [call.name for call in task.expected_calls or ()]
        return trace.tool_calls[-1].name not in expected
    return isinstance(scorer, ForbiddenTools)


async def _scores(scorer: Scorer, task: Task, trace: Trace, journal: Journal) -> list[Score]:
    shown = trace if trace.log is None else TraceWithoutAnswer.of(trace)
    problem, found = None, None
    try:
        with waiting_for(f"the scorer {scorer.label}"):
            found = await scorer.apply(task, shown, journal)
    except (StoreError, TrialEnded):
        raise
    except Exception as error:
        problem = f"the scorer raised {clip(describe(error), 300)}"
    if isinstance(shown, TraceWithoutAnswer) and shown.was_asked:
        problem = ANSWER_IS_LOG
    elif found:
        problem = why_unseen(scorer, task, trace, found if isinstance(found, Score) else None)
    if problem:
        return [Score(None, problem, name=scorer.label)]
    return [replace(found, name=scorer.label)] if isinstance(found, Score) else found or []


def _with_unique_name(score: Score, scorer: Scorer, taken: set[str]) -> Score:
    """Put the scorer's name in front of a mapping's key that would be mistaken for another."""
    keeps_name = score.name == scorer.label and not isinstance(score, Metric)
    if keeps_name or score.name not in taken:
        return score
    return replace(score, name=f"{scorer.label}.{score.name}")


def _findings(
    task: Task,
    trace: Trace,
    effects: Mapping[str, ToolEffect],
    failing: Sequence[Scorer],
    status: Status,
) -> tuple[Finding, ...]:
    """Tell the rules what the failing scorers were checking, and return their findings."""
    is_partial = bool(trace.gaps) and not any(scorer.needs == "calls" for scorer in failing)
    if is_partial or not trace.shows_calls or may_act_unseen(task, trace):
        task = task.model_copy(update={"expected_calls": None})
    forbidden = list(task.forbidden_tools)
    from_scorers: list[Finding] = []
    mode: CallsMode | None = None
    answers: list[str] = []
    for scorer in failing:
        from_scorers += scorer.findings(task, trace)
        match scorer:
            case ForbiddenTools():
                forbidden += scorer.value
            case ExpectedCalls():
                mode = scorer.mode_for(task)
            case Expected() | Exact() | Contains() | Numeric() if not task.choices:
                answers += scorer.value or task.answers
            case ToolPrecision():
                mode = mode or "subset"
            case ToolRecall():
                mode = mode or "any_order"
    trace = as_told(trace)
    facts = Facts(task, trace, effects, forbidden, mode, answers, failed=status is Status.FAILED)
    return apply_rules(facts, from_scorers)
