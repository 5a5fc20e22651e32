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
_OF_ABSENCE = ("missing_call", "answered_without_looking")


class Bfcl(Scorer):
    """BFCL's verdict. Tasks from its files bring this scorer with them."""

    kind = "bfcl"
    needs = "calls"

    expect: Literal["answer", "no_call", "any_call"] = "answer"
    functions: list[JsonObject] = []
    answer: list[dict[str, dict[str, list[Any]]]] = []

    def score(self, task: Task, trace: Trace) -> Score:
        finding = next(self.findings(task, trace), None)
        if finding:
            return Score(False, finding.detail)
        return Score(True, "the calls pass BFCL's checks")

    def is_certain(self, task: Task, trace: Trace, score: Score) -> bool:
        if score.passed:
            return self.expect == "any_call"
        return any(one.kind not in _OF_ABSENCE for one in self.findings(task, trace))

    def findings(self, task: Task, trace: Trace) -> Iterator[Finding]:
        calls = trace.tool_calls
        broken = [call for call in calls if call.fault is ToolErrorKind.MALFORMED_ARGUMENTS]
        if self.expect == "no_call":
            if broken:
                return  # the benchmark takes a reply that it cannot parse for no call
            for call in calls:
                detail = f"called {call.name}, but no tool fits"
                yield Finding("needless_call", 1, detail, call.name)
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
        extra, missing = list(calls), []
        for name, allowed in wanted:  # greedily, as the benchmark does
            match = next((call for call in extra if not self._problem(call, name, allowed)), None)
            if match:
                extra.remove(match)
            else:
                missing.append((name, allowed))
        counts = f"{count(len(calls), 'call')} made, and {len(wanted)} expected"
        if len(calls) > len(wanted):
            yield Finding("needless_call", 1, counts, extra[-1].name)
        missing_tools = {tool_name(name) for name, _ in missing}
        for name, allowed in missing:
            tool = tool_name(name)
            same = next((call for call in extra if call.name == tool), None)
            other = next((call for call in extra if call.name not in missing_tools), None)
            if same:
                extra.remove(same)
                detail = f"{tool}: {self._problem(same, name, allowed)}"
                yield Finding("wrong_argument", 1, detail, tool, preview(allowed))
            elif other:
                extra.remove(other)
                detail = f"called {other.name}, expected {tool}"
                yield Finding("wrong_tool", 1, detail, other.name, tool)
            else:
                yield Finding("missing_call", 1, f"no call of {tool}; {counts}", tool, tool)

    def _problem(self, call: ToolCall, name: str, allowed: dict[str, list[Any]]) -> str | None:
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
    """Return each tool that a BFCL task expects, with the values that its parameters may have."""
    for entry in task.scorers:
        match entry:
            case {"bfcl": {"answer": list()} as options}:
                answer = Bfcl.model_validate(options).answer
                return [(tool_name(name), given) for call in answer for name, given in call.items()]
    return []


def options_text(allowed: list[Any], show: Callable[[Any], str]) -> str:
    options = [show(value) for value in allowed if value != OPTIONAL]
    if OPTIONAL in allowed:
        options.append("left out")
    return " or ".join(options) or "a value"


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
    if not isinstance(value, dict) or not isinstance(option, dict):
        return False
    for key, item in value.items():
        if key not in option or _folded(item) not in map(_folded, option[key]):
            return False
    return all(key in value or OPTIONAL in allowed for key, allowed in option.items())


def _folded(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return re.sub(r"[ ,./\-_*^]", "", value).lower().replace("'", '"')
