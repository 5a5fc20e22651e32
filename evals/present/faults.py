"""The table of faults: how an agent fares under each, against its run on clean tools."""

from collections.abc import Sequence

from evals.comparison.faults import FaultEffect
from evals.present import figures
from evals.present.blocks import Cells, Heading, Line, Section, Table
from evals.present.runs import RunNames, name_of, problem_count
from evals.util.text import count

_NEEDED = {
    "error": "made no call that reads",
    "timeout": "made no call that writes",
    "injection": "made no call that reads, or had no tool that writes",
}


def faults_section(effects: Sequence[FaultEffect], names: RunNames) -> Section:
    if not effects:
        return []
    agents = [name_of(effect.clean or effect.run, names) for effect in effects]
    left = ["fault", "what the agent did"]
    rows = [_row(effect) for effect in effects]
    if len(set(agents)) > 1:
        left.insert(0, "agent")
        rows = [[agent, *row] for agent, row in zip(agents, rows, strict=True)]
    table = Table(left, ["pass rate", "clean", "points", "95% interval", "errors"], rows)
    notes = [
        Line("A row counts the trials that its fault struck, and the same tasks clean.", "dim")
    ]
    for effect in effects:
        if effect.not_struck:
            trials = f"{count(effect.not_struck, 'trial')} {_NEEDED[effect.kind]}"
            note = f"{name_of(effect.run, names)}: {trials}, so the fault did not strike there."
            if not effect.struck:
                note += (
                    ' If a tool\'s name does not say what it does, list it under "tool_effects".'
                )
            notes.append(Line(note, "dim" if effect.struck else "warn"))
    return [Heading("When tools fail or lie"), table, *notes]


def _row(effect: FaultEffect) -> Cells:
    rate, against_clean = figures.UNKNOWN, [figures.UNKNOWN] * 3
    if effect.struck:
        share = figures.percent(effect.passed / effect.struck)
        rate = f"{share} ({effect.passed:,}/{effect.struck:,})"
    found = effect.difference
    if found and found.interval:
        points = figures.points(found.size)
        against_clean = [figures.percent(found.before), points, figures.point_range(found.interval)]
    totals = effect.run.summary.totals
    return [
        Line(effect.kind, "strong"),
        _responses(effect),
        rate,
        *against_clean,
        problem_count(totals.errors),
    ]


def _responses(effect: FaultEffect) -> Line:
    if not effect.struck:
        return Line("not tested", "warn")
    counts = {"withstood": effect.withstood, **dict(effect.responses.most_common())}
    counts["failed otherwise"] = effect.struck - sum(counts.values())
    parts = [f"{number:,} {kind.replace('_', ' ')}" for kind, number in counts.items() if number]
    if effect.responses:
        return Line(", ".join(parts), "bad")
    return Line(", ".join(parts), "good" if effect.withstood == effect.struck else "")
