"""The table of what each role of a user's own agent spent."""

from collections.abc import Sequence

from evals.core.results import RoleTotals, RunSummary
from evals.present import figures
from evals.present.blocks import Cells, Line, Section, Table
from evals.util.text import count

_MOST_ROLES = 12


def roles_section(summaries: Sequence[RunSummary]) -> Section:
    """Tabulate the roles of each run that has several, the costliest first."""
    clean = [summary for summary in summaries if not summary.run.fault]
    rows: list[Cells] = []
    left_out = 0
    for summary in clean or summaries:  # a run with a fault would repeat its clean run's rows
        if len(summary.roles) < 2:
            continue
        roles = sorted(summary.roles, key=lambda role: (-(role.cost_usd or 0), -role.calls))
        left_out += len(roles[_MOST_ROLES:])
        for role in roles[:_MOST_ROLES]:
            run = Line(summary.run.name if role is roles[0] else "", "strong")
            rows.append((run, role.name, role.models, *_spend_cells(role)))
    if not rows:
        return []
    table = Table(["run", "role", "model"], ["calls", "tokens in", "tokens out", "cost"], rows)
    if left_out:
        return [table, Line(f"Left out: {count(left_out, 'smaller role')}. --json has all.", "dim")]
    return [table]


def _spend_cells(role: RoleTotals) -> Cells:
    return [
        f"{role.calls:,}",
        figures.tokens(role.input_tokens),
        figures.tokens(role.output_tokens),
        figures.money(role.cost_usd),
    ]
