"""Arguments and options that several commands take."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

RunArgument = Annotated[
    str, Argument(metavar="RUN", help="An id, a unique prefix, a name (its newest run) or `last`.")
]
RunsArgument = Annotated[
    list[str] | None, Argument(metavar="[RUN]...", help="Default: the newest batch.")
]
SuiteOption = Annotated[
    Path | None, Option(metavar="FILE", help="Default: evals.yaml, if it exists.")
]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML, a test a task.")]
TaskArgument = Annotated[str, Argument(metavar="TASK", help="A task's id.")]
SuiteArgument = Annotated[
    Path | None,
    Argument(metavar="[SUITE]", help="A suite file. Default: evals.yaml, if it exists."),
]
Repeat = Annotated[
    int | None, Option(min=1, metavar="K", help="Which trial. Default: the first that failed.")
]

Models = Annotated[
    list[str] | None,
    Option("-m", "--model", metavar="NAME", help="A model, or one of the suite's; repeatable."),
]
Prompts = Annotated[list[Path] | None, Option(metavar="FILE", help="A system prompt; repeatable.")]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Set an agent's key, as in params.temperature=0."),
]
Tasks = Annotated[list[str] | None, Option(metavar="ID", help="Take this task; repeatable.")]
Repeats = Annotated[int | None, Option(min=1, metavar="N", help="Trials a task.")]
Concurrency = Annotated[int | None, Option(min=1, metavar="N", help="Trials at once. Default: 8.")]
Database = Annotated[
    Path | None,
    Option(metavar="PATH", help="The database. Default: $EVALS_DB, else .evals/evals.db."),
]


@dataclass(frozen=True)
class BudgetOptions:
    budget: Annotated[
        float | None, Option(metavar="USD", help="Cap this command's spend, judges included.")
    ] = None
    budget_tokens: Annotated[int | None, Option(metavar="N", help="The same in tokens.")] = None

    def keywords(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class TrialOptions(BudgetOptions):
    allow_writes: Annotated[
        bool, Option("--allow-writes", help="Let forks and restarted trials repeat real writes.")
    ] = False


@dataclass(frozen=True)
class ExecutionOptions(TrialOptions):
    record: Annotated[Path | None, Option(metavar="DIR", help="Save the model's replies.")] = None
    replay: Annotated[
        Path | None, Option(metavar="DIR", help="Run on saved replies, with no key or network.")
    ] = None
    cache: Annotated[bool, Option("--cache", help="Reuse replies from the database.")] = False
    executor: Annotated[Literal["local", "ray"], Option(help="Where trials run.")] = "local"
    ray_address: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Ray cluster. Default: start one here.")
    ] = None


@dataclass(frozen=True)
class RunOptions:
    agent: Annotated[
        list[Path] | None,
        Option("-a", "--agent", metavar="FILE", help="An agent file; repeatable."),
    ] = None
    dataset: Annotated[
        list[Path] | None, Option("-d", "--dataset", metavar="FILE", help="A dataset; repeatable.")
    ] = None
    model: Models = None
    prompt: Prompts = None
    setting: Sets = None
    repeats: Repeats = None
    concurrency: Concurrency = None
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Take the first N tasks.")] = None
    tag: Annotated[
        list[str] | None, Option(metavar="T", help="Take the tasks with this tag; repeatable.")
    ] = None
    task: Tasks = None

    def keywords(self) -> dict[str, Any]:
        """A flag that can be repeated is a keyword in the plural."""
        given = asdict(self) | {"setting": parsed(self.setting)}
        single = ("repeats", "concurrency", "limit")
        return {key if key in single else f"{key}s": value for key, value in given.items()}


def parsed(settings: list[str] | None) -> dict[str, Any]:
    from evals.config.agent import parse_setting

    return dict(map(parse_setting, settings or ()))
