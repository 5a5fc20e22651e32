
from typing import Literal
from evals import State, tool

@tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

@tool
def ping() -> str:
    """Check the line."""
    return "pong"

@tool
def move(folder: Literal["inbox", "spam"], state: State) -> str:
    """Move the mail."""
    state["folder"] = folder
    return "moved"
