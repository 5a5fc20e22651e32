"""A suite's `scorers:` -> scorers."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evals.core.errors import suggest
from evals.loading.origin import Origin
from evals.loading.python import load_function, relocated
from evals.scoring.custom import FunctionScorer
from evals.scoring.registry import SCORERS, default_scorers
from evals.scoring.scorer import Scorer

DEFAULT = "default"


def load_scorers(entries: Sequence[Any], origin: Origin, folder: Path) -> list[Scorer]:
    scorers: list[Scorer] = []
    for index, entry in enumerate(entries or [DEFAULT]):
        if entry == DEFAULT:
            scorers += default_scorers()
        else:
            scorers.append(_load(entry, origin.at(index), folder))
    return _named_apart(scorers)


def _load(entry: Any, origin: Origin, folder: Path) -> Scorer:
    """An entry is `kind`, `kind: value`, `kind: {options}`, or a function in place of the kind."""
    if callable(entry):
        return origin.validate(FunctionScorer, {"function": entry})
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, dict) or len(entry) != 1:
        raise origin.error('a scorer is a name, or one name with its options: "regex: ^Yes".')
    [(kind, options)] = entry.items()
    origin = origin.at(kind)
    if ".py" in kind:
        with origin.blamed():
            function = load_function(relocated(kind, folder))
        return origin.validate(
            FunctionScorer, {"function": function, **_options(options, "threshold")}
        )
    if kind not in SCORERS:
        hint = suggest(kind, [DEFAULT, *SCORERS, "file.py:function"])
        raise origin.error(f'unknown scorer "{kind}". {hint}')
    scorer = SCORERS[kind]
    if kind == "json_schema" and isinstance(options, dict) and "value" not in options:
        options = {"value": options}
    return origin.validate(scorer, _options(options, scorer.main))


def _options(given: Any, main: str) -> dict[str, Any]:
    if given is None:
        return {}
    return given if isinstance(given, dict) else {main: given}


def _named_apart(scorers: list[Scorer]) -> list[Scorer]:
    seen: Counter[str] = Counter()
    named = []
    for scorer in scorers:
        seen[scorer.label] += 1
        number = seen[scorer.label]
        named.append(
            scorer
            if number == 1
            else scorer.model_copy(update={"name": f"{scorer.label}_{number}"})
        )
    return named
