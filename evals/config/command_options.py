"""Each command's own options. Those that several commands share are in options.py."""

from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Any

from evals.config.declaring import Options, option
from evals.config.options import Execution, Selection
from evals.util.errors import InputError

_OUTPUT = ("-o", "--output")

DEFAULT_MARGIN = 5.0


@dataclass(frozen=True, kw_only=True)
class WhichTrial(Options):
    repeat: int | None = option(
        None, "Which trial. Default: the first that failed.", "K", kind=int, minimum=1
    )


@dataclass(frozen=True, kw_only=True)
class JunitFile(Options):
    junit: Path | None = option(
        None, "Also write JUnit XML, with a test for each task.", "FILE", kind=Path
    )


@dataclass(frozen=True, kw_only=True)
class InitOptions(Options):
    COMMANDS = ("init",)

    example: str | None = option(None, "The example to copy. Default: desk.", "NAME")
    ci: bool = option(False, "Write a GitHub workflow that runs the gate.")


@dataclass(frozen=True, kw_only=True)
class RunOptions(JunitFile):
    COMMANDS = ("run",)

    race: bool = option(False, "Stop the runs that are clearly behind.")
    failed_in: str | None = option(None, "Take the tasks that failed in this run.", "RUN")
    dry_run: bool = option(False, "Check everything and show the plan; call no model.")


@dataclass(frozen=True, kw_only=True)
class AuditOptions(Options):
    COMMANDS = ("audit",)

    mutate: bool = option(False, "Run the agent without each rule of its prompt in turn.")
    dry_run: bool = option(False, "List the rules that --mutate would take out; call no model.")
    output: Path | None = option(
        None, "The page of --mutate. Default: reports/audit.html.", "FILE", kind=Path, flags=_OUTPUT
    )


@dataclass(frozen=True, kw_only=True)
class ForkOptions(WhichTrial):
    COMMANDS = ("fork",)

    step: int = option(MISSING, "The first step to take anew.", "N", kind=int, minimum=1)


@dataclass(frozen=True, kw_only=True)
class BisectOptions(WhichTrial):
    COMMANDS = ("bisect",)

    dry_run: bool = option(False, "Show the plan, and call no model.")


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(Options):
    COMMANDS = ("score",)

    labels: Path | None = option(
        None, "Check the judges against these labels, not the stored ones.", "FILE", kind=Path
    )


@dataclass(frozen=True, kw_only=True)
class BaselineOptions(Options):
    COMMANDS = ("baseline",)

    output: Path | None = option(
        None, "Default: reports/baseline.json.", "FILE", kind=Path, flags=_OUTPUT
    )
    update: bool = option(False, "Run only new, edited and --task tasks, and keep the rest.")


@dataclass(frozen=True, kw_only=True)
class GateOptions(JunitFile):
    COMMANDS = ("gate",)

    baseline: Path | None = option(None, "Default: reports/baseline.json.", "FILE", kind=Path)
    thorough: bool = option(False, "Never stop early.")
    strict: bool = option(False, "Exit 1 when inconclusive.")
    confirm: bool = option(False, "Pass the tasks that the baseline's own agent now fails too.")
    resume: bool = option(False, "Go on with the last gate, which was cut short.")
    markdown: Path | None = option(None, "Also write Markdown.", "FILE", kind=Path)
    show: Callable[[Any], object] | None = option(
        None, "Gets the results. Until it returns, the gate can be resumed.", is_python_only=True
    )


@dataclass(frozen=True, kw_only=True)
class RunsOptions(Options):
    COMMANDS = ("runs",)

    limit: int | None = option(
        None, "How many. Default: 30; with --json, all.", "N", kind=int, minimum=1
    )


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Options):
    COMMANDS = ("compare",)

    margin: float = option(
        DEFAULT_MARGIN, "How far behind the best a cheaper run may be.", "POINTS", kind=float
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.margin <= 100:
            raise InputError(f"margin must be from 0 to 100 points, not {self.margin:g}.")


@dataclass(frozen=True, kw_only=True)
class ReportOptions(CompareOptions):
    COMMANDS = ("report",)

    output: Path | None = option(
        None, ".html, .md, .csv or .xlsx. Default: in reports/.", "FILE", kind=Path, flags=_OUTPUT
    )


@dataclass(frozen=True, kw_only=True)
class TrendOptions(Options):
    COMMANDS = ("trend",)

    output: Path | None = option(
        None, "Also write the charts, as one HTML file.", "FILE", kind=Path, flags=_OUTPUT
    )


@dataclass(frozen=True, kw_only=True)
class TraceOptions(WhichTrial):
    COMMANDS = ("trace",)

    request: int | None = option(
        None, "Give the request of this step, as JSON.", "STEP", kind=int, minimum=1
    )


@dataclass(frozen=True, kw_only=True)
class DiagnoseOptions(Options):
    COMMANDS = ("diagnose",)

    judge: str | None = option(None, "Ask a model about failures with no cause found.", "MODEL")


@dataclass(frozen=True, kw_only=True)
class DiffOptions(Options):
    COMMANDS = ("diff",)

    repeats: Sequence[int] = option(
        (), "Which trial; twice for one on each side.", "K", kind=int, minimum=1
    )


@dataclass(frozen=True, kw_only=True)
class LabelOptions(WhichTrial):
    COMMANDS = ("label",)

    note: str | None = option(None, "Why.", "TEXT")
    step: int | None = option(None, "Where it went wrong.", "N", kind=int)


@dataclass(frozen=True, kw_only=True)
class ViewOptions(Options):
    COMMANDS = ("view",)

    port: int = option(7575, "0 picks a free one.", "N", kind=int, minimum=0)
    open: bool = option(False, "Open it in a browser.")
    otlp: bool = option(False, "Also take OTLP/HTTP traces.")
    review: bool = option(False, "Also label trials, with one key for each.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.port > 65535:
            raise InputError(f"port must be at most 65535, not {self.port}.")


@dataclass(frozen=True, kw_only=True)
class ChatOptions(Options):
    COMMANDS = ("chat",)

    agent: Any = option(MISSING, "An agent file.", "FILE", kind=Path, flags=("-a", "--agent"))
    state: Path | None = option(
        None, "The tools' state at the start, as JSON or YAML.", "FILE", kind=Path
    )


@dataclass(frozen=True, kw_only=True)
class CaptureOptions(Options):
    COMMANDS = ("capture",)

    name: str | None = option(None, "The run's name. Default: capture.", "NAME")
    base_url: str | None = option(
        None, "Where its requests go. Default: to the provider of their format.", "URL"
    )


@dataclass(frozen=True, kw_only=True)
class ImportOptions(Options):
    COMMANDS = ("import",)

    format: str | None = option(None, "Default: detect it.", "NAME")
    name: str | None = option(None, "Join all the files into one run of this name.", "NAME")
    model: str | None = option(None, "The model, for traces that do not name it.", "NAME")
    read_only: Sequence[str] = option((), "A tool that changes nothing; repeatable.", "TOOL")
    writes: Sequence[str] = option(
        (), "A tool that changes state; repeatable.", "TOOL", flags=("--writes",)
    )


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Options):
    COMMANDS = ("export",)

    format: str = option("jsonl", "jsonl, csv, xlsx, otlp, otlp-protobuf or dataset.", "NAME")
    output: Path | None = option(None, "Default: stdout.", "FILE", kind=Path, flags=_OUTPUT)
    endpoint: str | None = option(None, "Send OTLP to this collector.", "URL")
    tasks: Sequence[str] = option((), "Take this task; repeatable.", "ID")
    statuses: Sequence[str] = option((), "Such as failed; repeatable.", "S", flags=("--status",))
    labels: Sequence[str] = option((), "Take the trials with this label.", "pass|fail")
    redact: Sequence[str] = option(
        (),
        "Replace keys, e-mail addresses, phone and card numbers, and what this regular expression "
        "matches; repeatable. For the first four alone, give: all.",
        "PATTERN",
    )
    whole_histories: bool = option(
        False, "In OTLP, repeat all the messages and tools in each chat span, not just new ones."
    )
    no_mocks: bool = option(False, "In a dataset, leave out the mocks, so that the real tools run.")

    def __post_init__(self) -> None:
        if self.redact is True:  # type: ignore[comparison-overlap]
            object.__setattr__(self, "redact", ["all"])
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class PruneOptions(Options):
    COMMANDS = ("prune",)

    keep: int | None = option(
        None, "Keep the newest N of each name and dataset.", "N", kind=int, minimum=0
    )
    older_than: float | None = option(
        None, "Keep the runs that are younger.", "DAYS", kind=float, minimum=0
    )
    dry_run: bool = option(False, "List them; delete nothing.")


def groups_of(command: str) -> list[type[Options]]:
    """List the groups from which a command has options. A group holds those of its base."""
    own = [
        group
        for group in globals().values()
        if isinstance(group, type) and issubclass(group, Options) and (command,) == group.COMMANDS
    ]
    return [Selection, *own, Execution]
