"""The viewer's comparison of runs."""

from typing import Any

from yarl import URL

from evals.comparison.pairs import comparison_of
from evals.config.command_options import DEFAULT_MARGIN, CompareOptions
from evals.core.task_results import TaskKey
from evals.present.html.links import ViewerLinks
from evals.present.html.overview import Overview, Part
from evals.present.html.templating import render
from evals.present.viewer.query import ROWS, Query
from evals.store.reader import Reader
from evals.store.results import trials_containing
from evals.util.errors import InputError
from evals.util.text import count

_MOST_COUNTED = 1000
_FILTERS = ("show", "of", "q", "page")

Parameters = list[tuple[str, str]]


def compare_page(reader: Reader, query: Query) -> str:
    ids = list(dict.fromkeys(r.id for r in reader.find_runs(query.url.query.getall("run", []))))
    comparison = comparison_of(reader, ids, _margin(query))

    def links(part: int) -> ViewerLinks:
        kept = [("run", id) for id in ids]
        if query.text("margin"):
            kept.append(("margin", query.text("margin")))
        for other in range(1, len(comparison.datasets) + 1):
            if other != part:
                kept += [(f"{other}.{name}", value) for name, value in _filters_of(other, query)]
        return ViewerLinks(kept, part)

    page = Overview(reader, comparison, links)
    grids = {}
    for part in page.parts:
        own = [("part", str(part.number)), *_filters_of(part.number, query)]
        url = query.url.with_query([*links(part.number).kept, *own])
        grids[part.number] = _grid(reader, part, Query(url))
    return render("viewer/compare.html", page=page, grids=grids)


def _margin(query: Query) -> float:
    try:
        margin = float(query.text("margin") or DEFAULT_MARGIN)
    except ValueError:
        raise InputError('"margin" must be a number of points.') from None
    return CompareOptions(margin=margin).margin


def _filters_of(part: int, query: Query) -> Parameters:
    """Read a dataset's filters. All but the one that "part" names have them as in "2.show"."""
    prefix = "" if part == (query.number("part") or 1) else f"{part}."
    return [(name, query.text(prefix + name)) for name in _FILTERS if query.text(prefix + name)]


def _grid(reader: Reader, part: Part, query: Query) -> dict[str, Any]:
    """Return the values for one page of the tasks that the query asks for."""
    asked = {name: query.text(name) for name in ("show", "of", "q")}
    phrase = asked["q"].strip()
    first_hits = {}  # by run and task, the first trial that contains the phrase
    is_cut_short = False
    for run in part.runs:
        if phrase and asked["of"] in ("", run.id):
            trials = trials_containing(reader, run, phrase, _MOST_COUNTED + 1)
            first_hits[run.id] = {trial[0]: trial for trial in reversed(trials)}
            is_cut_short |= len(trials) > _MOST_COUNTED
    keys = part.grid.matching(asked["show"], asked["of"], first_hits or None)

    def hit(key: TaskKey) -> dict[str, Any] | None:
        for run_id in part.grid.runs_with(key):
            if key[0] in first_hits.get(run_id, ()):
                _, repeat, stored = first_hits[run_id][key[0]]
                excerpt = reader.excerpt(stored, phrase)
                return {"run": run_id, "repeat": repeat, "excerpt": excerpt, "q": phrase}
        return None

    paged = query.paged(keys[query.skip : query.skip + ROWS + 1])
    paged["rows"] = [(part.grid.row(key), hit(key)) for key in paged["rows"]]
    status = f"{len(keys):,} of {count(len(part.grid.tasks), 'task')}"
    if is_cut_short:
        status = f"At least {status}. A run's own page lists every match."
    return {**paged, "asked": asked, "status": status}


def warm_up(reader: Reader) -> None:
    """Build a comparison once, so that the first visitor does not wait for plotly to load."""
    runs = reader.runs(2)
    if runs:
        compare_page(reader, Query(URL().with_query(run=[run.id for run in runs])))
