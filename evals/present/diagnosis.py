"""A run's diagnosis, in words and tables."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from evals.core.diagnosis import NO_CALL, Diagnosis
from evals.present.blocks import Block, Heading, Line, Screen, Section, Table, next_commands
from evals.present.documents import diagnosis_document
from evals.present.figures import SuggestCommand
from evals.present.runs import flagged
from evals.store.reader import Reader
from evals.store.results import findings_of
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count, listed

_MOST_TOOLS = 20
_MOST_COLUMNS = 5


def diagnosis_sections(diagnosis: Diagnosis) -> list[Section]:
    parts = (_causes, _choices, _confused, _tools)
    return [list(part(diagnosis)) for part in parts]


def diagnosis_commands(diagnosis: Diagnosis, command: Callable[..., str]) -> Section:
    if not (diagnosis.kinds and diagnosis.kinds[0].causes):
        return []
    run, example = diagnosis.summary.run, diagnosis.kinds[0].example
    repeat = ("--repeat", str(example.repeat)) if example.repeat > 1 else ()
    step = ("--step", str(max(example.finding.step, 1)))
    commands = [command("trace", run.id, example.task_id, options=repeat)]
    if run.spec:
        commands.append(command("fork", run.id, example.task_id, options=(*step, *repeat)))
    return next_commands(commands)


def _counted(number: int, **filters: str) -> Line:
    return Line(f"{number:,}", trials=filters if number else None)


def _causes(diagnosis: Diagnosis) -> Iterator[Block]:
    run, totals = diagnosis.summary.run, diagnosis.summary.totals
    yield Heading(f"{run.name}: {totals.failed:,} of {count(totals.scored, 'scored trial')} failed")
    rows: list[tuple[str | Line, ...]] = [
        (
            Line(kind.name, "bad" if kind.causes else ""),
            f"{clip(kind.example.task_id, 30)}, step {kind.example.finding.step}: "
            + clip(kind.example.finding.detail, 140),
            _counted(kind.causes, cause=kind.name),
            _counted(kind.trials, finding=kind.name),
        )
        for kind in diagnosis.kinds
    ]
    if rows:
        yield Table(["mistake", "example"], ["cause of", "seen in"], rows)
        yield Line("Both count trials. A failed trial has one cause at most: its earliest.", "dim")
    else:
        yield Line("The rules found no mistake.")
    if unexplained := diagnosis.unexplained:
        ids = listed(list(dict.fromkeys(task_id for task_id, _ in unexplained)))
        yield Line(
            f"No cause was found for {count(len(unexplained), 'failed trial')}: {ids}.", "warn"
        )
        yield Line(
            "Their scores say what failed; `evals diagnose --judge MODEL` asks a model why.", "dim"
        )


def _choices(diagnosis: Diagnosis) -> Iterator[Block]:
    choices = diagnosis.choices
    wrong: Counter[str] = Counter()
    missed: Counter[str] = Counter()
    for (expected, chosen), number in choices.items():
        missed[expected] += number if expected != chosen else 0
        wrong[chosen] += number if expected != chosen else 0
    if not choices:
        return
    columns = [name for name, _ in (+wrong).most_common(_MOST_COLUMNS)]
    columns.sort(key=lambda name: name == NO_CALL)
    has_others = len(+wrong) > len(columns)
    rows = []
    for name, misses in missed.most_common(_MOST_TOOLS):
        numbers = [choices.get((name, chosen), 0) if chosen != name else 0 for chosen in columns]
        numbers += [misses - sum(numbers)] if has_others else []
        pairs = [*({"expected": name, "chosen": chosen} for chosen in columns), None]
        cells = [
            Line(f"{n:,}", "bad", pair) if n else Line("·", "dim")
            for n, pair in zip(numbers, pairs, strict=False)
        ]
        rows.append([Line(name), Line(f"{choices.get((name, name), 0):,}", "good"), *cells])
    yield Heading("Expected against chosen tool")
    yield Table(["expected"], ["itself", *columns, *(["others"] if has_others else [])], rows)
    if len(missed) > _MOST_TOOLS:
        yield Line(f"{len(missed) - _MOST_TOOLS:,} tools with fewer misses are left out.", "dim")


def _confused(diagnosis: Diagnosis) -> Iterator[Block]:
    if pair := diagnosis.most_confused:
        known = {t["name"]: t["description"] for t in diagnosis.summary.run.agent.get("tools", ())}
        yield Heading(f"Most confused: {pair[1]} is chosen in place of {pair[0]}")
        if known:
            yield Table(pair, rows=[[known[name] or "(no description)" for name in pair]])
            yield Line(
                "Vague descriptions are the usual reason; `tool_descriptions` tries others.", "dim"
            )


def _tools(diagnosis: Diagnosis) -> Iterator[Block]:
    offered = {tool["name"] for tool in diagnosis.summary.run.agent.get("tools", ())}
    rows: list[tuple[str | Line, ...]] = [
        (
            tool.name + (" (no such tool)" if offered and tool.name not in offered else ""),
            _counted(tool.calls, tool=tool.name),
            flagged(tool.errors),
        )
        for tool in diagnosis.tools[:_MOST_TOOLS]
        if tool.calls
    ]
    if rows:
        yield Table(["tool"], ["calls", "errors"], rows)
    if unused := [tool.name for tool in diagnosis.tools if not tool.calls]:
        yield Line(f"Never used: {listed(unused, _MOST_TOOLS)}", "warn")


def diagnosis_screen(diagnosis: Diagnosis, db: Path, command: SuggestCommand) -> Screen:
    def document() -> JsonObject:
        with Reader(db) as reader:
            return diagnosis_document(diagnosis, list(findings_of(reader, diagnosis.summary.run)))

    return Screen(
        document, [*diagnosis_sections(diagnosis), diagnosis_commands(diagnosis, command)]
    )
