import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evals.core.text import visible


def init(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Default: here.")] = Path(),
    example: Annotated[str, Option(metavar="NAME", help="Which example to copy.")] = "desk",
) -> None:
    """Copy an example suite into a folder. No file is overwritten."""
    from evals.api.examples import init as copy_example

    copied = copy_example(folder, example)
    lines = [f"wrote  {path}" for path in copied.written]
    lines += [f"kept   {path} (it exists)" for path in copied.kept]
    enter = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    print(visible("\n".join([*lines, "", "Next:", f"  {enter}evals run"])))
