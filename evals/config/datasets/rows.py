"""What a dataset's reader yields, and how it becomes a task's keys."""

import re
from dataclasses import dataclass, field
from typing import Any

from evals.config.datasets import cells, exports, fields, promptfoo
from evals.config.datasets.choices import with_choices
from evals.config.datasets.layout import ALIASES, KNOWN_NAMES, Layout, plain_name
from evals.config.datasets.mocks import mock_keys, read_mocks
from evals.config.datasets.unused import doubtful_answer, unused_fields
from evals.core.task import Task, are_attachments
from evals.util import patterns
from evals.util.errors import InputError, warn
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin

_WORKED_ANSWER = re.compile(r"\n#### *(\S.*?)\s*\Z")  # GSM8K's form
_KEYS = Task.model_fields.keys()
_STRUCTURES = _KEYS - {"input", "expected", "choices", "mocks"}
"""Keys that the task keeps when the suite takes a field out of them."""


@dataclass(slots=True)
class File:
    """What the rows of one file share."""

    of_cells: bool = False
    """Whether every value is a table's cell, and so text."""
    decimal_marks: str = ""
    """Those that its expected numbers may have. With none, they stay as they are."""
    _warned: set[str] = field(default_factory=set)

    def warn_once(self, origin: Origin, problem: str) -> None:
        if problem not in self._warned:
            self._warned.add(problem)
            warn(f"{origin}: {problem}")


@dataclass(frozen=True, slots=True)
class Row:
    data: Any
    origin: Origin
    file: File = field(default_factory=File)


def task_data(row: Row, layout: Layout) -> Any:
    record = row.data
    if isinstance(record, Task) and record.choices:
        record = {key: getattr(record, key) for key in record.model_fields_set}
    if not isinstance(record, dict):
        return record
    with row.origin.blamed():
        record = exports.without_envelope(record, layout)
        record = promptfoo.as_row(record, layout) | mock_keys(record)
        data, notes = _renamed(record, layout)
        data = exports.in_our_shape(data, layout)
        if layout.input:
            data["input"] = fields.filled(layout.input, record)
        others = {k: v for k, v in data.items() if k not in _KEYS - {"choices", "attachments"}}
        if any(map(promptfoo.is_assertion, data)):
            others = others if "input" in data else {}
            data = promptfoo.task_data(data)
        if row.file.of_cells:
            data = {key: cells.from_cell(key, value) for key, value in data.items() if value != ""}
        sent = _read_attachments(data, row.file)
        sent += _read_answer(data, notes, "expected" in record, row.file, layout)
        if isinstance(calls := data.get("expected_calls"), list | dict):
            calls = [calls] if isinstance(calls, dict) else calls
            data["expected_calls"] = list(map(exports.expected_call, calls))
    read_mocks(data, row.file.of_cells, row.origin)
    problems = unused_fields(record, notes | others, data, sent, layout)
    for problem in (*problems, *doubtful_answer(data.get("expected"))):
        row.file.warn_once(row.origin, problem)
    if notes and isinstance(metadata := data.get("metadata") or {}, dict):
        data["metadata"] = metadata | notes
    return data


def _renamed(given: JsonObject, layout: Layout) -> tuple[JsonObject, JsonObject]:
    """The record under our names, and apart from it what is metadata whatever its name."""
    mapped = {plain_name(column): key for key, column in layout.columns.items()}
    data: JsonObject = {}
    notes: JsonObject = {}
    for header, value in given.items():
        name = plain_name(header)
        if name not in mapped and name not in _STRUCTURES and layout.reads_within(name):
            notes[header] = value
            continue
        if name in layout.columns and name not in mapped:
            name = f"original_{name}"
        elif name not in KNOWN_NAMES and name not in mapped:
            name = header
        if (name := mapped.get(name, name)) in data:
            raise InputError(f'"{name}" stands twice. Keep one.')
        data[name] = value
    for key, column in layout.columns.items():
        is_required = key in ALIASES or key == "mocks"
        if key not in data and (is_required or fields.field(given, column) is not fields.MISSING):
            data[key] = fields.required(given, column)
        if key.startswith("metadata.") and (value := data.pop(key, "")) != "":
            notes[key.removeprefix("metadata.")] = value
    return _without_aliases(data, layout), notes


def _without_aliases(data: JsonObject, layout: Layout) -> JsonObject:
    for key, aliases in ALIASES.items():
        if key in data or (key == "input" and layout.input):
            continue
        found = [alias for alias in aliases if alias in data]
        found = [alias for alias in found if data[alias] is not None] or found[:1]
        if len(found) > 1:
            raise InputError(
                f'both "{found[0]}" and "{found[1]}" could be the {key}. '
                f"In the suite, say which: columns: {{{key}: {found[0]}}}."
            )
        if found:
            data[key] = data.pop(found[0])
    return data


def _read_attachments(data: JsonObject, file: File) -> list[str]:
    """Returns the field that lists them, if one does."""
    if (header := fields.header_of(data, "attachments")) is None:
        return []
    names = cells.file_names(data[header]) if file.of_cells else data[header]
    if not are_attachments(names):
        return []
    data["attachments"] = names
    return [header]


def _read_answer(
    data: JsonObject, notes: JsonObject, is_ours: bool, file: File, layout: Layout
) -> list[str]:
    """Sets `expected` and `choices`, and returns the fields that hold choices which are shown."""
    if (expected := data.get("expected")) is not None:
        pattern = layout.expected_pattern
        data["expected"] = _cut(_answers(expected, pattern) if file.of_cells else expected, pattern)
    keys, sent = with_choices(data, is_ours, layout) if "input" in data else ({}, [])
    if keys:
        data.update(keys)
        return sent
    if "choices" in data:
        notes["choices"] = data.pop("choices")
    if file.decimal_marks and isinstance(data.get("expected"), str):
        data["expected"] = cells.plain_number(data["expected"], file.decimal_marks)
    return sent


def _answers(cell: Any, pattern: str | None) -> Any:
    """A list of texts offers answers, while `[1, 2]` is as likely to be the answer itself."""
    items = cells.structure(cell)
    if not (items and isinstance(items, list) and all(isinstance(item, str) for item in items)):
        return cell
    return items if not pattern or all(patterns.search(pattern, one) for one in items) else cell


def _cut(expected: Any, pattern: str | None) -> Any:
    if pattern is None:
        worked = _WORKED_ANSWER.search(expected) if isinstance(expected, str) else None
        return worked[1] if worked else expected
    if isinstance(expected, list):
        return [_cut(one, pattern) for one in expected]
    if (match := patterns.search(pattern, str(expected))) is None:
        raise InputError(f"the expected value does not match the pattern {pattern}.")
    return (match[1] if match.groups() else match[0]).strip()
