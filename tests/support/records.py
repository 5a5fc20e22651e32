"""Trial records made by hand, for tests of what shows them."""

from evals.core.messages import Message, ToolRequest
from evals.core.results import Run, Status, Trial, TrialRecord
from evals.core.task import Task
from evals.traces.transcript import trace_of_messages


def trial_of(status, repeat=1, run="r"):
    return Trial(run, "t", repeat, Status(status), "answered", 1, None, None, None, None)


def record_of(trace, task=None, status="failed", scores=(), findings=(), key=1, **more):
    run = Run("r", "b", "agent", "m", "tasks", "2026-01-01")
    task = Task(**{"id": "t", "input": "Go.", **(task or {})})
    return TrialRecord(run, task, trial_of(status), trace, scores, findings, key, **more)


def talk(*steps):
    """A step is a text, or a list of calls, each (name, arguments) with an optional result."""
    messages = [Message("user", "Go.")]
    for step in steps:
        if isinstance(step, str):
            messages.append(Message("assistant", step))
            continue
        requests = tuple(ToolRequest.read(f"c{n}", *call[:2]) for n, call in enumerate(step))
        messages.append(Message("assistant", requests=requests))
        for request, (_, _, *result) in zip(requests, step, strict=True):
            messages.append(Message("tool", "".join(result) or "ok", call_id=request.id))
    return trace_of_messages(messages)
