"""The command that sets a project up."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from evals.commands.keywords import command
from evals.config.command_options import InitOptions
from evals.config.examples import STARTER, copy_example, suite_name
from evals.config.suite import DEFAULT_NAMES
from evals.util.files import PathLike


@dataclass(frozen=True)
class Setup:
    written: list[Path]
    kept: list[Path]
    """The files that existed already, and were left as they were."""
    advice: list[str]
    next_command: str

    def __str__(self) -> str:
        lines = [f"wrote  {path}" for path in self.written]
        lines += [f"kept   {path} (it exists)" for path in self.kept]
        if self.advice:
            lines += ["", *self.advice]
        return "\n".join([*lines, "", "Next:", f"  {self.next_command}"])


@command("init")
def init(folder: PathLike = ".", *, options: InitOptions) -> Setup:
    """Copy an example suite into a folder, or write its workflow. No file is overwritten."""
    folder = Path(folder)
    written: list[Path] = []
    kept: list[Path] = []
    advice: list[str] = []
    suite = suite_name(folder, options.example)
    next_command = "evals run" if suite in DEFAULT_NAMES else f"evals run {suite}"
    has_suite = any((folder / name).exists() for name in DEFAULT_NAMES)
    if options.example or not (options.ci and has_suite):
        written, kept = copy_example(folder, options.example or STARTER, suite)
    if options.ci:
        from evals.gating.workflow.writing import add_workflow  # copying needs no engine

        new, old, advice, baseline = add_workflow(folder)
        written, kept = written + new, kept + old
        next_command = "evals baseline    # and commit the file that it writes"
        if baseline.exists():
            next_command = "evals gate"
    if folder != Path():
        next_command = f"cd {shlex.quote(str(folder))} && {next_command}"
    return Setup(written, kept, advice, next_command)
