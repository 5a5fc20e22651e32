"""What a dataset's reader yields, and how it becomes a task's keys."""

import re
from dataclasses import dataclass, field
from typing import Any

from evals.config.datasets import cells, fields, other_tools, promptfoo
from evals.config.datasets.choices import with_choices
from evals.config.datasets.field_warnings import answer_warnings, unused_field_warnings
from evals.config.datasets.layout import ALIASES, KNOWN_NAMES, Layout, plain_name
from evals.config.datasets.mocks import mock_keys, read_mocks
from evals.core.task import KEYS, Task, are_attachments
from evals.util import patterns
from evals.util.errors import InputError, warn
from evals.util.jsontext import JsonObject
from evals.util.origin import Origin

_WORKED_ANSWER = re.compile(r"\n#### *(\S.*?)\s*\Z")  # GSM8K's form
_ALWAYS_OURS = KEYS.keys() - {"choices", "attachments"}
_STRUCTURES = KEYS.keys() - {"input", "expected", "choices", "mocks"}
"""Keys that the task keeps when the suite takes a field out of them."""


@dataclass(slots=True)
class File:
    """What the rows of one file share."""

    is_table: bool = False
    """If so, every value is a cell, and so text."""
    decimal_marks: str = ""
    """The marks that its expected numbers may have. With none, they stay as they are."""
    _warned: set[str] = field(default_factory=set)

    def warn_once(self, origin: Origin, problem: str) -> None:
        if problem not in self._warned:
            self._warned.add(problem)
            warn(f"{origin}: {problem}")


@dataclass(frozen=True, slots=True)
class DatasetRow:
    data: Any
    origin: Origin
    file: File = field(default_factory=File)


def task_data(row: DatasetRow, layout: Layout) -> Any:
    """Turn a row into the keys of a Task, and warn of fields that seem to be overlooked."""
    record, file = row.data, row.file
    if isinstance(record, Task) and record.choices:
        record = {key: getattr(record, key) for key in record.model_fields_set}
    if not isinstance(record, dict):
        return record

    with row.origin.blamed():
        record = other_tools.without_envelope(record, layout)
        record = promptfoo.as_row(record, layout) | mock_keys(record)
        data, metadata = _rename_columns(record, layout)
        _replace_aliases(data, layout)
        other_tools.convert_fields(data, layout)
        if layout.input:
            data["input"] = fields.fill_template(layout.input, record)
        others = {key: value for key, value in data.items() if key not in _ALWAYS_OURS}
        if any(map(promptfoo.is_assertion, data)):
            if "input" not in data:  # all of the other fields make up the input
                others = {}
            data = promptfoo.task_data(data)
        if file.is_table:
            data = {key: cells.from_cell(key, value) for key, value in data.items() if value != ""}
        sent = _read_attachments(data, file)
        sent += _read_answer(data, metadata, "expected" in record, file, layout)
        other_tools.convert_calls(data)
    read_mocks(data, file.is_table, row.origin)

    for problem in unused_field_warnings(record, metadata | others, data, sent, layout):
        file.warn_once(row.origin, problem)
    for problem in answer_warnings(data.get("expected")):
        file.warn_once(row.origin, problem)
    own_metadata = data.get("metadata") or {}
    if metadata and isinstance(own_metadata, dict):
        data["metadata"] = own_metadata | metadata
    return data


def _rename_columns(record: JsonObject, layout: Layout) -> tuple[JsonObject, JsonObject]:
    """Return the record under our names, and apart from it what the suite makes metadata."""
    key_of_column = {plain_name(column): key for key, column in layout.columns.items()}
    data: JsonObject = {}
    metadata: JsonObject = {}
    for header, value in record.items():
        name = plain_name(header)
        if name in key_of_column:
            name = key_of_column[name]
        elif name not in _STRUCTURES and layout.reads_within(name):
            metadata[header] = value
            continue
        elif name in layout.columns:  # the suite takes this key from another column
            name = f"original_{name}"
        elif name not in KNOWN_NAMES:
            name = header
        if name in data:
            raise InputError(f'"{name}" stands twice. Keep one.')
        data[name] = value

    for key, column in layout.columns.items():
        is_required = key in ALIASES or key == "mocks"
        if key not in data and (is_required or fields.field(record, column) is not fields.MISSING):
            data[key] = fields.required(record, column)
        if key.startswith("metadata."):
            value = data.pop(key, "")
            if value != "":
                metadata[key.removeprefix("metadata.")] = value
    return data, metadata


def _replace_aliases(data: JsonObject, layout: Layout) -> None:
    for key, aliases in ALIASES.items():
        if key in data or (key == "input" and layout.input):
            continue
        present = [alias for alias in aliases if alias in data]
        filled = [alias for alias in present if data[alias] is not None]
        if len(filled) > 1:
            raise InputError(
                f'both "{filled[0]}" and "{filled[1]}" could be the {key}. '
                f"In the suite, say which: columns: {{{key}: {filled[0]}}}."
            )
        if present:
            data[key] = data.pop((filled or present)[0])


def _read_attachments(data: JsonObject, file: File) -> list[str]:
    """Set `attachments`, and return the field that lists them, if one does."""
    header = fields.header_of(data, "attachments")
    if header is None:
        return []
    names = cells.file_names(data[header]) if file.is_table else data[header]
    if not are_attachments(names):
        return []
    data["attachments"] = names
    return [header]


def _read_answer(
    data: JsonObject, metadata: JsonObject, is_ours: bool, file: File, layout: Layout
) -> list[str]:
    """Set `expected` and `choices`, and return the fields whose choices the model is shown."""
    expected = data.get("expected")
    if expected is not None:
        if file.is_table:
            expected = _answers_in_cell(expected, layout.expected_pattern)
        data["expected"] = _cut_out_answer(expected, layout.expected_pattern)
    keys, sent = with_choices(data, is_ours, layout)
    if keys:
        data.update(keys)
        return sent
    if "choices" in data:
        metadata["choices"] = data.pop("choices")
    if file.decimal_marks and isinstance(data.get("expected"), str):
        data["expected"] = cells.plain_number(data["expected"], file.decimal_marks)
    return sent


def _answers_in_cell(cell: Any, pattern: str | None) -> Any:
    """Read a list of texts as several answers. `[1, 2]` is as likely to be the answer itself."""
    items = cells.structure(cell)
    if not (items and isinstance(items, list) and all(isinstance(item, str) for item in items)):
        return cell
    if pattern and not all(patterns.search(pattern, item) for item in items):
        return cell
    return items


def _cut_out_answer(expected: Any, pattern: str | None) -> Any:
    if pattern is None:
        worked = isinstance(expected, str) and _WORKED_ANSWER.search(expected)
        return worked[1] if worked else expected
    if isinstance(expected, list):
        return [_cut_out_answer(one, pattern) for one in expected]
    match = patterns.search(pattern, str(expected))
    if match is None:
        raise InputError(f"the expected value does not match the pattern {pattern}.")
    return match[1 if match.groups() else 0].strip()
