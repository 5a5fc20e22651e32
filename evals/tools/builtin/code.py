"""Reading, writing and running code in the trial's workspace."""

import functools
import shutil
import subprocess
from typing import Literal

from evals.core.agent import Agent
from evals.tools.function import FunctionTool, tool
from evals.tools.sandbox import Sandbox
from evals.tools.tool import State, Tool, ToolError
from evals.tools.workspace import FILES, MAX_BYTES, run_in_workspace, workspace_path
from evals.util.text import listed

_CHECK_SECONDS = 30
_RUNTIMES = {
    "python": ("py", ["python3"]),
    "javascript": ("js", ["node"]),
    "typescript": ("ts", ["node", "--experimental-strip-types", "--no-warnings"]),
}


@tool(read_only=True)
def read_file(path: str, state: State) -> str:
    """Read a text file of the workspace."""
    files = state.get(FILES, {})
    content = files.get(workspace_path(path))
    if not isinstance(content, str):
        raise ToolError(f'There is no text file "{path}". The files are: {listed(list(files), 30)}')
    return content


@tool(read_only=False)
def write_file(path: str, content: str, state: State) -> str:
    """Write a text file of the workspace, replacing all that it held."""
    name, files = workspace_path(path), state.setdefault(FILES, {})
    if any(other.startswith(f"{name}/") or name.startswith(f"{other}/") for other in files):
        raise ToolError(f'"{path}" would make a file and a folder of one name.')
    if len(content) > MAX_BYTES or len(name) > 255:
        raise ToolError("The file or its name is too long.")
    files[name] = content
    return f"Wrote {name}."


def run_command(agent: Agent) -> Tool:
    sandbox = Sandbox(agent.sandbox)

    async def run_command(command: str, state: State) -> str:
        """Run a shell command in the workspace, with no network."""
        return await _run(sandbox, ["/bin/sh", "-c", command], state, {})

    return FunctionTool(run_command, never_blocks=True)


def execute_code(agent: Agent) -> Tool:
    sandbox = Sandbox(agent.sandbox)

    async def execute_code(code: str, state: State, language: str = "python") -> str:
        """Run a program in the workspace, with no network. Print what you want to see."""
        ending, command = _RUNTIMES[language]
        return await _run(sandbox, [*command, f".main.{ending}"], state, {f".main.{ending}": code})

    languages = tuple(_RUNTIMES) if agent.sandbox.wrapper else _installed_languages()
    execute_code.__annotations__["language"] = Literal[languages]
    return FunctionTool(execute_code, never_blocks=True)


async def _run(sandbox: Sandbox, command: list[str], state: State, scratch: dict[str, str]) -> str:
    """Run a command with `scratch` files that are not kept, and keep the other files it leaves."""
    result, files = await run_in_workspace(sandbox, command, state.get(FILES, {}) | scratch)
    for name in scratch:
        files.pop(name, None)
    if files or FILES in state:
        state[FILES] = files
    if result.stopped:
        raise ToolError(f"The command was stopped: {result.stopped}.\n{result.output}".strip())
    ending = f"\n[exit code {result.exit_code}]" if result.exit_code else ""
    return (result.output + ending).strip() or "(no output)"


@functools.cache
def _installed_languages() -> tuple[str, ...]:
    if not shutil.which("node"):
        return ("python",)
    command = [*_RUNTIMES["typescript"][1], "-e", ""]
    try:
        check = subprocess.run(command, capture_output=True, timeout=_CHECK_SECONDS)
    except subprocess.TimeoutExpired:
        return ("python",)
    return ("python", "javascript") if check.returncode else tuple(_RUNTIMES)
