"""The tools that an agent can list by name alone."""

from collections.abc import Callable

from evals.core.agent import Agent
from evals.tools.builtin import code, memory, search
from evals.tools.function import FunctionTool
from evals.tools.tool import Tool

BUILTIN_TOOLS: dict[str, Callable[[Agent], Tool]] = {
    "execute_code": code.execute_code,
    "run_command": code.run_command,
    "read_file": lambda agent: FunctionTool(code.read_file),
    "write_file": lambda agent: FunctionTool(code.write_file),
    "web_search": search.web_search,
    "set_chat_title": lambda agent: FunctionTool(memory.set_chat_title),
    "remember": lambda agent: FunctionTool(memory.remember),
    "recall": lambda agent: FunctionTool(memory.recall),
}
