"""promptfoo's `__expected` columns and `assert` lists -> our scorers."""

import re
from collections.abc import Callable
from typing import Any

from evals.config.datasets.layout import Layout
from evals.util.errors import InputError
from evals.util.jsontext import JsonObject

_COLUMN = re.compile(r"__expected\d*", re.I)
_ASSERTION = re.compile(r"(not-)?([a-z]+(?:-[a-z0-9]+)*)(?:\(([\d.]+)\))?(?::\s*(.*))?", re.S)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_FILE = "file://"
_FILE_IN_ASSERTION = re.compile(rf"""(?:^|[:,])[\s"']*{_FILE}""", re.I)
_RUBRICS = ("llm-rubric", "grade", "model-graded-closedqa")
# Any other text before a colon, as in "note: fine", is part of a plain expected answer.
_CANNOT_RUN = re.compile(
    r"fn|eval|javascript|python|ruby|file|webhook|similar|levenshtein|rouge-n|bleu|gleu|meteor|"
    r"latency|perplexity(-score)?|factuality|classifier|moderation|guardrails|select-best|g-eval|"
    r"max-score|finish-reason|word-count|(is|contains|context|answer|model-graded|trace|tool)-[\w-]+"
)


_ITEM = re.compile(r'\s*+(?:"((?:[^"\\]|\\.|"")*+)"\s*+|((?:\\,|[^,])*+))(?:,|\Z)', re.S)


def _items(value: str) -> list[str]:
    """Split a list at its commas, except those in quotes or after a backslash."""
    items = []
    for quoted, bare in _ITEM.findall(value):
        item = re.sub(r'\\(["\\])|"(")', r"\1\2", quoted) or bare.strip().replace("\\,", ",")
        if item:
            items.append(item)
    return items


def _contains_all(value: str) -> str:
    return r"\A" + "".join(rf"(?=[\s\S]*{re.escape(item)})" for item in _items(value))


_PATTERNS: dict[str, Callable[[str], str]] = {
    "equals": lambda value: rf"\A\s*{re.escape(value)}\s*\Z",
    "contains": re.escape,
    "starts-with": lambda value: rf"\A{re.escape(value)}",
    "regex": str,
    "contains-any": lambda value: "|".join(map(re.escape, _items(value))),
    "contains-all": _contains_all,
}


def is_assertion(column: str) -> bool:
    return bool(_COLUMN.fullmatch(column))


def as_row(test: JsonObject, layout: Layout) -> JsonObject:
    """Flatten a test of `vars` and `assert` into a row, as promptfoo's CSV would have it."""
    if "input" in test or not (isinstance(test.get("vars"), dict) and "assert" in test):
        return test
    row = {"vars": test["vars"]} if layout.reads_within("vars") else dict(test["vars"])
    assertions = test["assert"] if isinstance(test["assert"], list) else [test["assert"]]
    for number, assertion in enumerate(filter(None, assertions), 1):
        row[f"__expected{number}"] = _as_cell(assertion)
    for name, value in row.items():
        if _FILE in str(value):
            raise _would_load(name)
    about = {name: test[name] for name in ("description", "options") if test.get(name)}
    if "transform" in str(about.get("options")):
        raise InputError('promptfoo\'s "transform" cannot be run here. Remove it.')
    for group in (about.pop("options", None), test.get("metadata")):
        if isinstance(group, dict):
            about |= group
    return {"__expected": "", **row, **{f"__{name}": value for name, value in about.items()}}


def _as_cell(assertion: Any) -> str:
    if not isinstance(assertion, dict) or "transform" in assertion:
        raise InputError('an assertion has a "type" and a "value", and no "transform".')
    kind, value = str(assertion.get("type")), assertion.get("value", assertion.get("threshold"))
    if isinstance(value, list) and kind.endswith(("-any", "-all")):
        escaped = (re.sub(r'["\\]', r"\\\g<0>", str(item)) for item in value)
        value = ",".join(f'"{item}"' for item in escaped)
    cell = kind if value is None else f"{kind}:{value}"
    if isinstance(value, list | dict) or _scorer(cell, {}) == {"exact": cell}:
        raise _cannot_run(kind, kind)
    return cell


def _would_load(name: str) -> InputError:
    return InputError(f'promptfoo would load a file for "{name}". Put its text there.')


def _cannot_run(assertion: str, name: str) -> InputError:
    return InputError(
        f'the promptfoo assertion "{assertion}" ({name}) cannot be run here. '
        "Write it as a Python scorer, or remove it."
    )


def task_data(row: JsonObject) -> JsonObject:
    """Turn a row into a task's keys. Without an input column, its variables are the input."""
    data = {key: value for key, value in row.items() if not key.startswith("__")}
    variables = {key: str(value) for key, value in data.items() if key != "id"}
    if "input" not in data:
        lines = [f"{name}: {value}" for name, value in variables.items()]
        text = "\n".join(lines if len(lines) > 1 else variables.values())
        data = {"id": data.get("id"), "input": text}
    for name, value in variables.items():
        if value.startswith(_FILE) and value in str(data["input"]):
            raise _would_load(name)
    names = dict.fromkeys(("question", "prompt", "query"), str(data["input"])) | variables
    metadata: JsonObject = {} if "input" in variables else dict(variables)
    scorers = []
    cells = {key: str(value) for key, value in row.items() if value not in ("", None)}
    for column, cell in cells.items():
        if is_assertion(column):
            scorers.append(_scorer(cell, names))
        elif column.startswith("__"):
            name = column.removeprefix("__metadata:").strip("_")
            metadata[name.removesuffix("[]")] = _items(cell) if name.endswith("[]") else cell
    if isinstance(data["input"], str):
        parts = (cells.get("__prefix"), data["input"], cells.get("__suffix"))
        data["input"] = " ".join(filter(None, parts))
    if "tags" in metadata:
        data["tags"] = metadata.pop("tags")
    return {**data, "scorers": scorers, "metadata": metadata}


def _scorer(cell: str, variables: dict[str, str]) -> Any:
    """Translate an assertion such as `not-icontains: sorry` into an entry of `scorers`."""

    def filled(text: str) -> str:
        return _VARIABLE.sub(lambda match: variables.get(match[1], match[0]), text)

    if _FILE_IN_ASSERTION.search(filled(cell)):
        raise _would_load(cell)
    match = _ASSERTION.fullmatch(cell)
    if not match:
        return {"exact": filled(cell)}
    negation, kind, threshold, value = match.groups()
    name = f"{negation or ''}{kind}"
    ignore_case = kind.startswith("icontains")
    base = kind.removeprefix("i") if ignore_case else kind
    if value is not None and base in _PATTERNS:
        if base == "contains" and not negation:
            return {"contains": {"value": filled(value), "ignore_case": ignore_case}}
        flags = "i" if ignore_case else ""
        pattern = f"(?{flags}:{_PATTERNS[base](filled(value))})"
        if negation:
            pattern = rf"\A(?![\s\S]*?{pattern})"
        return {"regex": {"name": name, "value": pattern}}
    if name in _RUBRICS and value:
        return {"judge": filled(value)}
    if name == "is-json" and not value:
        return "json_schema"
    if name == "cost" and (threshold or value):
        return {"max_cost": threshold or value}
    is_assertion = value or threshold or "-" in kind
    if is_assertion and (_CANNOT_RUN.fullmatch(kind) or kind in _RUBRICS):
        raise _cannot_run(name, "JavaScript" if kind in ("fn", "eval", "javascript") else kind)
    return {"exact": filled(cell)}
