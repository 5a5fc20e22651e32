"""What `evals bisect` found, or would do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evals.core.events import total
from evals.core.results import TaskResult, Trial
from evals.diagnosis.bisection import Bisection
from evals.diagnosis.changepoint import MAX_FORKS
from evals.present import figures
from evals.present.blocks import Block, Heading, Line, Screen, Section, Table, next_commands
from evals.present.documents import bisect_document, why_no_step
from evals.present.figures import SuggestCommand
from evals.present.results import BisectResults
from evals.tools.effects import HOW_TO_ALLOW
from evals.util.errors import EvalsError
from evals.util.jsontext import JsonObject
from evals.util.text import clip, count, listed

TO_GO_ON = "To go on, give the same command again."

_USUAL_FORKS = 20
_BAR = 10
_MOST_ACTIONS = 3
_NO_TOOL = "(a reply)"


def writes_refusal(tools: Sequence[str]) -> str:
    return (
        f"the forks could make real writes with {listed(tools)}, up to {MAX_FORKS} times over "
        f"for each trial. {HOW_TO_ALLOW}"
    )


def bisect_plan(trials: Sequence[Trial], writes: Sequence[str], allow_writes: bool) -> JsonObject:
    """A fork repeats about half of its trial."""
    cost = total(trial.cost_usd for trial in trials)
    return {
        "trials": [{"task_id": t.task_id, "repeat": t.repeat, "steps": t.steps} for t in trials],
        "most_forks": MAX_FORKS * len(trials),
        "estimated_cost_usd": cost and cost * _USUAL_FORKS / 2,
        "real_writes": list(writes),
        "needs_allow_writes": bool(writes) and not allow_writes,
    }


def plan_sections(plan: JsonObject) -> list[Section]:
    size = f"{count(len(plan['trials']), 'failed trial')}, at most {plan['most_forks']:,} forks"
    cost = plan["estimated_cost_usd"]
    spend = "The cost is unknown" if cost is None else f"The likely cost is {figures.money(cost)}"
    lines = [Line(f"{size}. {spend}. No model was called.")]
    if plan["needs_allow_writes"]:
        lines.append(Line(f"It would not start, as {writes_refusal(plan['real_writes'])}", "warn"))
    elif plan["real_writes"]:
        lines.append(Line(f"The forks may make real writes with {listed(plan['real_writes'])}."))
    return [lines]


def bisect_sections(found: Sequence[Bisection]) -> list[Section]:
    cost = total(one.cost_usd for one in found)
    spent = f"{count(sum(one.trials for one in found), 'fork')} in all"
    ending = [Line(f"{spent}, for {figures.money(cost)}." if cost else f"{spent}.", "dim")]
    if len(found) == 1:
        return [list(_one(found[0])), list(_actions(found[0])), ending]
    rows: list[Sequence[str | Line]] = [
        (
            one.task_id,
            clip(one.failing.text, 70) if one.failing else Line(why_no_step(one), "dim"),
            *(str(value or "–") for value in (one.repeat, one.step, one.redone, one.kept)),
        )
        for one in found
    ]
    tools = Counter((one.failing.tool or _NO_TOOL) for one in found if one.failing)
    by_tool = [(name, f"{number:,}") for name, number in tools.most_common()]
    return [
        [Table(["task", "cause"], ["repeat", "step", "redone", "kept"], rows)],
        [Table(["tool"], ["cause of"], by_tool)] if by_tool else [],
        [Line("Redone and kept are the passes of forks that redo the step, and keep it.", "dim")],
        ending,
    ]


def _one(found: Bisection) -> Iterator[Block]:
    name = f"{found.task_id}, repeat {found.repeat}"
    if found.step:
        yield Heading(f"{name}: the trial was lost at step {found.step}", "bad")
        yield Line(f"Forks that redo it pass {found.redone}, and those that keep it {found.kept}.")
    else:
        yield Heading(f"{name}: no step was found", "warn")
        yield Line(f"{why_no_step(found)[:1].upper()}{why_no_step(found)[1:]}.")
    rows: list[Sequence[str | Line]] = [
        (str(step), _bar(result), Line("← cause" if step == found.step else "", "bad"), str(result))
        for step, result in sorted(found.search.results.items())
    ]
    if rows:
        yield Table(["redone from step", "chance of passing", ""], ["passed"], rows)


def _actions(found: Bisection) -> Iterator[Block]:
    if found.failing:
        rows: list[Sequence[str | Line]] = [(Line("failed", "bad"), clip(found.failing.text, 300))]
        for action, number in found.instead[:_MOST_ACTIONS]:
            rows.append((Line(f"passed ×{number}", "good"), clip(action.text, 300)))
        yield Table(["", f"at step {found.step}"], [], rows)


def _bar(result: TaskResult) -> str:
    return ("█" * round(result.rate * _BAR)).ljust(_BAR, "·")


def plan_screen(plan: JsonObject) -> Screen:
    return Screen(lambda: plan, plan_sections(plan))


def bisect_screen(results: BisectResults, command: SuggestCommand) -> Screen:
    found, run_id = results.bisections, results.run_id
    commands = [command("diagnose", run_id)] if len(found) > 1 else []
    for one in found[:1]:
        commands.append(
            command("trace", run_id, one.task_id, options=("--repeat", str(one.repeat)))
        )
    screen = Screen(
        lambda: bisect_document(found), [*bisect_sections(found), next_commands(commands)]
    )
    if any(one.problem for one in found):
        return replace(screen, notes=[TO_GO_ON], exit_code=EvalsError.exit_code)
    return screen
