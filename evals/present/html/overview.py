"""The values behind a comparison's page, which has a part for each dataset."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

from evals.comparison.pairs import Comparison, Pair, by_dataset
from evals.comparison.ranking import Place
from evals.core.results import BUILT_IN_METRICS, Run
from evals.present import comparison as words
from evals.present import ranking
from evals.present.blocks import Block, Line, Section
from evals.present.html.charts import COLOURS, Chart, Key, charts
from evals.present.html.grid import Grid
from evals.present.html.links import Links
from evals.present.html.setups import differing_prompts, differing_settings
from evals.present.runs import why_cut_short
from evals.store.reader import Reader
from evals.store.results import diagnosis_of, input_tokens_by_step


class Part:
    """The runs on one dataset."""

    def __init__(
        self,
        reader: Reader,
        comparison: Comparison,
        names: ranking.RunNames,
        number: int,
        links: Links,
    ) -> None:
        self._reader, self._comparison = reader, comparison
        self.number, self.links = number, links
        self.grid = Grid(reader, comparison)
        self.runs: list[Run] = self.grid.runs
        self.dataset = ", ".join(dict.fromkeys(run.dataset for run in self.runs))
        self.names = {**names, **short_names({run.id: names[run.id] for run in self.runs})}
        self.keys = {
            run.id: Key(_letter(n), self.names[run.id], COLOURS[n % len(COLOURS)])
            for n, run in enumerate(self.runs)
        }
        self.settings, self.prompts = differing_settings(self.runs), differing_prompts(self.runs)
        self.tables = words.run_tables(comparison, self.names)
        self.places: list[Place] = []
        self.lead: list[Line] = []
        self.effects: list[Block] = []
        for one in comparison.rankings:
            self.places += one.places
            self.effects += ranking.effects_section(one)
            if len(one.places) > 1:
                self.lead += ranking.ranking_summary(one, self.names)
        self.unranked = [f.results for f in comparison.runs if not f.results.summary.totals.scored]
        self.diagnoses = [
            diagnosis_of(reader, place.results.summary.run)
            for place in self.places
            if place.results.summary.totals.failed
        ]

    def standing(self, place: Place) -> Line:
        if place is self.places[0]:
            return Line("★ best", "good")
        if place.gap is None:
            return Line("no task in common", "dim")
        if not place.gap.significant:
            return Line("≈ may be as good")
        return Line("▼ behind", "bad") if place.behind else Line("▲ ahead", "good")

    def cut_short(self) -> Section:
        return [line for run in self.runs for line in why_cut_short(run, self._reader.path)]

    @cached_property
    def charts(self) -> list[Chart]:
        growth = {run.id: input_tokens_by_step(self._reader, run) for run in self.runs}
        return charts(self.places, self.keys, growth)

    @property
    def has_own_metrics(self) -> bool:
        means = (figure.results.summary.metrics for figure in self._comparison.runs)
        return any(mean.keys() - BUILT_IN_METRICS for mean in means)

    def changes(self) -> Iterator[tuple[Pair, Line, Section, list[Section]]]:
        """List each pair with its verdict, warnings and tables, the largest fall first."""
        for pair in sorted(self._comparison.pairs, key=lambda p: p.rate.size if p.rate else 0):
            tables = [words.metric_table(pair, self.names), words.tag_table(pair, self.names)]
            verdict, warnings = words.verdict_line(pair, self.names), words.pair_warnings(pair)
            yield pair, verdict, list(warnings), [table for table in tables if table]

    def causes(self) -> list[str]:
        """Name the causes of failure, the commonest first."""
        counts: Counter[str] = Counter()
        for diagnosis in self.diagnoses:
            counts.update({kind.name: kind.causes for kind in diagnosis.kinds})
        return [name for name, number in counts.most_common() if number]


@dataclass(frozen=True, slots=True)
class Overview:
    names: ranking.RunNames
    parts: list[Part]
    warnings: Section
    scope: str = words.SCOPE.replace("`", "")

    @property
    def has_charts(self) -> bool:
        return any(part.charts for part in self.parts)

    @property
    def tasks(self) -> int:
        return sum(len(part.grid.tasks) for part in self.parts)


def overview(reader: Reader, comparison: Comparison, links: Callable[[int], Links]) -> Overview:
    """Gather a comparison's page. `links` makes the links of the part with a given number."""
    names = ranking.run_names(comparison)
    parts = [
        Part(reader, part, names, number, links(number))
        for number, part in enumerate(by_dataset(comparison), 1)
    ]
    return Overview(names, parts, ranking.not_compared(comparison, names))


def _letter(index: int) -> str:
    """Count A to Z, then A2 to Z2, and so on."""
    cycle, position = divmod(index, len(ascii_uppercase))
    return f"{ascii_uppercase[position]}{cycle + 1 if cycle else ''}"


def short_names(names: ranking.RunNames) -> ranking.RunNames:
    """Drop the parts that all names share, at the start and at the end."""
    paths = [name.split("/") for name in names.values()]
    for end in (0, -1):
        while len(paths) > 1 and all(path[1:] and path[end] == paths[0][end] for path in paths):
            for path in paths:
                del path[end]
    return {id: "/".join(path) for id, path in zip(names, paths, strict=True)}
