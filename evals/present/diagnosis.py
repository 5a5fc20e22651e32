"""A run's diagnosis, in words and tables."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from evals.core.diagnosis import NO_CALL, Diagnosis
from evals.present.blocks import Block, Cells, Heading, Line, Screen, Section, Table, next_commands
from evals.present.documents import diagnosis_document
from evals.present.figures import SuggestCommand
from evals.present.runs import problem_count
from evals.store.reader import Reader
from evals.store.results import findings_of
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count, listed

_MOST_TOOLS = 20
_MOST_COLUMNS = 5


def diagnosis_screen(diagnosis: Diagnosis, db: Path, command: SuggestCommand) -> Screen:
    def document() -> JsonObject:
        with Reader(db) as reader:
            return diagnosis_document(diagnosis, list(findings_of(reader, diagnosis.summary.run)))

    commands = next_commands(_commands(diagnosis, command))
    return Screen(document, [*diagnosis_sections(diagnosis), commands])


def diagnosis_sections(diagnosis: Diagnosis) -> list[Section]:
    sections = [list(part(diagnosis)) for part in (_causes, _choices, _confused, _tools)]
    return [section for section in sections if section]


def _commands(diagnosis: Diagnosis, command: SuggestCommand) -> Iterator[str]:
    """Suggest reading and forking an example of the commonest cause."""
    if not (diagnosis.kinds and diagnosis.kinds[0].causes):
        return
    run, example = diagnosis.summary.run, diagnosis.kinds[0].example
    repeat = ("--repeat", str(example.repeat)) if example.repeat > 1 else ()
    yield command("trace", run.id, example.task_id, options=repeat)
    if run.spec:
        step = ("--step", str(max(example.finding.step, 1)))
        yield command("fork", run.id, example.task_id, options=step + repeat)


def _counted(number: int, **filters: str) -> Line:
    return Line(f"{number:,}", trials=filters if number else None)


def _causes(diagnosis: Diagnosis) -> Iterator[Block]:
    run, totals = diagnosis.summary.run, diagnosis.summary.totals
    yield Heading(f"{run.name}: {totals.failed:,} of {count(totals.scored, 'scored trial')} failed")
    rows: list[Cells] = []
    for kind in diagnosis.kinds:
        name, finding = Line(kind.name, "bad" if kind.causes else ""), kind.example.finding
        where = f"task {clip(kind.example.task_id, 30)}, step {finding.step}"
        caused = _counted(kind.causes, cause=kind.name)
        seen = _counted(kind.trials, finding=kind.name)
        rows.append([name, f"{where}: {clip(finding.detail, 140)}", caused, seen])
    if rows:
        yield Table(["mistake", "example"], ["cause of", "seen in"], rows)
        legend = "The figures count trials. A failed trial's cause is its earliest mistake."
        yield Line(legend, "dim")
    else:
        yield Line("The built-in checks found no mistake.")
    if diagnosis.unexplained:
        trials = count(len(diagnosis.unexplained), "failed trial")
        ids = list(dict.fromkeys(task_id for task_id, _ in diagnosis.unexplained))
        yield Line(f"No cause was found for {trials}: {listed(ids)}.", "warn")
        advice = "Their scores say what failed. To ask a model why: `evals diagnose --judge MODEL`."
        yield Line(advice, "dim")


def _choices(diagnosis: Diagnosis) -> Iterator[Block]:
    """Draw a confusion matrix: a row for each expected tool, a column for each wrong choice."""
    choices = diagnosis.choices
    if not choices:
        return
    misses: Counter[str] = Counter()
    wrongly_chosen: Counter[str] = Counter()
    for (expected, chosen), number in choices.items():
        wrong = 0 if expected == chosen else number
        misses[expected] += wrong
        wrongly_chosen[chosen] += wrong
    wrong_choices = [name for name, number in wrongly_chosen.most_common() if number]
    columns = sorted(wrong_choices[:_MOST_COLUMNS], key=lambda name: name == NO_CALL)
    has_others = len(wrong_choices) > len(columns)

    rows = []
    for expected, others in misses.most_common(_MOST_TOOLS):
        row = [Line(expected), Line(f"{choices.get((expected, expected), 0):,}", "good")]
        for chosen in columns:
            number = 0 if chosen == expected else choices.get((expected, chosen), 0)
            row.append(_wrong_choices(number, expected=expected, chosen=chosen))
            others -= number
        if has_others:
            row.append(_wrong_choices(others))
        rows.append(row)
    if has_others:
        columns.append("others")
    yield Heading("Which tool was chosen when each was expected")
    yield Table(["expected"], ["correct", *columns], rows)
    yield Line("The figures count calls, not trials. One trial may have several.", "dim")
    if len(misses) > _MOST_TOOLS:
        yield Line(f"{len(misses) - _MOST_TOOLS:,} tools with fewer misses are left out.", "dim")


def _wrong_choices(number: int, **filters: str) -> Line:
    return Line(f"{number:,}", "bad", filters or None) if number else Line("·", "dim")


def _confused(diagnosis: Diagnosis) -> Iterator[Block]:
    pair = diagnosis.most_confused
    if not pair:
        return
    expected, chosen = pair
    yield Heading(f"Most confused: {chosen} is chosen in place of {expected}")
    if diagnosis.descriptions.keys() >= set(pair):
        texts = [diagnosis.descriptions[name] or "(no description)" for name in pair]
        yield Table(pair, rows=[texts])
        advice = "Vague descriptions are the usual reason. Try others with `tool_descriptions`."
        yield Line(advice, "dim")


def _tools(diagnosis: Diagnosis) -> Iterator[Block]:
    offered = {tool["name"] for tool in diagnosis.summary.run.agent.get("tools", ())}
    rows: list[Cells] = []
    for tool in diagnosis.tools[:_MOST_TOOLS]:
        if tool.calls:
            is_made_up = offered and tool.name not in offered
            name = f"{tool.name} (no such tool)" if is_made_up else tool.name
            rows.append([name, _counted(tool.calls, tool=tool.name), problem_count(tool.errors)])
    if rows:
        yield Table(["tool"], ["calls", "errors"], rows)
    unused = [tool.name for tool in diagnosis.tools if not tool.calls]
    if unused:
        yield Line(f"Never used: {listed(unused, _MOST_TOOLS)}", "warn")
