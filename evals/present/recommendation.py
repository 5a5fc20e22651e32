"""Which run to ship, in the words that the terminal, Markdown, the report and the viewer share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evals.comparison.pairs import OnDataset, Pair, Shift
from evals.comparison.ranking import Exclusion, Place, Ranking, scored_tasks
from evals.present import figures
from evals.present.blocks import Line, Section
from evals.present.runs import RunNames, name_of
from evals.util.text import clip, count, listed

_SMALLEST_CHANGE = 0.05
"""A tag or a kind of mistake that moved by less is left to the tables."""
_MOST_NAMED = 3
_NO_SHORTFALL = 0.0005
"""Less than this would be written as 0 points."""


@dataclass(frozen=True, slots=True)
class Recommendation:
    headline: Line
    reason: Line
    quality: list[Line] = field(default_factory=list)
    cost: list[Line] = field(default_factory=list)
    losses: list[Line] = field(default_factory=list)
    """One for each of the dataset's `trade_offs`."""

    @property
    def section(self) -> Section:
        return [self.headline, self.reason, *self.quality, *self.cost, *self.losses]


def recommendation_of(dataset: OnDataset, names: RunNames) -> Recommendation | None:
    """Word the choice among a dataset's runs. With a single run there is none to make."""
    if not dataset.has_choice:
        return None
    ranking = dataset.ranking
    if ranking is None or ranking.recommended is None:
        return Recommendation(Line("No run can be recommended.", "strong"), _why_none(ranking))
    chosen = ranking.recommended
    name = name_of(chosen.results, names)
    headline = f"Ship {name}." if chosen.is_within else f"Best guess: ship {name}."
    losses = []
    for pair in dataset.trade_offs:
        role = "the first run, " if pair.baseline is dataset.runs[0].results else ""
        losses.append(_losses(pair, role + name_of(pair.baseline, names)))
    return Recommendation(
        headline=Line(headline, "strong"),
        reason=_reason(chosen, ranking, names),
        quality=[_quality(chosen, ranking, names), *_caveats(chosen, ranking, names)],
        cost=list(_cost(chosen, ranking, names)),
        losses=losses,
    )


def margin_text(ranking: Ranking) -> str:
    return _plural(f"{ranking.margin * 100:g}")


def _plural(points: str) -> str:
    return "1 point" if points == "1" else f"{points} points"


def points_text(difference: float) -> str:
    return _plural(figures.points(difference, signed=False))


def _why_none(ranking: Ranking | None) -> Line:
    if ranking is None:
        return Line("None has a trial that passed or failed.")
    if not ranking.eligible:
        return Line(f"Each {_why_excluded(ranking)}.")
    if any(place.has_passes for place in ranking.places):
        return Line("The run that ranks first passed no trial.")
    return Line("None passed a trial.")


def _why_excluded(ranking: Ranking) -> str:
    exclusions = {place.exclusion for place in ranking.excluded}
    if exclusions <= {Exclusion.ERRORS, Exclusion.FEW_VERDICTS}:
        return "has too many errors or too few verdicts"
    return "did not get a full and fair try"


def _reason(chosen: Place, ranking: Ranking, names: RunNames) -> Line:
    margin = margin_text(ranking)
    others = [place for place in ranking.eligible if place is not chosen]
    if not chosen.is_within:
        return Line(f"This is a guess: {_why_a_guess(chosen, others, names)}", "warn")
    if chosen is not ranking.best:
        return Line(f"It is the cheapest run that is shown to be within {margin} of the best.")
    if not others:
        if any(place.exclusion is Exclusion.DROPPED for place in ranking.places):
            return Line("It is the one run that is left of the race.")
        return Line(f"Every other run {_why_excluded(ranking)}.")
    best = "It has the best pass rate"
    if ranking.excluded:
        best += " of the runs that can be recommended"
    if any(place.has_passes and place.costs_less_than(chosen) for place in others):
        return Line(f"{best}, and no cheaper run is shown to be within {margin} of it.")
    is_each_priced = all(place.cost_per_1000 is not None for place in ranking.places)
    if is_each_priced and not any(place.costs_less_than(chosen) for place in ranking.places):
        return Line(f"{best}, and no run costs less.")
    return Line(f"{best}.")


def _why_a_guess(best: Place, others: Sequence[Place], names: RunNames) -> str:
    apart = [place for place in others if place.gap is None]
    if apart:
        return f"it has no scored task in common with {_listed(apart, names)}."
    tasks = count(scored_tasks(best.results), "task")
    return f"it ranks first, but on {tasks} that may be luck. {_what_would_settle(best)}"


def _listed(places: Sequence[Place], names: RunNames) -> str:
    return listed([name_of(place.results, names) for place in places], _MOST_NAMED)


def _what_would_settle(place: Place) -> str:
    tasks = place.standing and place.standing.tasks_to_settle
    if not tasks:
        return "It is so near the margin that more tasks may not settle it."
    return f"About {tasks:,} more tasks would settle it, if these rates hold."


def _quality(chosen: Place, ranking: Ranking, names: RunNames) -> Line:
    rival = _rival(chosen, ranking)
    if rival is None or chosen.standing is None:
        return Line(f"It passes {_rate(chosen)}.")
    against = f"{_rate(rival)} for {_role(rival, ranking)}, {name_of(rival.results, names)}"
    sentences = [f"It passes {_rate(chosen)}, against {against}."]
    sentences += _on_shared_tasks(chosen, rival, ranking)
    if chosen.standing.shortfall < _NO_SHORTFALL:
        other = "other run that can be recommended" if ranking.excluded else "other run"
        sentences.append(f"No {other} is likely to pass more.")
    else:
        other = "another run" if chosen is ranking.best else "the best"
        shortfall = points_text(chosen.standing.shortfall)
        sentences.append(f"It may be up to {shortfall} worse than {other}.")
    return Line(" ".join(sentences))


def _on_shared_tasks(chosen: Place, rival: Place, ranking: Ranking) -> Iterator[str]:
    """Give the two pass rates that the ranking compared, if they are not the runs' own."""
    gap = rival.gap if chosen is ranking.best else chosen.gap
    if gap is None:
        return
    rates = [figures.percent(gap.before), figures.percent(gap.after)]  # the best's is the first
    if rival is ranking.best:
        rates.reverse()
    if rates != [_rate(chosen), _rate(rival)]:
        tasks = count(gap.tasks, "task")
        yield f"On the {tasks} that both scored, it is {rates[0]} against {rates[1]}."


def _caveats(chosen: Place, ranking: Ranking, names: RunNames) -> Iterator[Line]:
    """Warn of what may overturn the choice, though the margin does not allow for it."""
    scorers = chosen.results.summary.run.scorers
    unlike = [place for place in ranking.eligible if place.results.summary.run.scorers != scorers]
    if unlike:
        cause = f"It had other scorers than {_listed(unlike, names)}, which may explain the gap."
        yield Line(f"{cause} Use `evals score` to score them alike.", "warn")
    for place in ranking.excluded:
        if place.ahead:
            better = f"But {name_of(place.results, names)} passed more of the tasks that it scored."
            yield Line(f"{better} Give it a full run before you decide.", "warn")


def _role(rival: Place, ranking: Ranking) -> str:
    return "the best" if rival is ranking.best else "the next"


def _rival(chosen: Place, ranking: Ranking) -> Place | None:
    return next((place for place in ranking.eligible if place is not chosen), None)


def _rate(place: Place) -> str:
    return figures.percent(place.results.summary.totals.pass_rate)


def _cost(chosen: Place, ranking: Ranking, names: RunNames) -> Iterator[Line]:
    """Give its cost, and then what keeps a cheaper run from being recommended."""
    if chosen.cost_per_1000 is None:
        is_replayed = chosen.results.summary.totals.replayed
        cause = "it reused replies" if is_replayed else "it has no price or no token counts"
        yield Line(f"Its cost is unknown, as {cause}. So cost played no part in the choice.")
        return
    text = f"It costs {figures.money(chosen.cost_per_1000)} for 1,000 tasks"
    rival = _rival(chosen, ranking)
    if rival and rival.cost_per_1000 is not None:
        text += f", against {figures.money(rival.cost_per_1000)} for {_role(rival, ranking)}"
    yield Line(f"{text}.")

    unpriced = [p for p in ranking.eligible if p.is_within and p.cost_per_1000 is None]
    if unpriced:
        runs = _listed(unpriced, names)
        yield Line(f"Also within {margin_text(ranking)}, but of unknown cost: {runs}.")
    cheaper = [
        p for p in ranking.eligible if p.is_open and p.has_passes and p.costs_less_than(chosen)
    ]
    if cheaper and cheaper[0].standing and cheaper[0].gap:
        place, shortfall = cheaper[0], points_text(cheaper[0].standing.shortfall)
        offer = f"{name_of(place.results, names)} costs {figures.money(place.cost_per_1000)}"
        doubt = f"passes {_rate(place)}, but may be up to {shortfall} worse than the best"
        yield Line(f"{offer} and {doubt}. {_what_would_settle(place)}")


def _losses(pair: Pair, baseline: str) -> Line:
    """Say what gets worse if the pair's candidate takes the place of its baseline."""
    worse = count(len(pair.worse), "task") if pair.worse else "no task"
    better = f"{len(pair.better):,}" if pair.better else "none"
    sentences = [f"Against {baseline}, it does worse on {worse} and better on {better}."]

    # A fall counts for more where it rests on more tasks.
    falls = [shift for shift in pair.by_tag if shift.before - shift.after >= _SMALLEST_CHANGE]
    falls.sort(key=lambda shift: (shift.after - shift.before) * math.sqrt(shift.tasks))
    if falls:
        tags = [f"{_shift(shift)} ({count(shift.tasks, 'task')})" for shift in falls]
        sentences.append(f"Tags that fall: {listed(tags, _MOST_NAMED)}.")
    rises = [_shift(s) for s in pair.mistakes if s.after - s.before >= _SMALLEST_CHANGE]
    if rises:
        sentences.append(f"Mistakes that rise: {listed(rises, _MOST_NAMED)}.")
    changes = []
    for name, change in pair.metrics.items():
        if change.significant:
            before, after = figures.metric(name, change.before), figures.metric(name, change.after)
            changes.append(f"{name} {before} → {after}")
    if changes:
        sentences.append(f"Metrics that change: {listed(changes, _MOST_NAMED)}.")
    return Line(" ".join(sentences))


def _shift(shift: Shift) -> str:
    return (
        f"{clip(shift.name, 40)} {figures.percent(shift.before)} → {figures.percent(shift.after)}"
    )


def exclusion_lines(ranking: Ranking, names: RunNames) -> Iterator[Line]:
    """Say why each run that a race did not drop cannot be recommended."""
    for place in ranking.places:
        totals = place.results.summary.totals
        if place.exclusion is Exclusion.ERRORS:
            reason = f"{totals.errors:,} of its {count(totals.trials, 'trial')} ended in an error"
        elif place.exclusion is Exclusion.FEW_VERDICTS:
            tasks = count(max(ranking.tasks, len(place.results.tasks)), "task")
            reason = f"it has a verdict on {scored_tasks(place.results):,} of {tasks}"
        elif place.exclusion is Exclusion.RETRY:
            reason = "its tasks were chosen for failing in another of these runs"
        else:
            continue
        yield Line(f"{name_of(place.results, names)} cannot be recommended: {reason}.", "warn")
