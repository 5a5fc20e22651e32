"""Other tools' and benchmarks' shapes for an input, an answer and a call -> ours.

A name such as `reference` is everyday metadata too, so it counts only beside the rest of its shape.
"""

from typing import Any

from evals.config.datasets.cells import structure
from evals.config.datasets.fields import header_of, is_blank
from evals.config.datasets.layout import ALIASES, Layout
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject

_CALLS = ("expected_tools", "expectedtools", "expected_tool_calls", "expected_tool_use")
_ANSWER_FIELDS = (*ALIASES["expected"], "expected", "output", "response", "reference", "text")
_CALL_KEYS = {
    **dict.fromkeys(("tool", "tool_name", "function"), "name"),
    **dict.fromkeys(("args", "kwargs", "parameters", "input", "tool_input"), "arguments"),
    **dict.fromkeys(("input_parameters", "inputParameters"), "arguments"),
}
_ABOUT_A_CALL = ("id", "call_id", "type", "description", "reasoning", "output")


def convert_fields(data: JsonObject, layout: Layout) -> None:
    """Put the input, the answer and the expected calls under our keys."""
    _rename(data, "expected_calls", *_CALLS)
    # Some tools wrap an input or an answer in an object, which a table holds as JSON.
    is_wrapped = _rename(data, "expected", "expectedoutput")  # Langfuse
    if not layout.input:
        if _rename(data, "input", "user_input"):  # Ragas
            _rename(data, "expected", "reference")
            _rename(data, "expected_calls", "reference_tool_calls")
        elif _rename(data, "input", "inputs"):  # LangSmith
            _rename(data, "expected", "outputs")
            is_wrapped = True
        elif header_of(data, "endings"):  # HellaSwag
            _rename(data, "input", "ctx")
        elif "input" not in layout.columns:
            data |= _squad(data)
        asked = structure(data.get("input")) if is_wrapped else data.get("input")
        if isinstance(asked, dict):
            data |= _unwrap_input(asked)
            is_wrapped = True
    if is_wrapped and "expected" not in layout.columns:
        answer = structure(data.get("expected"))
        name = _only_field(answer, *_ANSWER_FIELDS)
        if name:
            data["expected"] = answer[name]


def _only_field(value: Any, *names: str) -> str | None:
    """Return the name of an object's only field, if it is one of these."""
    return header_of(value, *names) if isinstance(value, dict) and len(value) == 1 else None


def _rename(data: JsonObject, key: str, *names: str) -> bool:
    """Move the first of these fields to a key that is still free, and tell whether it did."""
    header = header_of(data, *names)
    if key in data or header is None:
        return False
    data[key] = data.pop(header)
    return True


def _squad(data: JsonObject) -> JsonObject:
    match data.get("input"), data.get("context"), structure(data.get("answers")):
        case str(question), str(context), {"text": list(texts), "answer_start": _}:
            answers = data.get("expected", list(dict.fromkeys(map(str, texts))))
            return {"input": f"{context}\n\n{question}", "expected": answers}
    return {}


def _unwrap_input(given: JsonObject) -> JsonObject:
    fields = {name: value for name, value in given.items() if not is_blank(value)}
    match fields:
        case {"stem": stem, "choices": choices} if len(fields) == 2:  # ARC as first published
            return {"input": stem, "choices": choices}
        case {"role": _, "content": _}:
            return {"input": [given]}
    name = _only_field(fields, "input", "messages", *ALIASES["input"])
    if name:
        return {"input": fields[name]}
    raise InputError(
        '"input" must be text or a list of messages, and is an object with the fields '
        f"{', '.join(map(str, given)) or 'none'}. In the suite, say what to send with dotted "
        'names, under "columns" or in an "input" template.'
    )


def without_envelope(record: JsonObject, layout: Layout) -> JsonObject:
    """Take a record out of `item`, where OpenAI's Evals API holds it."""
    named = layout.reads("item") or layout.reads_within("item")
    is_envelope = record.keys() == {"item"} and isinstance(record["item"], dict)
    return record["item"] if is_envelope and not named else record


def convert_calls(data: JsonObject) -> None:
    """Give each expected call a `name` and `arguments`, whatever its file calls them."""
    calls = data.get("expected_calls")
    if isinstance(calls, dict):
        calls = [calls]
    if isinstance(calls, list):
        data["expected_calls"] = [_convert_call(call) for call in calls]


def _convert_call(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    if isinstance(given.get("function"), dict):
        given = {**given, "function": None, **given["function"]}
    call: JsonObject = {}
    for name, value in given.items():
        if value is None or name in _ABOUT_A_CALL:
            continue
        key = _CALL_KEYS.get(name, name)
        if key in call:
            raise InputError(f'an expected call gives its {key} twice. Remove "{name}".')
        call[key] = structure(value or {}) if key == "arguments" else value
    return call
