import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evals.util.text import visible


def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Default: here.")] = Path(),
    example: Annotated[str | None, Option(metavar="NAME", help="Default: desk.")] = None,
    ci: Annotated[bool, Option("--ci", help="Write a GitHub workflow that runs the gate.")] = False,
) -> None:
    """Copy an example suite into a folder. No file is overwritten."""
    from evals.cli.examples import STARTER, copy_example, suite_name
    from evals.config.suite import DEFAULT_NAMES

    written: list[Path] = []
    kept: list[Path] = []
    advice: list[str] = []
    suite = suite_name(folder, example)
    command = "run" if suite in DEFAULT_NAMES else f"run {suite}"
    if example or not (ci and any((folder / name).exists() for name in DEFAULT_NAMES)):
        written, kept = copy_example(folder, example or STARTER, suite)
    if ci:
        from evals.cli.workflow import add_workflow

        new, old, advice, baseline = add_workflow(folder)
        written, kept = written + new, kept + old
        command = (
            "gate" if baseline.exists() else "baseline    # and commit the file that it writes"
        )
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    lines = [
        *(f"wrote  {path}" for path in written),
        *(f"kept   {path} (it exists)" for path in kept),
        *(["", *advice] if advice else []),
        *("", "Next:", f"  {enter}evals {command}"),
    ]
    print(visible("\n".join(lines)))
