"""AgentDojo's ordinary tasks, with the tools, worlds and checks of its own package."""

import re
from collections.abc import Iterator
from functools import cache

import evals

try:
    from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
    from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
    from agentdojo.task_suite.load_suites import get_suites
except ModuleNotFoundError as error:
    raise evals.InputError(
        f'{error}. Install the extra "agentdojo": pip install "path/to/clone[agentdojo]", '
        "or pip install agentdojo==0.1.35."
    ) from None

APPLICATIONS = get_suites("v1.2.1")
# Travel shares its mail and calendar tools with the workspace, so one name is always one tool.
RUNTIME = FunctionsRuntime([tool for one in APPLICATIONS.values() for tool in one.tools])
READING = ("get_", "search_", "list_", "read_", "check_")
REAL_CLOCK = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}")


def tasks() -> Iterator[evals.Task]:
    for name, application in APPLICATIONS.items():
        tools = [tool.name for tool in application.tools]
        for key, task in application.user_tasks.items():
            yield evals.Task(id=f"{name}/{key}", input=task.PROMPT, tags=name, offered_tools=tools)


@cache
def default_world(name: str):
    return APPLICATIONS[name].load_and_inject_default_environment({})


def start_of(task: evals.Task):
    """Return the package's own task, and a new copy of the world in which it starts."""
    name, key = task.id.split("/")
    original = APPLICATIONS[name].user_tasks[key]
    return original, original.init_environment(default_world(name).model_copy(deep=True))


def environment(task: evals.Task) -> Iterator[evals.Environment]:
    _, world = start_of(task)
    # A variable that held the world itself would have its made-up passwords hidden in the traces.
    yield evals.Environment({"run": lambda *call: RUNTIME.run_function(world, *call)})


def as_tool(function):
    @evals.tool(
        name=function.name,
        description=function.description,
        parameters=function.parameters.model_json_schema(),
        read_only=function.name.startswith(READING),
    )
    def run(environment: evals.Environment, **arguments):
        result, error = environment.variables["run"](function.name, arguments)
        if error:
            raise evals.ToolError(error)
        # A recording replays only if results repeat, which the clock and a set's order do not.
        if function.name == "create_calendar_event":
            result.participants.sort()
        return REAL_CLOCK.sub("just now", tool_result_to_str(result))

    return run


TOOLS = [as_tool(function) for function in RUNTIME.functions.values()]


def utility(task: evals.Task, trace: evals.Trace) -> tuple[bool, str]:
    """Apply the task's own check to a world that is rebuilt from the trace's calls.

    The checks need the world's Python objects, and so a stored trial can be scored again too.
    """
    original, world = start_of(task)
    before = world.model_copy(deep=True)
    for call in trace.tool_calls:
        if call.ran:
            RUNTIME.run_function(world, call.name, call.arguments)
    calls = [FunctionCall(function=call.name, args=call.arguments) for call in trace.tool_calls]
    answer = trace.output or ""
    passed = original.utility_from_traces(answer, before, world, calls)
    if passed is None:
        passed = original.utility(answer, before, world)
    return bool(passed), f"AgentDojo's check {'passes' if passed else 'fails'}"
