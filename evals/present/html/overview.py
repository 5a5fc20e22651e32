"""The values behind a comparison's page, which has a part for each dataset."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from string import ascii_uppercase

from evals.comparison.pairs import Comparison, OnDataset, Pair
from evals.comparison.ranking import Place
from evals.core.results import BUILT_IN_METRICS
from evals.present import comparison as words
from evals.present import ranking
from evals.present.blocks import Line, Section
from evals.present.html.charts import COLOURS, Chart, Key, comparison_charts
from evals.present.html.grid import Grid
from evals.present.html.links import Links
from evals.present.html.what_differs import differing_prompts, differing_settings
from evals.present.recommendation import exclusion_lines, recommendation_of
from evals.present.runs import RunNames, why_cut_short
from evals.store.reader import Reader
from evals.store.results import diagnosis_of, input_tokens_by_step


class Part:
    """The runs on one dataset."""

    def __init__(
        self, reader: Reader, dataset: OnDataset, names: RunNames, number: int, links: Links
    ) -> None:
        self._reader, self._pairs = reader, dataset.pairs
        self.dataset, self.number, self.links = dataset.name, number, links
        self.ranking, self.trade_offs = dataset.ranking, dataset.trade_offs
        self.runs = [figures.results.summary.run for figures in dataset.runs]
        self.names = {**names, **short_names({run.id: names[run.id] for run in self.runs})}
        self.keys = {
            run.id: Key(_letter(n), self.names[run.id], COLOURS[n % len(COLOURS)])
            for n, run in enumerate(self.runs)
        }
        self.settings, self.prompts = differing_settings(self.runs), differing_prompts(self.runs)
        self.grid = Grid(reader, dataset, self.names)
        self.recommendation = recommendation_of(dataset, names)
        self.further_sections = ranking.further_sections(dataset, self.names)
        self.tables = words.run_tables(dataset.runs, self.names)
        self.places = self.ranking.places if self.ranking else []
        self.chosen: str | None = None
        """The id of the recommended run, if there was a choice."""
        if self.recommendation and self.ranking and self.ranking.recommended:
            self.chosen = self.ranking.recommended.results.summary.run.id
        ranked = [place.results for place in self.places]
        self.unranked = [run.results for run in dataset.runs if run.results not in ranked]
        means = [figure.results.summary.metrics for figure in dataset.runs]
        self.has_own_metrics = any(mean.keys() - BUILT_IN_METRICS for mean in means)
        self.diagnoses = [
            diagnosis_of(reader, place.results.summary.run)
            for place in self.places
            if place.results.summary.totals.failed
        ]

    def rows(self) -> Iterator[tuple[Place, Line, str]]:
        """List each place of the ranking, with its standing and how far behind it may be."""
        if self.ranking:
            for place in self.places:
                yield place, ranking.standing_of(place, self.ranking), ranking.worst_case(place)

    def notices(self) -> Section:
        lines = list(exclusion_lines(self.ranking, self.names)) if self.ranking else []
        for run in self.runs:
            lines += why_cut_short(run, self._reader.path)
        return lines

    @cached_property
    def charts(self) -> list[Chart]:
        growth = {run.id: input_tokens_by_step(self._reader, run) for run in self.runs}
        return comparison_charts(self.places, self.keys, growth, self.chosen)

    def changes(self) -> Iterator[tuple[Pair, Line, Section, list[Section]]]:
        """List each pair with its verdict, warnings and tables, the largest fall first."""
        for pair in sorted(self._pairs, key=lambda p: p.rate.size if p.rate else 0):
            tables = [words.metric_table(pair, self.names), words.tag_table(pair, self.names)]
            verdict, warnings = words.verdict_line(pair, self.names), words.pair_warnings(pair)
            yield pair, verdict, list(warnings), [table for table in tables if table]

    def causes(self) -> list[str]:
        """Name the causes of failure, the commonest first."""
        counts: Counter[str] = Counter()
        for diagnosis in self.diagnoses:
            counts.update({kind.name: kind.causes for kind in diagnosis.kinds})
        return [name for name, number in counts.most_common() if number]


class Overview:
    """A comparison's page. `links` makes the links of the part with a given number."""

    def __init__(self, reader: Reader, comparison: Comparison, links: Callable[[int], Links]):
        self.names = ranking.run_names(comparison)
        self.methods = ranking.methods_section(comparison)
        self.warnings = ranking.not_compared(comparison, self.names)
        self.parts = [
            Part(reader, part, self.names, number, links(number))
            for number, part in enumerate(comparison.datasets, 1)
        ]
        self.tasks = sum(len(part.grid.tasks) for part in self.parts)

    @property
    def has_charts(self) -> bool:
        return any(part.charts for part in self.parts)


def _letter(index: int) -> str:
    """Count A to Z, then A2 to Z2, and so on."""
    cycle, position = divmod(index, len(ascii_uppercase))
    return f"{ascii_uppercase[position]}{cycle + 1 if cycle else ''}"


def short_names(names: RunNames) -> RunNames:
    """Drop the parts that all names share, at the start and at the end."""
    paths = [name.split("/") for name in names.values()]
    for end in (0, -1):
        while len(paths) > 1 and all(path[1:] and path[end] == paths[0][end] for path in paths):
            for path in paths:
                del path[end]
    return {id: "/".join(path) for id, path in zip(names, paths, strict=True)}
