"""The scorers that a suite can name, and how its entries become scorers."""

import inspect
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from evals.config.suite import ScorerConfig
from evals.core.events import JUDGE
from evals.core.task import EXPECTATIONS, Task
from evals.drivers.agent import load_model
from evals.models.model import ModelPool
from evals.scoring import actions, answers, bfcl, calls, context, hidden_tests, json_answers, judge
from evals.scoring.custom import FunctionScorer
from evals.scoring.expected import scorer as expected
from evals.scoring.judge import Judge
from evals.scoring.scorer import Scorer
from evals.util import jsontext
from evals.util.errors import suggest
from evals.util.jsontext import JsonObject
from evals.util.modules import load_function, relocated
from evals.util.origin import Origin

_MODULES = (expected, answers, calls, actions, json_answers, context, judge, hidden_tests, bfcl)


def _find_scorers() -> dict[str, type[Scorer]]:
    """Find the classes in those modules that declare a `kind`."""
    found = {}
    for module in _MODULES:
        for member in vars(module).values():
            if inspect.isclass(member) and issubclass(member, Scorer) and "kind" in vars(member):
                found[member.kind] = member
    return found


SCORERS = _find_scorers()
DEFAULT = "default"


def default_scorers() -> list[Scorer]:
    """Return a scorer for each expectation that a task can have. Its kind is the task's key."""
    return [SCORERS[key]() for key in EXPECTATIONS]


class Scorers:
    """A run's scorers, and those that its tasks bring themselves."""

    def __init__(self, config: ScorerConfig, models: ModelPool) -> None:
        self._config, self._models = config, models
        self._own: dict[str, list[Scorer]] = {}
        self.common = self._load_all(config)
        self.models = {model for scorer in self.common for model in scorer.models}

    def prepare(self, tasks: Iterable[Task], folder: Path) -> None:
        """Load the tasks' own scorers now, so that a bad one is found before any call."""
        for task in tasks:
            if not task.scorers:
                continue
            key = jsontext.digest(task.scorers)
            if key not in self._own:
                origin = Origin(f'the task "{task.id}"')
                config = ScorerConfig(task.scorers, origin, folder, self._config.models)
                own = self._load_all(config)
                self._own[key] = _with_unique_names([*self.common, *own])
                self.models.update(model for scorer in own for model in scorer.models)

    def of(self, task: Task) -> Sequence[Scorer]:
        return self._own[jsontext.digest(task.scorers)] if task.scorers else self.common

    def as_json(self) -> list[JsonObject]:
        return [scorer.as_json() for scorer in self.common]

    def _load_all(self, config: ScorerConfig) -> list[Scorer]:
        scorers: list[Scorer] = []
        for index, entry in enumerate(config.entries or [DEFAULT]):
            if entry == DEFAULT:
                scorers += default_scorers()
            else:
                scorers.append(_load_scorer(entry, config.origin.at(index), config, self._models))
        for scorer in scorers:
            if isinstance(scorer, expected.Expected) and JUDGE in config.models:
                scorer.connect(load_model(config.models[JUDGE], config.origin, self._models))
        return _with_unique_names(scorers)


def _load_scorer(entry: Any, origin: Origin, config: ScorerConfig, models: ModelPool) -> Scorer:
    """Load `kind`, `kind: value` or `kind: {options}`. A function can stand for the kind."""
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
            function = load_function(relocated(kind, config.folder))
        options = {"function": function, **_options(options, "threshold")}
        return origin.validate(FunctionScorer, options)
    if kind not in SCORERS:
        hint = suggest(kind, [DEFAULT, *SCORERS, "file.py:function"])
        raise origin.error(f'unknown scorer "{kind}". {hint}')
    scorer = SCORERS[kind]
    if kind == "json_schema" and isinstance(options, dict) and "value" not in options:
        options = {"value": options}
    options = _options(options, scorer.main)
    if scorer is Judge:
        return _load_judge(options, origin, config, models)
    return origin.validate(scorer, options)


def _load_judge(
    options: dict[str, Any], origin: Origin, config: ScorerConfig, models: ModelPool
) -> Judge:
    given = options.get("model", JUDGE if JUDGE in config.models else None)
    if given is None:
        raise origin.error('a judge needs a "model", or an entry "judge" in the suite\'s models.')
    scorer = origin.validate(Judge, {**options, "model": config.model(given, origin.at("model"))})
    scorer.connect(load_model(scorer.model, origin, models))
    return scorer


def _options(given: Any, main: str) -> dict[str, Any]:
    if given is None:
        return {}
    return given if isinstance(given, dict) else {main: given}


def _with_unique_names(scorers: list[Scorer]) -> list[Scorer]:
    seen: Counter[str] = Counter()
    named = []
    for scorer in scorers:
        seen[scorer.label] += 1
        number = seen[scorer.label]
        if number > 1:
            scorer = scorer.model_copy(update={"name": f"{scorer.label}_{number}"})
        named.append(scorer)
    return named
