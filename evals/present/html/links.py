"""Where a comparison's links lead: to other pages in the viewer, and within the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

_MARKS = {
    "status": "status: {status}",
    "cause": "cause: {cause}",
    "finding": "mistake: {finding}",
    "tool": "tool: {tool}",
    "tag": "tag: {tag}",
    "expected": "{chosen} in place of {expected}",
}


@dataclass(frozen=True, slots=True)
class ViewerLinks:
    kept: Sequence[tuple[str, str]] = ()
    """What a link to the grid keeps of the address: the runs, and other datasets' filters."""
    part: int = 1

    def tasks(self, run: str, show: str) -> str:
        """Link to the grid, filtered to the tasks that have this mark in this run."""
        query = _query(part=self.part, of=run, show=show)
        return f"/compare?{urlencode(self.kept)}&{query}#tasks-{self.part}"

    def trials(self, run: str, filters: Mapping[str, str]) -> str:
        return f"/runs/{run}?{_query(**filters)}".removesuffix("?")

    def trial(self, run: str, task: str, repeat: int) -> str:
        return f"/runs/{run}/trial?{_query(task=task, repeat=repeat)}"

    def diff(self, old: str, new: str, task: str) -> str:
        return f"/diff?{_query(a=old, b=new, task=task)}"


@dataclass(frozen=True, slots=True)
class ReportLinks:
    part: int

    def tasks(self, run: str, show: str) -> str:
        return f"#{_query(part=self.part, of=run, show=show)}"

    def trials(self, run: str, filters: Mapping[str, str]) -> str:
        return self.tasks(run, mark(**filters))

    def trial(self, run: str, task: str, repeat: int) -> str:
        return f"#{_query(run=run, task=task, repeat=repeat)}"

    def diff(self, old: str, new: str, task: str) -> str:
        return f"#{_query(run=new, task=task, against=old)}"


Links = ViewerLinks | ReportLinks


def mark(**filters: str | None) -> str:
    """Write a search filter in words. A report has no database, so each trial carries these."""
    for key, text in _MARKS.items():
        if key in filters:
            return text.format(**filters)
    return ""


def _query(**values: object) -> str:
    given = {name: value for name, value in values.items() if value}
    return urlencode(given, doseq=True, errors="backslashreplace")
