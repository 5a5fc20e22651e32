"""Small traces for tests of pure functions."""

import json

from evals.core.events import Finish, ModelCall, Said, ToolCall
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame
from evals.core.trace import StopReason, Trace


def made(name, fault=None, result="ok", **arguments):
    """A tool call, for `trace_of`."""
    return name, arguments, fault, result


def trace_of(*calls, answer="Done.", question="Go.", state=None, cost=None, frame=None):
    """One step for each call, then the answer. With no answer, the steps ran out."""
    events = [Said(0, Message("user", question))]

    def reply(step, message):
        context = ((0, len(events)),)
        events.append(
            ModelCall(step, "m", frame or Frame(), context, message, Finish.COMPLETE, cost_usd=cost)
        )

    for step, (name, arguments, fault, result) in enumerate(calls, 1):
        raw = json.dumps(arguments)
        reply(step, Message("assistant", requests=(ToolRequest("id", name, arguments, raw),)))
        outcome = (None, result) if fault else (result, None)
        events.append(ToolCall(step, "id", name, arguments, raw, *outcome, fault))
    if answer is not None:
        reply(len(calls) + 1, Message("assistant", answer))
    reason = StopReason.MAX_STEPS if answer is None else StopReason.ANSWERED
    return Trace(tuple(events), reason, answer, state or {})
