"""Writing reports."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from evals.comparison.pairs import comparison_of
from evals.core.results import TrialRecord
from evals.gating.gate import GateOutcome
from evals.present.blocks import Heading
from evals.present.comparison import comparison_sections
from evals.present.figures import SuggestCommand
from evals.present.gate import comment_sections
from evals.present.junit import Records, gate_cases, junit, run_cases
from evals.present.markdown import markdown
from evals.store.reader import Reader
from evals.store.results import run_results
from evals.util.errors import InputError
from evals.util.files import PathLike, save
from evals.util.spreadsheet import csv_text, workbook


def write_report(db: Path, references: Sequence[str], path: Path | None) -> Path:
    """The format is that of the file's ending."""
    with Reader(db) as reader:
        runs = reader.find_runs(references)
        path = path or Path("reports") / f"{'-'.join(run.id for run in runs[:4])}.html"
        if (writer := _WRITERS.get(path.suffix.lower())) is None:
            raise InputError(f"{path}: a report's name must end in one of {', '.join(_WRITERS)}.")
        save(path, writer(reader, references))
    return path


def _html(reader: Reader, references: Sequence[str]) -> str:
    from evals.present.html.report import report

    return report(reader, references)


def _markdown(reader: Reader, references: Sequence[str]) -> str:
    sections = comparison_sections(comparison_of(reader, references))
    return markdown([[Heading("Comparison")], *sections])


def _csv(reader: Reader, references: Sequence[str]) -> str:
    return csv_text(*reader.table("trials", reader.find_runs(references)))


def _xlsx(reader: Reader, references: Sequence[str]) -> bytes:
    return workbook(*reader.table("trials", reader.find_runs(references)))


_WRITERS: dict[str, Callable[[Reader, Sequence[str]], str | bytes]] = {
    ".html": _html,
    ".md": _markdown,
    ".csv": _csv,
    ".xlsx": _xlsx,
}


def write_junit_of_runs(db: Path, run_ids: Sequence[str], path: Path) -> None:
    with Reader(db) as reader:
        results = [run_results(reader, run) for run in reader.find_runs(run_ids)]
        save(path, junit({run.name: run_cases(run, _finder(reader)) for run in results}))


def write_gate_files(
    reader: Reader,
    outcome: GateOutcome,
    command: SuggestCommand,
    junit_path: PathLike | None,
    markdown_path: PathLike | None,
) -> None:
    """Markdown is also appended to the summary of a GitHub job."""
    text = markdown(comment_sections(outcome, command))
    if junit_path:
        cases = {run.name: gate_cases(run, _finder(reader)) for run in outcome.runs}
        save(Path(junit_path), junit(cases))
    if markdown_path:
        save(Path(markdown_path), text)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(text)


def _finder(reader: Reader) -> Records:
    def find(run_id: str, task_id: str) -> TrialRecord | None:
        run = reader.find_run(run_id)
        return reader.record(run, task_id) if any(reader.trials(run, task_id)) else None

    return find
