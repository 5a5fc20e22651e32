"""The command that follows one run's name through time."""

from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_reader
from evals.comparison.trend import trend_of
from evals.config.options import Execution, TrendOptions
from evals.present.results import TrendResults
from evals.present.trend import write_trend


@command("trend")
def trend(name: str | None = None, *, options: TrendOptions, execution: Execution) -> TrendResults:
    """Give the pass rate and cost of the runs of one name. `output` is an HTML file of charts."""
    with open_reader(execution) as reader:
        found = trend_of(reader, name)
    if options.output:
        write_trend(found, Path(options.output))
    return TrendResults(found)
