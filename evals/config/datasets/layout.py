"""Which of a file's columns or keys hold what."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Literal

from pydantic import field_validator

from evals.core.settings import Settings, problem_at
from evals.core.task import KEYS
from evals.util import patterns
from evals.util.errors import suggest

ALIASES = {
    "id": ("task_id",),
    "input": ("question", "prompt", "query"),
    "expected": ("answer", "ideal", "target", "expected_answer", "expected_output"),
}
_OTHER_TOOLS_INPUTS = ("user_input", "inputs", "ctx")
_OTHER_TOOLS_ANSWERS = ("reference", "outputs")
# A column of choices, attachments or mocks may turn out to be metadata, which keeps its spelling.
KNOWN_NAMES = frozenset(KEYS).union(*ALIASES.values()) - {"choices", "attachments", "mocks"}
WRAPPERS = ("tasks", "data", "examples", "samples", "items", "rows", "records")
"""Keys under which a file may hold its list of tasks."""
CHOICE_COLUMN = re.compile(r"([a-j])|(?:option|choice)_?([a-j1-9])")
PLACEHOLDER = re.compile(r"\{\{?\s*([^{}\s\"][^{}\"]*?)\s*\}\}?")


@lru_cache(maxsize=4096)
def plain_name(header: object) -> str:
    """Normalise a header: `Expected Calls:` and `expected-calls` are both `expected_calls`."""
    text = unicodedata.normalize("NFKC", str(header)).replace("\u200b", "").casefold()
    return re.sub(r"[\s-]+", "_", text.strip(" \t\n:*\ufeff"))


class Layout(Settings):
    """An entry of a suite's `datasets` that says more than a path."""

    path: str = ""
    columns: dict[str, str] = {}
    """For a task's key, the column that holds it. Dots reach into one: `inputs.question`."""
    input: str | None = None
    """Builds the input from columns, as in `Translate {body} into {language}`."""
    expected_pattern: str | None = None
    """Cuts the expected value out: the pattern's first group, or its whole match."""
    sheet: str | None = None
    """Which sheet of a workbook."""
    index_base: Literal[0, 1] | None = None
    """The number of the first choice, where the expected answer is a choice's number."""
    decimal: Literal[",", "."] | None = None
    """The decimal mark of the expected numbers in a CSV or TSV file."""

    @field_validator("columns")
    @classmethod
    def _are_task_keys(cls, columns: dict[str, str]) -> dict[str, str]:
        for key in columns:
            if key not in KEYS and not key.startswith("metadata."):
                raise problem_at(key, f'a task has no key "{key}". {suggest(key, KEYS)}')
        return columns

    @field_validator("expected_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        return pattern and patterns.checked(pattern)

    @cached_property
    def names(self) -> frozenset[str]:
        """The fields that the suite names."""
        return self._placeholders | set(map(plain_name, self.columns.values()))

    @cached_property
    def _placeholders(self) -> frozenset[str]:
        return frozenset(map(plain_name, PLACEHOLDER.findall(self.input or "")))

    def reads(self, name: str) -> bool:
        return plain_name(name) in self.names

    def reads_within(self, name: str) -> bool:
        """Tell whether the suite names a field inside this one, with a dot."""
        return any(own.startswith(f"{plain_name(name)}.") for own in self.names)

    def is_in_template(self, name: str) -> bool:
        return plain_name(name) in self._placeholders

    def is_text(self, header: str) -> bool:
        """Tell whether a field holds the id, the input or the expected answer."""
        return plain_name(header) in self._texts

    @cached_property
    def _texts(self) -> frozenset[str]:
        names = set(ALIASES).union(*ALIASES.values())
        names.update(self.columns[key] for key in ALIASES if key in self.columns)
        return self._placeholders.union(map(plain_name, names))

    def header_for(self, key: str, headers: Iterable[str]) -> str | None:
        """Find the column that holds a task's id, input or expected answer."""
        by_name = {plain_name(header): header for header in headers}
        if key in self.columns:
            return by_name.get(plain_name(self.columns[key]))
        names = [key, *ALIASES[key]]
        if key == "input":
            names += _OTHER_TOOLS_INPUTS
        elif key == "expected" and not by_name.keys().isdisjoint(_OTHER_TOOLS_INPUTS):
            names += _OTHER_TOOLS_ANSWERS
        return next((by_name[name] for name in names if name in by_name), None)

    def task_columns(self, headers: list[str]) -> list[int]:
        """List the positions of the columns that make the task, as opposed to its metadata."""
        main = [self.header_for(key, headers) for key in ALIASES]
        positions = []
        for position, header in enumerate(headers):
            name = plain_name(header)
            is_key = header in main or name in KEYS or name.startswith(("expected", "__expected"))
            is_named = self.reads(name) and f"metadata.{header}" not in self.columns
            if is_key or is_named or CHOICE_COLUMN.fullmatch(name):
                positions.append(position)
        return positions

    def count_known(self, headers: Iterable[object]) -> int:
        """Count the headers that we have a use for, which is how a table's header is found."""
        wanted = {*KNOWN_NAMES, *self.names, *_OTHER_TOOLS_INPUTS}
        return sum(
            name in wanted or name.startswith("__expected") or self.reads_within(name)
            for name in set(map(plain_name, headers))
        )
