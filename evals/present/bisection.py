"""What `evals bisect` found, or would do."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evals.core.events import total
from evals.core.results import Trial
from evals.diagnosis.bisection import Bisection
from evals.diagnosis.changepoint import MAX_FORKS
from evals.present import figures
from evals.present.blocks import Block, Cells, Heading, Line, Screen, Section, Table, next_commands
from evals.present.documents import attributes, bisect_document, why_no_step
from evals.present.figures import SuggestCommand
from evals.present.results import BisectResults
from evals.tools.effects import HOW_TO_ALLOW
from evals.util.errors import EvalsError
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count, listed

TO_GO_ON = "To go on, give the same command again."

_USUAL_FORKS = 20
_BAR_WIDTH = 10
_MOST_ACTIONS = 3
_NO_TOOL = "(a reply)"


def writes_refusal(tools: Sequence[str]) -> str:
    return (
        f"the forks could make real writes with {listed(tools)}, up to {MAX_FORKS} times over "
        f"for each trial. {HOW_TO_ALLOW}"
    )


def bisect_plan(trials: Sequence[Trial], writes: Sequence[str], allow_writes: bool) -> JsonObject:
    """Describe a dry run. A fork repeats about half of its trial, and so costs half as much."""
    cost = total(trial.cost_usd for trial in trials)
    return {
        "trials": [attributes(trial, "task_id", "repeat", "steps") for trial in trials],
        "most_forks": MAX_FORKS * len(trials),
        "estimated_cost_usd": cost and cost * _USUAL_FORKS / 2,
        "real_writes": list(writes),
        "needs_allow_writes": bool(writes) and not allow_writes,
    }


def plan_screen(plan: JsonObject) -> Screen:
    size = f"{count(len(plan['trials']), 'failed trial')}, at most {plan['most_forks']:,} forks"
    cost = plan["estimated_cost_usd"]
    spend = "The cost is unknown" if cost is None else f"The likely cost is {figures.money(cost)}"
    lines = [Line(f"{size}. {spend}. No model was called.")]
    if plan["needs_allow_writes"]:
        lines.append(
            Line(f"It would not start, because {writes_refusal(plan['real_writes'])}", "warn")
        )
    elif plan["real_writes"]:
        lines.append(Line(f"The forks may make real writes with {listed(plan['real_writes'])}."))
    return Screen(lambda: plan, [lines])


def bisect_screen(results: BisectResults, command: SuggestCommand) -> Screen:
    found, commands = results.bisections, []
    if len(found) == 1:
        sections: list[Section] = [list(_search(found[0])), _actions(found[0])]
    else:
        sections = _cause_tables(found)
    if len(found) > 1:
        commands.append(command("diagnose", results.run_id))
    if found:
        repeat = ("--repeat", str(found[0].repeat))
        commands.append(command("trace", results.run_id, found[0].task_id, options=repeat))

    spent = f"{count(sum(one.trials for one in found), 'fork')} in all"
    cost = total(one.cost_usd for one in found)
    if cost:
        spent += f", for {figures.money(cost)}"
    sections += [[Line(f"{spent}.", "dim")], next_commands(commands)]
    document = bisect_document(found)
    if any(one.problem for one in found):
        return Screen(lambda: document, sections, [TO_GO_ON], EvalsError.exit_code)
    return Screen(lambda: document, sections)


def _cause_tables(found: Sequence[Bisection]) -> list[Section]:
    rows: list[Cells] = []
    for one in found:
        cause = clip(one.failing.text, 70) if one.failing else Line(why_no_step(one), "dim")
        values = (one.repeat, one.step, one.redone, one.kept)
        rows.append([one.task_id, cause, *(str(value or figures.UNKNOWN) for value in values)])
    tools = Counter(one.failing.tool or _NO_TOOL for one in found if one.failing)
    by_tool = [(name, f"{number:,}") for name, number in tools.most_common()]
    legend = "Redone: how many forks passed when that step was run again. Kept: when it was not."
    return [
        [Table(["task", "cause"], ["repeat", "step", "redone", "kept"], rows), Line(legend, "dim")],
        [Table(["tool"], ["cause of"], by_tool)] if by_tool else [],
    ]


def _search(found: Bisection) -> Iterator[Block]:
    """Name the step that was found, and show how the forks from each step did."""
    name = f"Task {found.task_id}, repeat {found.repeat}"
    if found.step:
        yield Heading(f"{name}: the trial went wrong at step {found.step}", "bad")
        yield Line(
            f"{found.redone} forks passed when that step was run again, "
            f"and {found.kept} when it was kept."
        )
    else:
        reason = why_no_step(found)
        yield Heading(f"{name}: no step was found", "warn")
        yield Line(f"{reason[0].upper()}{reason[1:]}.")
    rows: list[Cells] = []
    for step, result in sorted(found.search.results.items()):
        bar = ("█" * round(result.rate * _BAR_WIDTH)).ljust(_BAR_WIDTH, "·")
        pointer = Line("← cause" if step == found.step else "", "bad")
        rows.append([str(step), bar, pointer, str(result)])
    if rows:
        yield Table(["redone from step", "chance of passing", ""], ["passed"], rows)


def _actions(found: Bisection) -> Section:
    """Show what the failed trial did at the step, and what passing forks did instead."""
    if not found.failing:
        return []
    rows: list[Cells] = [(Line("failed", "bad"), clip(found.failing.text, 300))]
    for action, number in found.instead[:_MOST_ACTIONS]:
        rows.append((Line(f"passed ×{number}", "good"), clip(action.text, 300)))
    return [Table(["", f"at step {found.step}"], [], rows)]
