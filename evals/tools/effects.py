"""Whether a tool reads or writes, guessed from its name where nobody has said.

A write is real if no state, mock or environment takes it. The harness repeats none unasked.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from evals.core.agent_sections import ToolEffect
from evals.core.events import Event, ModelCall, ToolCall
from evals.core.task import Task
from evals.traces.roles import is_handoff
from evals.util.jsontext import JsonObject
from evals.util.text import word_set

_READING = word_set(
    "get list search find read lookup look fetch query retrieve view show describe check inspect "
    "browse count calculate compute estimate convert think recall status info details preview"
)
WRITING = word_set(
    "add append apply approve archive assign book buy cancel change charge close commit create "
    "delete deploy disable drop edit enable exchange forward insert invite issue mark merge modify "
    "move pay place post publish purchase put refund register reject remove rename reply reserve "
    "reset return save schedule send set submit transfer update upload write"
)
_RUNNING = word_set("bash shell terminal command cmd exec python pytest test tests")
# Passing the conversation to a person changes no record.
_HANDOVER = word_set("human handoff handover escalate")
_ANSWER_TOOL = re.compile(r"final_(answer|result|output|response)", re.IGNORECASE)


HOW_TO_ALLOW = (
    'Give --allow-writes to allow that, or declare a tool that only reads under "tool_effects".'
)


def real_writes(tools: Iterable[str], task: Task, agent: JsonObject) -> list[str]:
    """Name those of the tools whose call, in a trial of this task, would be a real write.

    That is one whose tool is declared or guessed to write, in a trial with no state, mocks or
    environment. `agent` is as a run stores it.
    """
    if task.state or task.mocks is not None or "environment" in agent:
        return []
    if task.tools is not None:  # the calls of a task's own tools are recorded, and never run
        return []
    declared = agent.get("tool_effects", {})
    return [name for name in dict.fromkeys(tools) if _may_write(name, declared.get(name))]


def _may_write(name: str, declared: ToolEffect | None) -> bool:
    if declared:
        return declared == "write"
    return guess_effect(name) == "write" or runs_code(name)


def tools_used(events: Iterable[Event]) -> list[str]:
    """Name the tools that ran, or that a model asked for and so may have run unseen.

    Handoffs are left out, as they change nothing outside the agent.
    """
    ran, asked = [], Counter[str]()
    for event in events:
        if isinstance(event, ToolCall):
            asked[event.name] -= 1
            if event.ran and not is_handoff(event.name, event.arguments):
                ran.append(event.name)
        elif isinstance(event, ModelCall) and event.message:
            for request in event.message.requests:
                if not is_handoff(request.name, request.arguments):
                    asked[request.name] += 1
    unanswered = [name for name, times in asked.items() if times > 0]
    return list(dict.fromkeys(ran + unanswered))


@lru_cache(maxsize=4096)
def guess_effect(name: str) -> ToolEffect | None:
    """Guess by the first verb: `get_refund` reads, and `update_status` writes."""
    if hands_over(name):
        return None
    for word in name_words(name):
        if word in _READING:
            return "read"
        if word in WRITING:
            return "write"
    return None


@lru_cache(maxsize=1024)
def runs_code(name: str) -> bool:
    """Return whether a tool runs the model's commands or code, as `bash` does."""
    words = set(name_words(name))
    is_executor = bool(words & {"run", "execute"}) and words <= {"run", "execute", "code", "script"}
    return (is_executor or bool(words & _RUNNING)) and guess_effect(name) is None


def gives_answer(name: str) -> bool:
    """Return whether a tool is one of those by which frameworks have the model answer."""
    return bool(_ANSWER_TOOL.match(name))


def hands_over(name: str) -> bool:
    return not _HANDOVER.isdisjoint(name_words(name))


def name_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
