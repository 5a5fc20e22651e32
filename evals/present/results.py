"""What the functions of the Python API return: stored runs and verdicts, as pandas frames.

Every command imports this module, so pandas and the statistics are imported only when used.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evals.config.command_options import DEFAULT_MARGIN
from evals.core.results import Run, RunSummary
from evals.core.trace import Trace
from evals.present.documents import (
    bisect_document,
    comparison_document,
    diagnosis_document,
    diff_document,
    gate_document,
    run_entry,
    trend_document,
)
from evals.store.reader import Reader
from evals.store.results import diagnosis_of
from evals.util.errors import InputError
from evals.util.files import PathLike
from evals.util.text import count, listed

if TYPE_CHECKING:
    from pandas import DataFrame

    from evals.comparison.pairs import Comparison
    from evals.comparison.trend import Trend
    from evals.diagnosis.bisection import Bisection
    from evals.diagnosis.diff import TraceDiff
    from evals.gating.gate import GateOutcome
    from evals.gating.updating import Update
    from evals.review.agreement import Agreement


class Results:
    """Runs in a database. Each frame has the columns of the view of its name, and `run`."""

    def __init__(self, db: Path, references: Sequence[str]) -> None:
        self.db = db.absolute()
        self.margin = DEFAULT_MARGIN
        self.summaries: list[RunSummary] = []
        if references:
            with Reader(db) as reader:
                self.summaries = [reader.summary(run) for run in reader.find_runs(references)]

    @property
    def runs(self) -> "DataFrame":
        """A row for each run, with the keys of `evals run --json`."""
        return _frame_of([run_entry(summary) for summary in self.summaries])

    @property
    def trials(self) -> "DataFrame":
        return self._frame("trials")

    @property
    def model_calls(self) -> "DataFrame":
        return self._frame("model_calls")

    @property
    def tool_calls(self) -> "DataFrame":
        return self._frame("tool_calls")

    @property
    def scores(self) -> "DataFrame":
        return self._frame("scores")

    @property
    def metrics(self) -> "DataFrame":
        return self._frame("metrics")

    @property
    def findings(self) -> "DataFrame":
        return self._frame("findings")

    @property
    def labels(self) -> "DataFrame":
        return self._frame("labels")

    @property
    def comparisons(self) -> "DataFrame":
        """A row for each run against the first, with the keys of `evals compare --json`."""
        return _frame_of(comparison_document(self.comparison)["comparisons"])

    @property
    def ranking(self) -> "DataFrame":
        """The runs on each dataset, best first, with the keys of `evals compare --json`."""
        return _frame_of(comparison_document(self.comparison)["ranking"])

    def report(self, path: PathLike | None = None) -> Path:
        """Write the file that `evals report` writes, and return its path."""
        from evals.present.reports import write_report

        return write_report(
            self.db, self.run_ids, None if path is None else Path(path), self.margin
        )

    def trace(self, task_id: str, run: str | None = None, repeat: int | None = None) -> Trace:
        """Return a trial's trace. `run` is a name or an id, needed where there are several."""
        matching = [r for r in self.stored_runs if run in (None, r.id, r.name)]
        if len(matching) != 1:
            raise InputError(f"pass run= one of: {', '.join(r.name for r in self.stored_runs)}.")
        with Reader(self.db) as reader:
            return reader.record(matching[0], task_id, repeat).trace

    def __repr__(self) -> str:
        if not self.summaries:
            return "No runs."
        return str(self.runs[["name", "trials", "passed", "failed", "errors", "pass_rate"]])

    @cached_property
    def comparison(self) -> "Comparison":
        from evals.comparison.pairs import comparison_of  # the statistics take a while to import

        with Reader(self.db) as reader:
            return comparison_of(reader, self.run_ids, self.margin)

    @property
    def stored_runs(self) -> list[Run]:
        return [summary.run for summary in self.summaries]

    @property
    def run_ids(self) -> list[str]:
        return [run.id for run in self.stored_runs]

    def _frame(self, view: str) -> "DataFrame":
        with Reader(self.db) as reader:
            columns, rows = reader.table(view, self.stored_runs)
        return _frame_of(rows, columns=columns)


class BaselineResults(Results):
    def __init__(self, db: Path, references: Sequence[str], path: Path) -> None:
        super().__init__(db, references)
        self.path = path


class CaptureResults(Results):
    """The captured run, or none if no call reached the gateway."""

    def __init__(self, db: Path, run_ids: Sequence[str], exit_code: int) -> None:
        super().__init__(db, run_ids)
        self.exit_code = exit_code


class DiffResults:
    def __init__(self, diff: "TraceDiff") -> None:
        self.diff = diff
        self.first_divergence = diff_document(diff)["first_divergence"]

    @property
    def steps(self) -> "DataFrame":
        """A row for each aligned pair of steps, with the keys of `evals diff --json`."""
        return _frame_of(diff_document(self.diff)["steps"])

    def __repr__(self) -> str:
        return repr(self.steps)


class ScoreResults(Results):
    def __init__(self, db: Path, run_id: str, agreements: Sequence["Agreement"]) -> None:
        super().__init__(db, [run_id])
        self.judges = agreements

    @property
    def agreement(self) -> "DataFrame":
        """A row for each judge, against the labels."""
        return _frame_of([asdict(agreement) for agreement in self.judges])


class DiagnosisResults(Results):
    """The frames have the keys of `evals diagnose --json`."""

    def __init__(self, db: Path, run_id: str) -> None:
        super().__init__(db, [run_id])
        with Reader(db) as reader:
            self.diagnosis = diagnosis_of(reader, self.stored_runs[0])

    @property
    def causes(self) -> dict[str, int]:
        """How many failed trials have each kind of finding as their cause."""
        return dict(diagnosis_document(self.diagnosis, ())["causes"])

    @property
    def unexplained(self) -> "DataFrame":
        return _frame_of(diagnosis_document(self.diagnosis, ())["unexplained"])

    @property
    def choices(self) -> "DataFrame":
        return _frame_of(diagnosis_document(self.diagnosis, ())["choices"])

    @property
    def tools(self) -> "DataFrame":
        return _frame_of(diagnosis_document(self.diagnosis, ())["tools"])


class GateResults:
    def __init__(self, outcome: "GateOutcome") -> None:
        self.outcome = outcome
        self.verdict = str(outcome.decision.verdict)
        self.exit_code = outcome.decision.exit_code
        self.warnings = [text for run in outcome.runs for text in run.warnings]
        self.warnings += outcome.warnings

    @property
    def runs(self) -> "DataFrame":
        """A row for each run, with the keys of `evals gate --json`."""
        return _frame_of(gate_document(self.outcome)["runs"])

    def __repr__(self) -> str:
        from evals.present.gate import headline

        return "\n".join(map(headline, self.outcome.runs))


def _frame_of(rows: Sequence[Any], columns: Sequence[str] | None = None) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(rows, columns=columns)


class TrendResults:
    def __init__(self, trend: "Trend") -> None:
        self.trend = trend
        self.name = trend.name

    @property
    def points(self) -> "DataFrame":
        """A row for each run, oldest first, with the keys of `evals trend --json`."""
        return _frame_of(trend_document(self.trend)["points"])

    def __repr__(self) -> str:
        return str(self.points)


class BisectResults:
    def __init__(self, run_id: str, found: Sequence["Bisection"]) -> None:
        self.run_id, self.bisections = run_id, found

    @property
    def causes(self) -> "DataFrame":
        """A row for each trial, with the keys of `evals bisect --json`."""
        return _frame_of(bisect_document(self.bisections)["causes"])

    def __repr__(self) -> str:
        return repr(self.causes)


class UpdateResults(BaselineResults):
    """The runs that an update made, which may be none."""

    def __init__(self, db: Path, path: Path, updates: Sequence["Update"]) -> None:
        super().__init__(db, [update.run_id for update in updates if update.run_id], path)
        self.updates = updates

    def __repr__(self) -> str:
        return "\n".join(map(update_summary, self.updates))


def update_summary(update: "Update") -> str:
    parts = [f"kept {count(len(update.kept), 'task')}"]
    for verb, ids in (("ran", update.ran), ("dropped", update.dropped)):
        if ids:
            parts.append(f"{verb} {listed(ids)}")
    return f"{update.name}: {'; '.join(parts)}."


@dataclass(frozen=True)
class Deletion:
    runs: Sequence[Run]
    freed_bytes: int
    dry_run: bool = False
    spared: Mapping[str, Sequence[Run]] = field(default_factory=dict)
    """The runs that `prune` kept in spite of its limits, by their kind."""

    @property
    def deleted(self) -> list[str]:
        return [run.id for run in self.runs]
