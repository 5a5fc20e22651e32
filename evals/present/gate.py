"""The gate's outcome, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evals.config.changes import Differences, diff_lines
from evals.core.results import TaskResult
from evals.drivers.registry import driver_of
from evals.gating.gate import GatedRun, GateOutcome
from evals.gating.prompt_record import ONLY_ROLE
from evals.gating.verdict import Decision, GateVerdict
from evals.present import figures
from evals.present.blocks import Block, Code, Heading, Line, Screen, Section, Table, Tone
from evals.present.comparison import mistakes_line
from evals.present.documents import gate_document
from evals.present.figures import SuggestCommand
from evals.util.text import clip, count, listed

TO_GO_ON = "To go on, give the same command with --resume."
SCOPE = "The gate speaks of these very tasks; `evals compare` speaks of tasks like them."

_TONES: dict[GateVerdict, Tone] = {
    GateVerdict.PASSED: "good",
    GateVerdict.INCONCLUSIVE: "warn",
    GateVerdict.REGRESSED: "bad",
    GateVerdict.INCOMPLETE: "warn",
}
_MOST_TASKS = 10
_MOST_PROMPTS = 5
_MOST_DIFF_LINES = 40
_UNTRIED = TaskResult(0, 0)


def gate_screen(outcome: GateOutcome, command: SuggestCommand) -> Screen:
    can_go_on = outcome.resumable and outcome.decision.verdict is GateVerdict.INCOMPLETE
    notes = [TO_GO_ON] if can_go_on else []
    return Screen(lambda: gate_document(outcome), gate_sections(outcome, command), notes)


def gate_sections(outcome: GateOutcome, command: SuggestCommand) -> list[Section]:
    sections = [section for run in outcome.runs for section in run_sections(run, command)]
    ending: list[Block] = [Line(warning, "warn") for warning in outcome.warnings]
    verdict = Heading(f"Gate: {outcome.decision.verdict}", _TONES[outcome.decision.verdict])
    return [*sections, [*ending, Line(SCOPE, "dim"), verdict]]


def comment_sections(outcome: GateOutcome, command: SuggestCommand) -> list[Section]:
    """For a pull request, where the reader starts at the top."""
    verdict = outcome.decision.verdict
    sections: list[Section] = [[Heading(f"Gate: {verdict}", _TONES[verdict])]]
    for run in outcome.runs:
        lead = Line(headline(run), _TONES[run.decision.verdict])
        sections += [[lead, *_what_changed(run)], *_task_sections(run, command)]
        sections.append(list(_checks(run)))
    return [*sections, [*(Line(text, "warn") for text in outcome.warnings), Line(SCOPE, "dim")]]


def run_sections(run: GatedRun, command: SuggestCommand) -> list[Section]:
    summary = [Heading(headline(run), _TONES[run.decision.verdict]), *_checks(run)]
    return [summary, *_task_sections(run, command), list(_what_changed(run))]


def _checks(run: GatedRun) -> Iterator[Block]:
    if run.decision.trials:
        yield from (_score_check(run.decision), _task_check(run), *_confirmation(run))
    if run.mistakes:
        yield mistakes_line(run.mistakes)
    yield from (Line(warning, "warn") for warning in run.warnings)


def headline(run: GatedRun) -> str:
    reasons = run.decision.reasons
    return f"{run.name}: {run.decision.verdict}" + (f" ({'; '.join(reasons)})" if reasons else "")


def _score_check(decision: Decision) -> Line:
    rates = f"{figures.percent(decision.rate_before)} → {figures.percent(decision.rate_now)}"
    if decision.p_value is None:
        return Line(
            f"Score: {rates}. At temperature 0 repeats are copies, so flips count as they are."
        )
    answer = decision.score_fell.capitalize()
    basis = f"{figures.p_value(decision.p_value)}, {count(decision.depth, 'trial')} a task"
    return Line(f"Did the score fall? {answer}: {rates} ({basis}).")


def _task_check(run: GatedRun) -> Line:
    decision = run.decision
    old = ", the baseline's agent's included" if decision.old_results else ""
    trials = f"({count(decision.trials, 'trial')} in all{old})"
    if decision.broken:
        return Line(f"Did a task break? Yes, {len(decision.broken):,} {trials}.")
    if not decision.lower:
        return Line(f"Did a task break? No {trials}.")
    falls = [
        f"{id} from {run.baseline.tasks[id]} to {decision.results[id]}" for id in decision.lower
    ]
    return Line(
        f"Did a task break? Not proved {trials}. These fell, which chance may explain: "
        f"{listed(falls, 3)}."
    )


def _confirmation(run: GatedRun) -> Iterator[Line]:
    decision = run.decision
    if decision.drifted:
        mend = "" if decision.cleared else ", or give --confirm to let such tasks pass"
        yield Line(
            f"The baseline's own agent now does no better on {listed(decision.drifted)}. The "
            "provider or a service has changed, or the baseline was lucky. "
            f"Record a new one{mend}.",
            "warn",
        )
    tried = (id for id in decision.named if decision.old_results.get(id, _UNTRIED).scored)
    if confirmed := [id for id in tried if id not in decision.drifted]:
        yield Line(
            f"Confirmed: the baseline's own agent still does better on {listed(confirmed)}, "
            "so the change is the cause."
        )


def _task_sections(run: GatedRun, command: SuggestCommand) -> list[Section]:
    decision = run.decision
    named = {*decision.fallen, *decision.flaky}
    groups: list[tuple[Line, list[str]]] = [
        (Line("broken", "bad"), [id for id in decision.refused if id not in decision.drifted]),
        (Line("drifted", "warn"), [id for id in decision.drifted if id not in decision.allowed]),
        (Line("broken, allowed", "warn"), decision.allowed),
        (Line("worse", "bad"), decision.fallen),
        (Line("flaky", "warn"), [id for id in decision.flaky if id not in decision.fallen]),
        (Line("lower", "warn"), [id for id in decision.lower if id not in named]),
        (Line("fixed", "good"), decision.fixed),
    ]
    shown = [(label, id) for label, ids in groups for id in ids[:_MOST_TASKS]]
    if not shown:
        return []
    sides = {
        "baseline": run.baseline.tasks,
        "old agent": decision.old_results,
        "now": decision.results,
    }
    sides = {name: results for name, results in sides.items() if results}
    rows: list[tuple[str | Line, ...]] = [
        (id, label, *(str(results.get(id, "–")) for results in sides.values()))
        for label, id in shown
    ]
    causes = [Line(f"{id}: {clip(run.causes[id], 300)}") for _, id in shown if run.causes.get(id)]
    more = [
        Line(f"{len(ids) - _MOST_TASKS:,} more are {label.text}; --json lists them.", "dim")
        for label, ids in groups
        if len(ids) > _MOST_TASKS
    ]
    commands = Code([command("trace", run.run_id, id) for _, id in shown])
    table = Table(["task", "state"], list(sides), rows)
    return [[table, *more], [Heading("Likeliest causes"), *causes] if causes else [], [commands]]


def change_blocks(changes: Differences) -> Iterator[Block]:
    for words, ids in (
        ("Added since the baseline", changes.added),
        ("Edited since the baseline", changes.edited),
        ("In the baseline alone", changes.removed),
    ):
        if ids:
            yield Line(f"{words}, so not compared: {listed(ids)}", "warn")
    yield from (Line(f"Scorer {change}", "warn") for change in changes.scorers)
    yield from (Line(f"Changed {change}") for change in changes.settings)
    if changes.code:
        yield Line(f"Changed the files {listed(changes.code)}")
    if diff := changes.prompt_diff:
        yield Line("Changed the prompt:")
        yield _diff_block(diff)


def _what_changed(run: GatedRun) -> Iterator[Block]:
    """For a user's own agent, the prompts that it sent stand in for its `prompt`."""
    is_own = driver_of(run.baseline.spec.fingerprint.agent).is_users_own
    if not (is_own and run.prompt_changes):
        yield from change_blocks(run.changes)
        return
    yield from change_blocks(replace(run.changes, prompt_diff=[]))
    for change in run.prompt_changes[:_MOST_PROMPTS]:
        if change.before is None:
            yield Line("Sent a prompt that the baseline did not see:")
        elif change.role == ONLY_ROLE:
            yield Line("Changed the prompt:")
        else:
            yield Line(f'Changed the prompt "{change.role}":')
        yield _diff_block(diff_lines(change.before or "", change.after))
    if more := len(run.prompt_changes[_MOST_PROMPTS:]):
        yield Line(f"Changed {count(more, 'more prompt')}; --json lists them.", "dim")


def _diff_block(diff: Sequence[str]) -> Code:
    shown = list(diff[:_MOST_DIFF_LINES])
    if rest := len(diff[_MOST_DIFF_LINES:]):
        shown.append(f"@@ {rest} more lines @@")
    return Code(shown, "diff")
