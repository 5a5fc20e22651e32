"""An audit of a suite, as text, as JSON and as what the Python API returns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from evals.auditing.problems import Audit, Kind, Problem
from evals.present import figures
from evals.present.blocks import Block, Heading, Line, Screen, Section
from evals.present.mutation import mutation_sections, rule_entries
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count, listed

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_OF_A_KIND = 20
_MOST_TOOLS = 15


class AuditResults:
    def __init__(self, audit: Audit) -> None:
        self.audit = audit
        self.idle_pass_rate = audit.idle_pass_rate
        self.untested_tools = list(audit.untested_tools)
        self.smallest_fall = audit.smallest_fall
        self.notes = list(audit.notes)
        self.exit_code = audit.exit_code

    @property
    def problems(self) -> "DataFrame":
        """A row for each problem, with the keys of `evals audit --json`."""
        from pandas import DataFrame

        rows = audit_document(self.audit)["problems"]
        return DataFrame(rows, columns=["kind", "task_id", "detail"])

    @property
    def rules(self) -> "DataFrame":
        """With `mutate`, a row for each rule of the prompts, in their order."""
        from pandas import DataFrame

        rows = rule_entries(self.audit.mutations or ())
        return DataFrame(
            rows, columns=["text", "tested", "task_ids", "agent", "role"], dtype=object
        )

    def __repr__(self) -> str:
        return _headline(self.audit)


def audit_document(audit: Audit) -> JsonObject:
    problems = []
    for problem in audit.problems:
        kind = str(problem.kind)
        problems.append({"kind": kind, "task_id": problem.task_id, "detail": problem.detail})
    document = {
        "idle_pass_rate": audit.idle_pass_rate,
        "problems": problems,
        "untested_tools": list(audit.untested_tools),
        "smallest_fall": audit.smallest_fall,
        "notes": list(audit.notes),
    }
    if audit.mutations is None:
        return document
    notes = [note for mutation in audit.mutations for note in mutation.notes]
    return document | {"rules": rule_entries(audit.mutations), "notes": [*audit.notes, *notes]}


def audit_screen(audit: Audit) -> Screen:
    sections: list[Section] = []
    for kind in Kind:
        problems = [problem for problem in audit.problems if problem.kind is kind]
        if problems:
            sections.append(list(_of_one_kind(kind, problems)))
    sections.append(list(_summary(audit)))
    for mutation in audit.mutations or ():
        sections += mutation_sections(mutation)
    if audit.page:
        sections.append([Line(f"Wrote {audit.page}")])
    return Screen(lambda: audit_document(audit), sections, exit_code=audit.exit_code)


def _of_one_kind(kind: Kind, problems: Sequence[Problem]) -> Iterator[Block]:
    """List the problems. A cure that several share stands once, below the last of them."""
    yield Heading(f"{kind}: {count(len(problems), 'task')}", "bad")
    by_cure: defaultdict[str, list[Problem]] = defaultdict(list)
    for problem in problems[:_MOST_OF_A_KIND]:
        by_cure[problem.cure].append(problem)
    for cure, sharing in by_cure.items():
        for problem in sharing:
            yield Line(f"{problem.place} ({clip(problem.task_id)}): {problem.what}")
        yield Line(f"  {cure}", "dim")
    if len(problems) > _MOST_OF_A_KIND:
        yield Line(f"... and {len(problems) - _MOST_OF_A_KIND:,} more. --json lists them all.")


def _headline(audit: Audit) -> str:
    found = count(len(audit.problems), "problem") if audit.problems else "No problem"
    return f"{found} found in {count(audit.tasks, 'task')}."


def _summary(audit: Audit) -> Iterator[Block]:
    yield Heading(_headline(audit), "bad" if audit.problems else "good")
    if audit.idle_pass_rate is not None:
        share = f"{audit.idle_passed:,} of {count(audit.idle_scored, 'task')}"
        yield Line(
            f"An agent that does nothing passes {share} ({figures.percent(audit.idle_pass_rate)})."
        )
    if audit.untested_tools:
        tools = listed(audit.untested_tools, _MOST_TOOLS)
        yield Line(f'No task has these tools in its "expected_calls": {tools}.')
    yield from _sensitivity(audit)
    for note in audit.notes:
        yield Line(note, "warn")


def _sensitivity(audit: Audit) -> Iterator[Block]:
    """Say what the gate would notice. The runs are named only if they differ in that."""
    runs_of: defaultdict[str, list[str]] = defaultdict(list)
    for one in audit.sensitivities:
        if one.fall is None:
            sentence = "The gate could miss a fall of any size that is spread over the tasks"
        else:
            points = f"{one.fall * 100:.0f}" if one.fall >= 0.0995 else f"{one.fall * 100:#.2g}"
            sentence = f"The gate would probably notice a fall of {points} points or more"
        runs_of[f"{sentence}, {one.basis}."].append(one.run_name)
    for sentence, names in runs_of.items():
        yield Line(sentence if len(runs_of) == 1 else f"{listed(names)}: {sentence}")
