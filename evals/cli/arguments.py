"""The arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument

RunArgument = Annotated[
    str, Argument(metavar="RUN", help="An id, a unique prefix, a name (its newest run) or `last`.")
]
RunsArgument = Annotated[
    list[str] | None, Argument(metavar="[RUN]...", help="Default: the newest batch.")
]
TaskArgument = Annotated[str, Argument(metavar="TASK", help="A task's id.")]
SuiteArgument = Annotated[
    Path | None,
    Argument(metavar="[SUITE]", help="A suite file. Default: evals.yaml, if it exists."),
]
