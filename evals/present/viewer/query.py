"""The parameters in a page's URL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from yarl import URL

from evals.store.reader import Reader
from evals.store.search import Filters
from evals.util.errors import InputError

ROWS = 50


@dataclass(frozen=True, slots=True)
class Query:
    url: URL
    run: str = ""

    def text(self, name: str) -> str:
        return self.url.query.get(name, "")

    def numbers(self, name: str) -> list[int]:
        given = [value for value in self.url.query.getall(name, []) if value]
        if not all(value.isdecimal() and len(value) < 10 for value in given):
            raise InputError(f'"{name}" must be a number.')
        return [int(value) for value in given]

    def number(self, name: str) -> int | None:
        return next(iter(self.numbers(name)), None)

    def filters(self) -> Filters:
        return Filters(**{field.name: self.text(field.name) for field in fields(Filters)})

    @property
    def skip(self) -> int:
        return max((self.number("page") or 1) - 1, 0) * ROWS

    def paged(self, rows: Sequence[Any]) -> dict[str, Any]:
        """Return the values for a pager. `rows` has one more than a page if another follows."""
        page = self.skip // ROWS + 1
        return {
            "rows": rows[:ROWS],
            "page": page,
            "previous": self.url.update_query(page=page - 1) if page > 1 else None,
            "next": self.url.update_query(page=page + 1) if len(rows) > ROWS else None,
        }


Page = Callable[[Reader, Query], str]
