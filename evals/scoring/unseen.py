"""What a trace does not show, and so which scores can have no verdict."""

from dataclasses import fields
from typing import Any

from evals.core.events import AGENT
from evals.core.results import NOT_SEEN, TO_SEE_CALLS, Score
from evals.core.task import Task
from evals.core.trace import Trace
from evals.scoring.scorer import Scorer
from evals.traces.builder import UNKNOWN_MODEL
from evals.util.text import clip

ANSWER_IS_LOG = (
    f"{NOT_SEEN} the agent's output is its log. Say where its answer is, with "
    '"answer_pattern", "answer_file" or "answer" in the agent file.'
)
_MAY_ACT_THROUGH_CODE = (
    f"{NOT_SEEN} the model was offered no tools and no span shows one, but the agent may act "
    "through code. Have it send OpenTelemetry spans of its tools: start a command with "
    "opentelemetry-instrument, or give a url {otlp_url}."
)


class TraceWithoutAnswer(Trace):
    """What scorers get where the output is a log. It stops any that asks for the answer.

    Only so can a user's own function that checks the answer be told from one that checks calls.
    """

    was_asked = False

    @classmethod
    def of(cls, trace: Trace) -> "TraceWithoutAnswer":
        return cls(**{field.name: getattr(trace, field.name) for field in fields(trace)})

    def __getattribute__(self, name: str) -> Any:
        if name == "output":
            self.was_asked = True
            raise LookupError(ANSWER_IS_LOG)
        return super().__getattribute__(name)


def why_unseen(scorer: Scorer, task: Task, trace: Trace, score: Score | None) -> str | None:
    """Say what the scorer needs and the trace does not show, if anything."""
    if scorer.needs == "state" and trace.state_source == "unseen":
        return 'the final state was not seen. That takes an "environment" whose snapshot works.'
    lacks_calls = scorer.needs == "calls" and not trace.shows_calls
    lacks_steps = scorer.needs == "steps" and not trace.shows_steps
    if lacks_calls or lacks_steps:
        return f"no model call of the agent was seen. {TO_SEE_CALLS}"
    if scorer.needs != "calls":
        return None
    if trace.gaps and not (score and scorer.is_certain(task, trace, score)):
        return f"{NOT_SEEN} the trace is partial, and may lack calls. {clip(trace.gaps[0], 200)}"
    if may_act_unseen(task, trace):
        return _MAY_ACT_THROUGH_CODE
    return None


def may_act_unseen(task: Task, trace: Trace) -> bool:
    """Return whether it is a user's own agent of whose tools nothing at all is known."""
    if trace.our_tools != () or trace.tool_calls or task.tools is not None:
        return False
    calls = [call for call in trace.model_calls if call.purpose == AGENT]
    if any(call.frame.tools for call in calls):
        return False
    # A service's own list of messages would hold its calls, though it names no tools.
    is_listed = all(call.model == UNKNOWN_MODEL and not call.started_at for call in calls)
    return not is_listed
