"""Writing the files that report on runs and gates."""

import os
from collections.abc import Sequence
from pathlib import Path

from evals.comparison.pairs import Comparison, comparison_of
from evals.config.command_options import DEFAULT_MARGIN
from evals.core.results import Run
from evals.gating.gate import GateOutcome
from evals.present.comparison import brief_detail_sections
from evals.present.figures import SuggestCommand
from evals.present.gate import comment_sections
from evals.present.junit import gate_cases, junit, run_cases
from evals.present.markdown import markdown
from evals.present.ranking import methods_section, ranking_sections
from evals.store.reader import Reader
from evals.store.results import run_results
from evals.util import jsontext
from evals.util.errors import InputError
from evals.util.files import PathLike, save
from evals.util.spreadsheet import csv_text, workbook

_MOST_IDS = 4


def write_report(db: Path, references: Sequence[str], path: Path | None, margin: float) -> Path:
    """Write a report in the format that the path's ending names, and return the path."""
    with Reader(db) as reader:
        path = path or _default_path(reader.find_runs(references), margin)
        save(path, _content(reader, references, path, margin))
    return path


def _default_path(runs: Sequence[Run], margin: float) -> Path:
    """Name the file so that only a report of the same runs and margin replaces it."""
    ids = [run.id for run in runs]
    words = ids[:_MOST_IDS]
    if len(ids) > _MOST_IDS:
        words += ["and", f"{len(ids) - _MOST_IDS}", "more", jsontext.digest(ids)[:8]]
    if margin != DEFAULT_MARGIN:
        words += ["margin", f"{margin:g}"]
    return Path("reports") / f"{'-'.join(words)}.html"


def _content(reader: Reader, references: Sequence[str], path: Path, margin: float) -> str | bytes:
    match path.suffix.lower():
        case ".html":
            from evals.present.html.report import report  # Jinja and plotly are slow to import

            return report(reader, comparison_of(reader, references, margin))
        case ".md":
            return _comparison_markdown(comparison_of(reader, references, margin))
        case ".csv":
            return csv_text(*reader.table("trials", reader.find_runs(references)))
        case ".xlsx":
            return workbook(*reader.table("trials", reader.find_runs(references)))
    raise InputError(f"{path}: a report's name must end in one of .html, .md, .csv, .xlsx.")


def _comparison_markdown(comparison: Comparison) -> str:
    """Write what fits in a pull request: the recommendation, the ranking, and two folds."""
    sections, details = ranking_sections(comparison), brief_detail_sections(comparison)
    folds = {"The runs in detail": details, "Methods": [methods_section(comparison)]}
    if not sections:
        sections = folds.pop("The runs in detail")
    parts = [markdown(sections)]
    for title, folded in folds.items():
        parts.append(f"<details><summary>{title}</summary>\n\n{markdown(folded)}\n</details>\n")
    return "\n".join(parts)


def write_junit_of_runs(db: Path, run_ids: Sequence[str], path: Path) -> None:
    with Reader(db) as reader:
        results = [run_results(reader, run) for run in reader.find_runs(run_ids)]
        save(path, junit({run.name: run_cases(reader, run) for run in results}))


def write_gate_files(
    reader: Reader,
    outcome: GateOutcome,
    command: SuggestCommand,
    junit_path: PathLike | None,
    markdown_path: PathLike | None,
) -> None:
    """Write the files that were asked for, and add the Markdown to a GitHub job's summary."""
    text = markdown(comment_sections(outcome, command))
    if junit_path:
        cases = {run.name: gate_cases(reader, run) for run in outcome.runs}
        save(Path(junit_path), junit(cases))
    if markdown_path:
        save(Path(markdown_path), text)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(text)
