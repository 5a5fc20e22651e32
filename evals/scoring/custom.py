"""The user's own function as a scorer."""

import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import Field, field_validator

from evals.core.results import Metric, Score
from evals.core.task import EXPECTATIONS, Task
from evals.core.trace import Trace
from evals.drivers.journal import Journal
from evals.scoring.scorer import Scored, Scorer
from evals.util import jsontext
from evals.util.errors import describe
from evals.util.jsontext import JsonObject
from evals.util.text import clip
from evals.util.user_calls import Stopwatch, call_user_code, time_limit


class FunctionScorer(Scorer):
    """`function(task, trace)` returns a Score, a bool, a number, or one of those and a reason.

    Or it returns a mapping, in which each bool is a score and each number a metric.
    """

    kind = "function"
    main = "function"
    reads = EXPECTATIONS

    function: Callable[..., Any]
    threshold: float = 0.5
    """A number passes from here up."""
    timeout: float = Field(120, gt=0)

    @property
    def label(self) -> str:
        return self.name or str(getattr(self.function, "__name__", self.kind))

    @field_validator("function")
    @classmethod
    def _takes_task_and_trace(cls, function: Callable[..., Any]) -> Callable[..., Any]:
        try:
            inspect.signature(function).bind("task", "trace")
        except TypeError:
            raise ValueError("must take two arguments: (task, trace)") from None
        return function

    async def apply(self, task: Task, trace: Trace, journal: Journal) -> Scored:
        call = partial(self.function, task.model_copy(deep=True), trace)
        try:
            async with time_limit(self.timeout, Stopwatch()):
                outcome = await call_user_code(call)
        except TimeoutError:
            return Score(None, f"the scorer gave no verdict within {self.timeout:g} s")
        if outcome.error is not None:
            return Score(None, f"the scorer raised {clip(describe(outcome.error), 300)}")
        match outcome.value:
            case Mapping() as entries:
                return self._read_all(entries)
            case (Mapping() as entries, str(reason)):
                return self._read_all(entries, reason)
        return self._read(outcome.value)

    def is_settled_by(self, score: Score) -> bool:
        return super().is_settled_by(score) and not score.reason.startswith(self._mapping_prefix)

    def as_json(self) -> JsonObject:
        try:
            code = jsontext.digest(inspect.getsource(self.function))
        except (OSError, TypeError):
            code = None
        return {self.kind: {"name": self.label, "threshold": self.threshold, "code": code}}

    @property
    def _mapping_prefix(self) -> str:
        """The start of the reason of each score that came in a mapping."""
        return f"{self.label} says:"

    def _read_all(self, entries: Mapping[Any, Any], reason: str | None = None) -> list[Score]:
        found: list[Score] = []
        for name, given in entries.items():
            value = _plain(given)
            if not isinstance(name, str) or not name.strip():
                problem = f"the scorer returned the key {clip(repr(name))}, which is no name"
                return [Score(None, problem, name=self.label)]
            if isinstance(value, numbers.Real) and not isinstance(value, bool):
                if math.isfinite(value):
                    found.append(Metric(name=name, value=float(value)))
                continue
            score = self._read(value, reason or f"{name} is {value is True}")
            if score:
                prefixed = f"{self._mapping_prefix} {score.reason}"
                found.append(replace(score, name=name, reason=prefixed))
        return found

    def _read(self, result: Any, reason: str | None = None) -> Score | None:
        result = _plain(result)
        match result:
            case None:
                return None
            case Score(value=value) if value is None or math.isfinite(value):
                passed = None if result.passed is None else bool(result.passed)
                return Score(passed, str(result.reason), None if value is None else float(value))
            case (verdict, str(reason)):
                return self._read(verdict, reason)
            case bool():
                return Score(result, reason or f"{self.label} returned {result}")
            case numbers.Real() if math.isfinite(result):
                value = float(result)
                rule = f"{self.label} returned {value:g}; {self.threshold:g} or more passes"
                return Score(value >= self.threshold, reason or rule, value)
        return Score(None, f"the scorer returned {clip(repr(result))}, which is no verdict")


def _plain(value: Any) -> Any:
    """Turn a numpy scalar into a Python one, without importing numpy."""
    return value.item() if type(value).__module__ == "numpy" and not value.shape else value
