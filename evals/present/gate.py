"""The gate's outcome, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evals.config.changes import Differences, diff_lines
from evals.drivers.registry import driver_of
from evals.gating.gate import GatedRun, GateOutcome
from evals.gating.verdict import Decision, GateVerdict
from evals.present import figures
from evals.present.blocks import Block, Cells, Code, Heading, Line, Screen, Section, Table, Tone
from evals.present.comparison import mistakes_line
from evals.present.documents import gate_document
from evals.present.figures import SuggestCommand
from evals.traces.roles import ONLY_ROLE
from evals.util.text import clip, count, listed

TO_GO_ON = "To go on, give the same command with --resume."
_SCOPE = Line("This verdict is about these tasks only. To generalise, use `evals compare`.", "dim")

_TONES: dict[GateVerdict, Tone] = {
    GateVerdict.PASSED: "good",
    GateVerdict.INCONCLUSIVE: "warn",
    GateVerdict.REGRESSED: "bad",
    GateVerdict.INCOMPLETE: "warn",
}
_MOST_TASKS = 10
_MOST_PROMPTS = 5
_MOST_DIFF_LINES = 40


def gate_screen(outcome: GateOutcome, command: SuggestCommand) -> Screen:
    sections = []
    for run in outcome.runs:
        sections += run_sections(run, command)
    sections.append([*_warnings(outcome.warnings), _SCOPE, _verdict_heading(outcome)])
    can_go_on = outcome.resumable and outcome.decision.verdict is GateVerdict.INCOMPLETE
    return Screen(lambda: gate_document(outcome), sections, [TO_GO_ON] if can_go_on else [])


def comment_sections(outcome: GateOutcome, command: SuggestCommand) -> list[Section]:
    """Arrange the outcome for a pull request, with the verdict first."""
    sections: list[Section] = [[_verdict_heading(outcome)]]
    for run in outcome.runs:
        sections.append([Line(headline(run), _TONES[run.decision.verdict]), *_what_changed(run)])
        sections += [*_task_sections(run, command), list(_checks(run))]
    return [*sections, [*_warnings(outcome.warnings), _SCOPE]]


def run_sections(run: GatedRun, command: SuggestCommand) -> list[Section]:
    summary = [Heading(headline(run), _TONES[run.decision.verdict]), *_checks(run)]
    return [summary, *_task_sections(run, command), list(_what_changed(run))]


def headline(run: GatedRun) -> str:
    text = f"{run.name}: {run.decision.verdict}"
    if run.decision.reasons:
        text += f" ({'; '.join(run.decision.reasons)})"
    return text


def _verdict_heading(outcome: GateOutcome) -> Heading:
    return Heading(f"Gate: {outcome.decision.verdict}", _TONES[outcome.decision.verdict])


def _warnings(texts: Sequence[str]) -> Section:
    return [Line(text, "warn") for text in texts]


def _checks(run: GatedRun) -> Iterator[Block]:
    if run.decision.trials:
        yield _score_check(run.decision)
        yield _task_check(run)
        yield from _old_agent_check(run.decision)
    if run.mistakes:
        yield mistakes_line(run.mistakes)
    yield from _warnings(run.warnings)


def _score_check(decision: Decision) -> Line:
    rates = f"{figures.percent(decision.rate_before)} → {figures.percent(decision.rate_now)}"
    if decision.p_value is None:
        return Line(f"Score: {rates}. At temperature 0 repeats are alike, so there is no p-value.")
    answer = decision.score_fell.capitalize()
    basis = f"{figures.p_value(decision.p_value)}, {count(decision.depth, 'trial')} per task"
    return Line(f"Did the score fall? {answer}: {rates} ({basis}).")


def _task_check(run: GatedRun) -> Line:
    decision = run.decision
    old = ", counting those of the baseline's agent" if decision.old_results else ""
    trials = f"({count(decision.trials, 'trial')} in all{old})"
    if decision.broken:
        return Line(f"Did a task break? Yes, {len(decision.broken):,} {trials}.")
    if not decision.lower:
        return Line(f"Did a task break? No {trials}.")
    falls = [
        f"{id} from {run.baseline.tasks[id]} to {decision.results[id]}" for id in decision.lower
    ]
    return Line(
        f"Did a task break? Not proved {trials}. These tasks did worse, perhaps by chance: "
        f"{listed(falls, 3)}."
    )


def _old_agent_check(decision: Decision) -> Iterator[Line]:
    """Say what running the baseline's agent again has shown."""
    if decision.drifted:
        advice = "Record a new baseline"
        if not decision.cleared:
            advice += ", or give --confirm to let such tasks pass"
        yield Line(
            f"The baseline's own agent was run again, and now does no better on "
            f"{listed(decision.drifted)}. The provider or a service has changed, or the baseline "
            f"was lucky. {advice}.",
            "warn",
        )
    rerun = {id for id, result in decision.old_results.items() if result.scored}
    confirmed = [id for id in decision.named if id in rerun and id not in decision.drifted]
    if confirmed:
        yield Line(
            f"Confirmed: the baseline's own agent still does better on {listed(confirmed)}, "
            "so the change is the cause."
        )


def _task_sections(run: GatedRun, command: SuggestCommand) -> list[Section]:
    """Tabulate the tasks that changed, with their causes and the commands that show them."""
    decision = run.decision
    sides = {
        "baseline": run.baseline.tasks,
        "old agent": decision.old_results,
        "now": decision.results,
    }
    columns = {name: results for name, results in sides.items() if results}
    rows: list[Cells] = []
    left_out, causes, commands = [], [], []
    for state, ids in _tasks_by_state(decision):
        for id in ids[:_MOST_TASKS]:
            passes = [str(results.get(id, figures.UNKNOWN)) for results in columns.values()]
            rows.append([id, state, *passes])
            commands.append(command("trace", run.run_id, id))
            if run.causes.get(id):
                causes.append(Line(f"{id}: {clip(run.causes[id], 300)}"))
        if len(ids) > _MOST_TASKS:
            more = f"{len(ids) - _MOST_TASKS:,} more are {state.text}; --json lists them."
            left_out.append(Line(more, "dim"))
    if not rows:
        return []
    return [
        [Table(["task", "state"], list(columns), rows), *left_out],
        [Heading("Likeliest causes"), *causes] if causes else [],
        [Code(commands)],
    ]


def _tasks_by_state(decision: Decision) -> list[tuple[Line, list[str]]]:
    def without(ids: list[str], others: list[str]) -> list[str]:
        return [id for id in ids if id not in others]

    return [
        (Line("broken", "bad"), without(decision.refused, decision.drifted)),
        (Line("drifted", "warn"), without(decision.drifted, decision.allowed)),
        (Line("broken, allowed", "warn"), decision.allowed),
        (Line("worse", "bad"), decision.fallen),
        (Line("flaky", "warn"), without(decision.flaky, decision.fallen)),
        (Line("lower", "warn"), without(decision.lower, decision.fallen + decision.flaky)),
        (Line("fixed", "good"), decision.fixed),
    ]


def change_blocks(changes: Differences) -> Iterator[Block]:
    for words, ids in (
        ("Added since the baseline", changes.added),
        ("Edited since the baseline", changes.edited),
        ("Removed since the baseline", changes.removed),
    ):
        if ids:
            yield Line(f"{words}, so not compared: {listed(ids)}", "warn")
    yield from (Line(f"Scorer {change}", "warn") for change in changes.scorers)
    yield from (Line(f"Changed {change}") for change in changes.settings)
    if changes.code:
        yield Line(f"Changed the files {listed(changes.code)}")
    if changes.prompt_diff:
        yield Line("Changed the prompt:")
        yield _diff_block(changes.prompt_diff)


def _what_changed(run: GatedRun) -> Iterator[Block]:
    """List the changes. For a user's own agent, compare the prompts that it really sent."""
    is_own = driver_of(run.baseline.spec.fingerprint.agent).is_users_own
    if not (is_own and run.prompt_changes):
        yield from change_blocks(run.changes)
        return
    yield from change_blocks(replace(run.changes, prompt_diff=[]))
    for change in run.prompt_changes[:_MOST_PROMPTS]:
        if change.before is None:
            yield Line("Sent a prompt that is not in the baseline:")
        elif change.role == ONLY_ROLE:
            yield Line("Changed the prompt:")
        else:
            yield Line(f"Changed the prompt of {change.role}:")
        yield _diff_block(diff_lines(change.before or "", change.after))
    more = len(run.prompt_changes) - _MOST_PROMPTS
    if more > 0:
        yield Line(f"Changed {count(more, 'more prompt')}; --json lists them.", "dim")


def _diff_block(diff: Sequence[str]) -> Code:
    shown = list(diff[:_MOST_DIFF_LINES])
    if len(diff) > len(shown):
        shown.append(f"@@ {len(diff) - len(shown)} more lines @@")
    return Code(shown, "diff")
