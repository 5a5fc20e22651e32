"""The Berkeley Function Calling Leaderboard's checks, quirks included."""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal

from evals.config.datasets.from_bfcl import tool_name
from evals.core.events import ToolCall, ToolErrorKind
from evals.core.results import Finding, Score
from evals.core.task import Task
from evals.core.trace import Trace
from evals.scoring.scorer import Scorer
from evals.util.jsontext import JsonObject, preview
from evals.util.text import count

OPTIONAL = ""
"""Among a parameter's allowed values, this means that it may be left out."""

_TYPES: dict[str, type] = {
    "string": str,
    "any": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "array": list,
    "tuple": list,
    "dict": dict,
}


class Bfcl(Scorer):
    """BFCL's verdict. Tasks from its files bring this scorer with them."""

    kind = "bfcl"
    needs = "calls"

    expect: Literal["answer", "no_call", "any_call"] = "answer"
    functions: list[JsonObject] = []
    answer: list[dict[str, dict[str, list[Any]]]] = []

    def score(self, task: Task, trace: Trace) -> Score:
        fault = next(self.findings(task, trace), None)
        return Score(fault is None, fault.detail if fault else "the calls pass BFCL's checks")

    def findings(self, task: Task, trace: Trace) -> Iterator[Finding]:
        calls = trace.tool_calls
        broken = [call for call in calls if call.fault is ToolErrorKind.MALFORMED_ARGUMENTS]
        if self.expect == "no_call":
            for call in [] if broken else calls:
                yield Finding(
                    "needless_call", 1, f"called {call.name}, but no tool fits", call.name
                )
        elif broken:
            yield Finding("malformed_arguments", 1, broken[0].error or "", broken[0].name)
        elif self.expect == "any_call" and not calls:
            yield Finding("missing_call", 1, "no call was made, but a tool fits")
        elif self.expect == "answer":
            yield from self._against_answer(calls)

    def _against_answer(self, calls: list[ToolCall]) -> Iterator[Finding]:
        wanted = [next(iter(entry.items())) for entry in self.answer]
        if wanted and not calls:
            tool = tool_name(wanted[0][0])
            detail = f"answered without calling any tool; expected {tool}"
            yield Finding("answered_without_looking", 1, detail, None, tool)
        spare, unmet = list(calls), []
        for name, allowed in wanted:  # greedily, as the benchmark does
            if match := next((c for c in spare if not self._fault(c, name, allowed)), None):
                spare.remove(match)
            else:
                unmet.append((name, allowed))
        counts = f"{count(len(calls), 'call')} made, and {len(wanted)} expected"
        if len(calls) > len(wanted):
            yield Finding("needless_call", 1, counts, spare[-1].name)
        for name, allowed in unmet:
            tool = tool_name(name)
            if call := next((c for c in spare if c.name == tool), None):
                spare.remove(call)
                detail = f"{tool}: {self._fault(call, name, allowed)}"
                yield Finding("wrong_argument", 1, detail, tool, preview(allowed))
            elif other := next(
                (c for c in spare if c.name not in map(tool_name, dict(unmet))), None
            ):
                spare.remove(other)
                yield Finding(
                    "wrong_tool", 1, f"called {other.name}, expected {tool}", other.name, tool
                )
            else:
                yield Finding("missing_call", 1, f"no call of {tool}; {counts}", tool, tool)

    def _fault(self, call: ToolCall, name: str, allowed: dict[str, list[Any]]) -> str | None:
        if call.name != tool_name(name):
            return "another tool"
        schema = next(f["parameters"] for f in self.functions if f["name"] == name)
        needed = [key for key, values in allowed.items() if OPTIONAL not in values]
        for key in [*schema.get("required", ()), *needed]:
            if key not in call.arguments:
                return f"{key} is missing, expected {options_text(allowed.get(key, []), preview)}"
        for key, value in call.arguments.items():
            if key not in schema["properties"] or key not in allowed:
                return f"{key} is {preview(value)}, expected no such argument"
            if not _accepts(value, allowed[key], schema["properties"][key]):
                return f"{key} is {preview(value)}, expected {options_text(allowed[key], preview)}"
        return None


def answer_of(task: Task) -> list[tuple[str, dict[str, list[Any]]]]:
    """For one of BFCL's tasks, each expected tool with the values that its parameters may have."""
    for entry in task.scorers:
        match entry:
            case {"bfcl": {"answer": list()} as options}:
                answer = Bfcl.model_validate(options).answer
                return [(tool_name(name), given) for call in answer for name, given in call.items()]
    return []


def options_text(allowed: list[Any], show: Callable[[Any], str]) -> str:
    options = [show(value) for value in allowed if value != OPTIONAL]
    return " or ".join([*options, "left out"] if OPTIONAL in allowed else options) or "a value"


def _accepts(value: Any, allowed: list[Any], schema: JsonObject) -> bool:
    kind = _TYPES.get(schema["type"], str)
    if kind is float and type(value) is int:
        value = float(value)
    answers_kind = _kind_of(allowed) or kind
    item_kind = _TYPES.get(schema.get("items", {}).get("type", ""))
    if type(value) not in (kind, answers_kind):
        return False
    if type(value) is kind is list and item_kind and not _items_fit(value, allowed, item_kind):
        return False
    if answers_kind is not kind:
        return value in allowed
    if kind is dict:
        return any(_object_fits(value, option) for option in allowed)
    if kind is list:
        options: list[Any] = [[] if option == OPTIONAL else option for option in allowed]
        return any(_list_fits(value, option, item_kind is dict) for option in options)
    return _folded(value) in map(_folded, allowed)


def _kind_of(values: list[Any]) -> type | None:
    return next((type(value) for value in values if value != OPTIONAL), None)


def _items_fit(items: list[Any], allowed: list[Any], kind: type) -> bool:
    return any(
        not isinstance(option, list)
        or all(type(item) in (kind, _kind_of(option)) for item in items)
        for option in allowed
    )


def _list_fits(items: list[Any], option: Any, of_objects: bool) -> bool:
    if not isinstance(option, list) or len(items) != len(option):
        return False
    pairs = zip(items, option, strict=True)
    return all(_object_fits(a, b) if of_objects else _folded(a) == _folded(b) for a, b in pairs)


def _object_fits(value: Any, option: Any) -> bool:
    return (
        isinstance(value, dict)
        and isinstance(option, dict)
        and all(
            key in option and _folded(v) in map(_folded, option[key]) for key, v in value.items()
        )
        and all(key in value or OPTIONAL in values for key, values in option.items())
    )


def _folded(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return re.sub(r"[ ,./\-_*^]", "", value).lower().replace("'", '"')
