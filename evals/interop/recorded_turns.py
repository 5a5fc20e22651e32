"""What the user said in a trial, as the `input` and `turns` of a task."""

from evals.core.events import AGENT, JUDGE, USER, ModelCall, Said
from evals.core.messages import Message
from evals.core.request import Frame, Request
from evals.core.results import RunKind, TrialRecord
from evals.core.trace import StopReason, Trace
from evals.drivers.users import DONE
from evals.models.protocols import native
from evals.util.jsontext import JsonObject

_WITHOUT_SCRIPT = (RunKind.IMPORT, RunKind.CAPTURE, RunKind.CHAT)


def conversation_of(record: TrialRecord) -> JsonObject:
    """Return the keys that change. An imported task's input may be a brief that no agent saw."""
    task, trace = record.task, record.trace
    user_calls = (call for call in trace.model_calls if call.purpose == USER)
    played = [call.message.answer.strip() for call in user_calls if call.message]
    if played:
        turns = [*task.turns, *(turn for turn in played if turn and DONE not in turn)]
        if trace.stop_reason is StopReason.ANSWERED:
            return {"turns": turns, "user": None}
        return {"turns": turns}
    has_stages = any(event.purpose not in (AGENT, JUDGE) for event in trace.events)
    said = _answered(trace)
    if record.run.kind not in _WITHOUT_SCRIPT or has_stages or not said:
        return {}
    opening, *later = said
    turns = ["\n\n".join(m.content for m in one if m.role == "user") for one in later]
    if task.attachments or opening[-1].content == task.question:
        return {"turns": turns if len(turns) >= len(task.turns) - 1 else task.turns}
    if len(opening) == 1 and not opening[0].images:
        return {"input": opening[0].content, "turns": turns}
    return {"input": native.encode(Request(Frame(), opening))["messages"], "turns": turns}


def _answered(trace: Trace) -> list[list[Message]]:
    """Group the messages before each reply. A farewell that got none is no turn."""
    groups: list[list[Message]] = [[]]
    for event in trace.events:
        if isinstance(event, ModelCall) and groups[-1]:
            groups.append([])
        elif isinstance(event, Said) and event.message.role != "system":
            message = event.message
            is_turn = message.role == "user" and (message.content.strip() or message.images)
            is_within_opening = len(groups) == 1 and groups[0] and message.role != "user"
            if is_turn or is_within_opening:
                groups[-1].append(message)
    return groups[:-1]
