"""Tables of runs: planned, just finished, and stored."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import Group, RenderableType
from rich.text import Text

from evals.core.results import RunStatus, RunSummary, Totals
from evals.core.text import count
from evals.loading.plan import Plan
from evals.present import figures
from evals.present.terminal.parts import paragraphs, table, text


def plan_line(plan: Plan) -> Text:
    models = ", ".join(dict.fromkeys(run.agent.model.name for run in plan.runs))
    return text(f"{count(len(plan.runs), 'run')}, {count(plan.trials, 'trial')} on {models}", "dim")


def plan_view(plan: Plan) -> RenderableType:
    rows = table(["run", "model", "protocol", "dataset", "tools"], ["tasks", "trials"])
    for run in plan.runs:
        agent = run.agent
        tools = ", ".join(schema.name for schema in agent.toolbox.schemas)
        cells = (agent.model.name, agent.settings.tool_protocol, run.dataset.name, tools)
        counts = (f"{len(run.dataset):,}", f"{len(run.dataset) * plan.repeats:,}")
        rows.add_row(text(run.name, "bold"), *map(text, cells), *counts)
    scorers = ", ".join(dict.fromkeys(scorer.label for run in plan.runs for scorer in run.scorers))
    most = sum(len(run.dataset) * run.agent.settings.max_steps for run in plan.runs) * plan.repeats
    return paragraphs(
        rows,
        text(
            f"Scorers: {scorers}.\n{count(plan.trials, 'trial')}, {plan.concurrency} at once, "
            f"at most {count(most, 'step')}. Everything is valid; no model was called."
        ),
    )


def results_view(summaries: Sequence[RunSummary]) -> RenderableType:
    columns = ["pass rate", "steps", "tokens", "cost", "time", "errors", "limits"]
    rows = table(["run"], columns)
    for summary in summaries:
        totals = summary.totals
        mean_steps = figures.per(totals.steps, totals.trials)
        rows.add_row(
            text(summary.run.name, "bold"),
            figures.pass_rate(totals),
            figures.UNKNOWN if mean_steps is None else f"{mean_steps:.1f}",
            figures.tokens(totals.tokens),
            figures.money(totals.cost_usd),
            figures.duration(figures.per(totals.duration_ms, totals.trials)),
            _flagged(totals.errors),
            _flagged(totals.limit_hits),
        )
    legend = "Steps and time are means a trial; tokens and cost are totals."
    return Group(rows, text(legend, "dim"), *run_notes(summaries))


def run_notes(summaries: Sequence[RunSummary]) -> Iterator[Text]:
    """What a table's figures leave out."""
    unpriced = [s.run.model for s in summaries if s.totals.steps and s.totals.cost_usd is None]
    if unpriced:
        models = ", ".join(dict.fromkeys(unpriced))
        yield text(f"Cost is unknown: no price or no token counts for {models}.", "dim")
    for summary in summaries:
        if left_out := _left_out(summary.totals):
            yield text(f"{summary.run.name}: the pass rate leaves out {left_out}.", "yellow")
        if (cost := summary.totals.scoring_cost_usd) is not None:
            yield text(f"{summary.run.name}: scoring cost another {figures.money(cost)}.", "dim")


def runs_view(summaries: Sequence[RunSummary]) -> RenderableType:
    rows = table(["id", "run", "model", "started"], ["pass rate", "errors", "unscored", "cost"])
    rows.columns[0].no_wrap = rows.columns[3].no_wrap = True
    for summary in summaries:
        run, totals = summary.run, summary.totals
        name = text(run.name, "bold")
        if run.status is not RunStatus.COMPLETE:
            name.append(f" ({run.status})", "not bold yellow")
        rows.add_row(
            text(run.id, "cyan"),
            name,
            text(run.model.rpartition("/")[2]),
            f"{datetime.fromisoformat(run.started_at).astimezone():%b %d %H:%M}",
            figures.pass_rate(totals),
            _flagged(totals.errors),
            _flagged(totals.unscored),
            figures.money(totals.cost_usd),
        )
    return rows


def _left_out(totals: Totals) -> str:
    parts = [
        (totals.errors, count(totals.errors, "error")),
        (totals.unscored, count(totals.unscored, "unscored trial")),
        (totals.unfinished, count(totals.unfinished, "unfinished trial")),
    ]
    return " and ".join(words for number, words in parts if number)


def _flagged(number: int) -> Text:
    return text(f"{number:,}", "yellow" if number else "dim")
