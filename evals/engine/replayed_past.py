"""Whether the steps that a fork took over came out as they did in its parent."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from evals.core.events import AGENT, ModelCall, ToolCall
from evals.core.messages import Message
from evals.core.results import Status, TrialRecord
from evals.core.trace import Trace
from evals.drivers.registry import driver_of
from evals.models.variables import Swap, without_run_details
from evals.traces.steps import call_text
from evals.util.text import clip

_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?")
_SHOWN_BEFORE = 30


def past_difference(parent: TrialRecord, fork: TrialRecord, step: int) -> str | None:
    """Describe the first thing before `step` that the fork's trial has otherwise, if any.

    The replies that a fork takes over answer what its parent saw. Where it saw something else,
    its verdict says nothing of the step at which it was forked.
    """
    if step == 1 or fork.trial.status in (Status.ERROR, Status.RUNNING):
        return None
    swap = Swap(parent.trace.variables, fork.trace.variables)
    found = _other_result(parent.trace, fork.trace, step, swap)
    if found is None and driver_of(fork.run.agent).is_users_own:
        has_new_prompt = fork.run.agent.get("prompt") != parent.run.agent.get("prompt")
        found = _other_request(parent.trace, fork.trace, step, swap, has_new_prompt)
    if found is None and fork.trace.steps < step - 1:
        found = f"the trial ended before step {step - 1}"
    return found and f"the steps that were kept came out differently: {found}"


def _other_result(parent: Trace, fork: Trace, step: int, swap: Swap) -> str | None:
    """Describe an earlier tool call whose result differs, in whichever order they ended."""
    made = _answered_before(step, fork)
    for old in map(swap.tool_call, _answered_before(step, parent)):
        twins = [new for new in made if _what_was_asked(new) == _what_was_asked(old)]
        same = [new for new in twins if _text(new.message) == _text(old.message)]
        if same:
            made.remove(same[0])
        elif twins:
            change = _change(_text(old.message), _text(twins[0].message))
            return f"at step {old.step}, {clip(call_text(old))} returned {change}"
    return None


def _other_request(
    parent: Trace, fork: Trace, step: int, swap: Swap, has_new_prompt: bool
) -> str | None:
    """Describe a request that differs. That of `step` holds what came of the step before."""

    def texts(messages: Sequence[Message]) -> list[str]:
        return [_text(m) for m in messages if not (has_new_prompt and m.role == "system")]

    new_calls = _agent_calls(fork)
    old_requests = {
        number: texts([swap.message(message) for message in parent.request(call).messages])
        for number, call in _agent_calls(parent).items()
    }
    for number in sorted(number for number in old_requests if number <= step):
        if number not in new_calls:
            return f"the agent sent no request at step {number}"
        sent = texts(fork.request(new_calls[number]).messages)
        # Of calls side by side, any of the later ones may be the first that is made anew.
        later = [request for other, request in old_requests.items() if other > step]
        if sent == old_requests[number] or (number == step and sent in later):
            continue
        for old, new in zip_longest(old_requests[number], sent, fillvalue=""):
            if old != new:
                return f"at step {number}, the agent sent {_change(old, new)}"
    return None


def _agent_calls(trace: Trace) -> dict[int, ModelCall]:
    return {call.step: call for call in trace.model_calls if call.purpose == AGENT}


def _answered_before(step: int, trace: Trace) -> list[ToolCall]:
    earlier = [call for call in trace.tool_calls if call.step < step]
    return [call for call in earlier if call.result is not None or call.error is not None]


def _what_was_asked(call: ToolCall) -> tuple[object, ...]:
    return call.step, call.name, call.arguments


def _text(message: Message) -> str:
    """Write a message without what differs in every trial, such as the time in a prompt."""
    if message.role == "system":
        return _DATE_OR_TIME.sub("…", message.content)
    asked = (f"{request.name}({request.arguments_text})" for request in message.requests)
    return without_run_details(" ".join([message.content, *asked])).strip()


def _change(old: str, new: str) -> str:
    """Quote both texts from shortly before their first difference."""
    pairs = enumerate(zip_longest(old, new))
    first = next(position for position, (a, b) in pairs if a != b)
    start = max(first - _SHOWN_BEFORE, 0)
    return f'"{clip(new[start:])}" in place of "{clip(old[start:])}"'
