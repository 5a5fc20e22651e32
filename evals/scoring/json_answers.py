"""Finding JSON in an answer, even among prose, and scoring it."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue, field_validator

from evals.core.matchers import is_matcher
from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import Trace
from evals.scoring.scorer import Scorer
from evals.tools.matching import mismatches
from evals.util import jsontext
from evals.util.jsontext import preview
from evals.util.text import clip

_MAX_MISMATCHES = 8

_OPENING = re.compile(r"\{(?=\s*[\"}])|\[(?=\s*(?:[\[\]{\"\d-]|true|false|null))")
_MEMBER = re.compile(r'"\w+": ?$')
_FENCE = re.compile(r"```\w*\s*$")
_MAX_BROKEN = 200  # each costs a pass over the text


@dataclass(frozen=True, slots=True)
class EmbeddedJson:
    value: Any
    before: str
    """The text since the value before it."""
    end: int

    @property
    def is_fenced(self) -> bool:
        return bool(_FENCE.search(self.before[-40:]))


def json_in(text: str) -> Iterator[EmbeddedJson]:
    """Find the outermost objects and lists. A member of a broken object is not one."""
    position = last_end = broken = 0
    while broken < _MAX_BROKEN and (opening := _OPENING.search(text, position)):
        try:
            value, position = jsontext.parse_at(text, opening.start())
        except ValueError as error:
            stop = error.pos if isinstance(error, json.JSONDecodeError) else len(text)
            position = max(stop, opening.end())
            broken += 1
            continue
        before, last_end = text[last_end : opening.start()], position
        if not (broken and _MEMBER.search(before[-80:])):
            yield EmbeddedJson(value, before, position)


class ExpectedJson(Scorer):
    """The answer is JSON that holds the task's `expected_json`."""

    kind = "expected_json"
    reads = ("expected_json",)

    def score(self, task: Task, trace: Trace) -> Score | None:
        if task.expected_json is None:
            return None
        answer = trace.output or ""
        no_json = Score(False, f'the answer holds no JSON of the expected kind: "{clip(answer)}"')
        return compare_json(answer, task.expected_json) or no_json


def compare_json(answer: str, expected: Any) -> Score | None:
    """Compare the JSON in an answer with the expected value. Return None if it holds none."""
    scores = [_compare(value, expected) for value in _values(answer, expected)]
    if len({score.passed for score in scores}) > 1:
        wrong = next(score for score in scores if not score.passed)
        return Score(None, f"the answer holds several JSON values, and in one {wrong.reason}")
    return scores[-1] if scores else None


def _values(answer: str, expected: Any) -> list[Any]:
    """Find the JSON values. Among prose, prefer fenced ones, and avoid a footnote's [1]."""
    with contextlib.suppress(ValueError):
        return [jsontext.parse(jsontext.unfenced(answer))]
    found = list(json_in(answer))
    if not is_matcher(expected):
        found = [one for one in found if type(one.value) is type(expected)]
    values = [one.value for one in found if one.is_fenced] or [one.value for one in found]
    return [value for value in values if not _is_footnote(value)] or values


def _is_footnote(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 1 and type(value[0]) is int


def _compare(value: Any, expected: Any) -> Score:
    found = list(mismatches(expected, value))
    if not found:
        return Score(True, f"the answer's JSON holds the expected values: {preview(value)}")
    shown, rest = found[:_MAX_MISMATCHES], found[_MAX_MISMATCHES:]
    wrong = [str(one) if one.path else f"the JSON{one}" for one in shown]
    if rest:
        wrong.append(f"also wrong: {clip(', '.join(one.path for one in rest), 400)}")
    return Score(False, "; ".join(wrong))


class JsonSchema(Scorer):
    """The answer is JSON, bare or in a code fence, and fits the schema."""

    kind = "json_schema"

    value: dict[str, JsonValue] = {}
    """The schema. Without one, any JSON passes."""

    @field_validator("value")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
        from evals.tools.json_schema import check_schema

        check_schema(schema)
        return schema

    def score(self, task: Task, trace: Trace) -> Score:
        from evals.tools.json_schema import violations

        try:
            value = jsontext.parse(jsontext.unfenced(trace.output or ""))
        except ValueError as error:
            return Score(False, f"the answer is not JSON: {error}")
        if problems := violations(value, self.value):
            return Score(False, f"the answer does not fit the schema: {problems[0]}")
        return Score(True, "the answer is JSON that fits the schema")
