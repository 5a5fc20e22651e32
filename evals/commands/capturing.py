"""The command that traces a program with no dataset."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_session
from evals.config.options import CaptureOptions, Execution
from evals.config.suite import load_env
from evals.interop.capture import capture as run_behind_gateway
from evals.present.results import CaptureResults


@command("capture")
def capture(
    program: Sequence[str], *, options: CaptureOptions, execution: Execution
) -> CaptureResults:
    """Run a program, given as a list of words, and store each of its conversations as a trial."""
    load_env(Path())
    with open_session(replace(execution, progress=False)) as session:
        exit_code, run_id = run_behind_gateway(session, program, options.name, options.base_url)
    return CaptureResults(session.db, [run_id] if run_id else [], exit_code)
