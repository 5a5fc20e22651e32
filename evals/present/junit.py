"""Results as JUnit XML: a test case for each task, and one for the gate."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from rich.console import Console, RenderableType

from evals.core.results import TrialRecord
from evals.core.task_results import RunResults
from evals.gating.gate import GatedRun
from evals.present import figures
from evals.present.gate import headline, run_sections
from evals.present.terminal.parts import draw
from evals.present.terminal.trace import trace_view
from evals.store.reader import Reader
from evals.util.text import visible

GATE_CASE = "(gate)"

CaseOutcome = Literal["passed", "failure", "error", "skipped"]
_OUTCOME_OF_STATUS: dict[str, CaseOutcome] = {"failed": "failure", "unscored": "skipped"}
_OUTCOME_OF_EXIT_CODE: dict[int, CaseOutcome] = {0: "passed", 1: "failure", 3: "error"}
_COUNTED = {"tests": "*", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


@dataclass(frozen=True, slots=True)
class TestResult:
    name: str
    outcome: CaseOutcome
    message: str = ""
    detail: str = ""


def run_cases(reader: Reader, results: RunResults) -> Iterator[TestResult]:
    """Make a case of each task. With no baseline, it passes if all of its trials do."""
    run = results.summary.run
    for id, result in results.tasks.items():
        if result.passed == run.repeats:
            yield TestResult(id, "passed")
        elif record := _trial_to_show(reader, run.id, id):
            outcome = _OUTCOME_OF_STATUS.get(record.trial.status, "error")
            message = f"{record.trial.status}; {result.passed} of {run.repeats} trials passed"
            yield TestResult(id, outcome, message, _plain(trace_view(record)))
        else:
            yield TestResult(id, "error", f"not run. {run.note or ''}")


def gate_cases(reader: Reader, run: GatedRun) -> Iterator[TestResult]:
    """Make a case of each task, and of the gate. A task that fails but did not break is skipped."""
    decision = run.decision
    for id, result in decision.results.items():
        message = f"passed {result} now, and {run.baseline.tasks.get(id, 'none')} in the baseline"
        if id in decision.refused:
            record = _trial_to_show(reader, run.run_id or "", id)
            detail = _plain(trace_view(record)) if record else ""
            yield TestResult(id, "failure", f"broken: {message}", detail)
        elif result.passed:
            yield TestResult(id, "passed")
        else:
            yield TestResult(id, "skipped", message)
    detail = _plain(draw(run_sections(run, figures.command)))
    yield TestResult(GATE_CASE, _OUTCOME_OF_EXIT_CODE[decision.exit_code], headline(run), detail)


def _trial_to_show(reader: Reader, run_id: str, task_id: str) -> TrialRecord | None:
    run = reader.find_run(run_id)
    return reader.record(run, task_id) if any(reader.trials(run, task_id)) else None


def junit(suites: Mapping[str, Iterable[TestResult]]) -> str:
    root = ElementTree.Element("testsuites", name="evals")
    for name, cases in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", name=_xml_safe(name))
        for case in cases:
            node = ElementTree.SubElement(
                suite, "testcase", classname=_xml_safe(name), name=_xml_safe(case.name)
            )
            if case.outcome != "passed":
                child = ElementTree.SubElement(node, case.outcome, message=_xml_safe(case.message))
                child.text = _xml_safe(case.detail)
        for key, path in _COUNTED.items():
            suite.set(key, str(len(suite.findall(path))))
    ElementTree.indent(root)
    body = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{body}\n'


def _xml_safe(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", visible(text))


def _plain(view: RenderableType) -> str:
    file = io.StringIO()
    Console(file=file, width=100, color_system=None).print(view)
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())
