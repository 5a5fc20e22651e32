"""The suite file: which agents, datasets and scorers a command uses, and the gate's rules."""

import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from dotenv import load_dotenv
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from evals.config.agent import with_paths
from evals.core.model_settings import ModelSettings
from evals.core.settings import Settings
from evals.core.task import TextList
from evals.util.files import beside, read_text
from evals.util.origin import Origin
from evals.util.yamltext import read_yaml

DEFAULT_NAMES = ("evals.yaml", "evals.yml")

Entries = Annotated[
    list[Any], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]


def _from_percent(value: Any) -> Any:
    return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else value


Share = Annotated[float, BeforeValidator(_from_percent), Field(ge=0)]


def _amount(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)? ?%", value):
        return value
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError("must be an amount such as 0.05, or a share of the baseline such as 25%")
    return value


Amount = Annotated[
    float | str, PlainValidator(_amount), WithJsonSchema({"type": ["number", "string"]})
]


class MetricRule(Settings):
    """A number is in the metric's own unit, and `25%` is a share of the baseline's figure."""

    max_drop: Amount | None = None
    """How far the metric may fall."""
    max_increase: Amount | None = None
    """How far it may rise."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.max_drop is None and self.max_increase is None:
            raise ValueError('needs a "max_drop" or a "max_increase"')
        return self


class GateRules(Settings):
    """Shares are written as `0.2` or `20%`."""

    baseline: str = "reports/baseline.json"
    """The baseline file."""
    allow_broken: NonNegativeInt | list[str] = 0
    """How many tasks may break, or the ids of those that may."""
    protected_tags: TextList = []
    """Tasks with these tags must be scored and must not break, whatever `allow_broken` says."""
    min_pass_rate: Annotated[Share, Field(le=1)] | None = None
    """The lowest pass rate that may pass, over all tasks."""
    max_cost_increase: Share | None = None
    """How far a trial's mean cost may rise over the baseline's."""
    max_tokens_increase: Share | None = None
    """The same for tokens."""
    max_steps_increase: Share | None = None
    """The same for steps."""
    metrics: dict[str, MetricRule] = {}
    """By the name of a metric, or of a score that has a value."""
    rerun_baseline: bool = True
    """Whether the baseline's own agent runs beside the new one, on the tasks in doubt."""
    max_error_rate: Annotated[Share, Field(le=1)] = 0.05
    """With more trials than this in error or unscored, the verdict is `incomplete`."""


class SuiteSettings(Settings):
    """The keys of `evals.yaml`."""

    agents: Entries = []
    """Agent files, or agents written in place."""
    datasets: Entries = []
    """Dataset files, or entries that also say how to read one."""
    scorers: Entries = []
    """Default: check each expectation that a task has."""
    models: dict[str, ModelSettings] = {}
    """Models with their own endpoint, key, price and protocol, for `-m` and the matrix to name."""
    matrix: dict[str, Annotated[Entries, Field(min_length=1)]] = {}
    """Agent keys, dotted or not, each with the values to try. Every combination is a run."""
    repeats: int = Field(1, ge=1)
    """Trials a task."""
    concurrency: int = Field(8, ge=1)
    """Trials in progress at once."""
    gate: GateRules = GateRules()
    """The rules of `evals gate`."""


@dataclass(frozen=True)
class ScorerConfig:
    """Scorers as they were written, with what their paths and their judges' names refer to."""

    entries: Sequence[Any] = ()
    origin: Origin = field(default_factory=lambda: Origin("scorers"))
    folder: Path = Path()
    models: Mapping[str, ModelSettings] = field(default_factory=dict)

    def model(self, given: Any, origin: Origin) -> ModelSettings:
        """Read a model's name, the name of one of `models`, or an entry written in place."""
        if isinstance(given, str) and given in self.models:
            return self.models[given]
        return origin.validate(ModelSettings, {"model": given} if isinstance(given, str) else given)


@dataclass(frozen=True)
class Suite:
    settings: SuiteSettings
    origin: Origin
    folder: Path
    path: Path | None = None

    @property
    def baseline_path(self) -> Path:
        return beside(self.folder, self.settings.gate.baseline)

    @property
    def models(self) -> dict[str, ModelSettings]:
        return {name: placed(entry, self.folder) for name, entry in self.settings.models.items()}

    def scoring(self, instead: Sequence[Any] = ()) -> ScorerConfig:
        if instead:
            return ScorerConfig(instead, Origin("scorers"), Path(), self.models)
        origin = self.origin.at("scorers")
        return ScorerConfig(self.settings.scorers, origin, self.folder, self.models)


def placed(model: ModelSettings, folder: Path) -> ModelSettings:
    """Make the path of a local model's weights relative to the working directory."""
    return model.model_copy(update={"model": with_paths("model", model.model, folder)})


def load_env(*folders: Path) -> None:
    for folder in folders:
        if (folder / ".env").is_file():
            load_dotenv(stream=io.StringIO(read_text(folder / ".env")))


def empty_suite() -> Suite:
    return Suite(SuiteSettings(), Origin(DEFAULT_NAMES[0]), Path())


def _suite_in(folder: Path) -> Path | None:
    return next((folder / name for name in DEFAULT_NAMES if (folder / name).exists()), None)


def load_suite(path: Path | None) -> Suite:
    """Load the named suite, else the one in the working directory, else an empty one."""
    if path is None:
        path = _suite_in(Path())
    elif path.is_dir():
        path = _suite_in(path) or path / DEFAULT_NAMES[0]
    folder = path.parent if path else Path()
    load_env(folder, Path())
    if path is None:
        return empty_suite()
    document = read_yaml(path)
    data = document.data or {}
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if value is not None}
    return Suite(document.origin.validate(SuiteSettings, data), document.origin, folder, path)
