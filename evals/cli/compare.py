from evals.cli.options import RunsArgument
from evals.cli.output import Output


def compare(*, runs: RunsArgument = None, output: Output) -> None:
    """Compare runs task by task. The first is the baseline."""
    from evals.api.comparing import comparison_of
    from evals.cli.batch import comparison_commands
    from evals.present.blocks import Line, next_commands
    from evals.present.comparison import comparison_sections
    from evals.present.documents import comparison_document

    comparison = comparison_of(output.database, runs or ())
    sections = comparison_sections(comparison)
    if not comparison.pairs:
        sections.append(
            [Line("Nothing to pair with. Name two runs; `evals runs` lists them.", "warn")]
        )
    commands = next_commands(comparison_commands(comparison, output))
    output.show(lambda: comparison_document(comparison), [*sections, commands])
