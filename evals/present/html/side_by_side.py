"""Two trials side by side, for the report and the viewer."""

from markupsafe import Markup

from evals.core.results import TrialRecord
from evals.diagnosis.diff import TraceDiff, aligned
from evals.present.diff import caveats, divergence, mark, place
from evals.present.html.templating import render


def side_by_side(a: TrialRecord, b: TrialRecord) -> Markup:
    """`evals.diagnosis.diff_pair.contrasting_pair` picks the two."""
    return diff_html(aligned(a, b))


def diff_html(diff: TraceDiff) -> Markup:
    words = {"headline": divergence(diff).text, "caveats": list(caveats(diff))}
    return Markup(render("diff.html", diff=diff, mark=mark, place=place, **words))
