"""A chat's title and notes, kept in the trial's state as `title` and `memory`."""

from evals.core.state import State
from evals.tools.function import tool


@tool(read_only=False)
def set_chat_title(title: str, state: State) -> str:
    """Give this conversation a short title."""
    state["title"] = title
    return "The title is set."


@tool(read_only=False)
def remember(fact: str, state: State) -> str:
    """Note a fact for later in this conversation."""
    state.setdefault("memory", []).append(fact)
    return "Noted."


@tool(read_only=True)
def recall(state: State, query: str = "") -> str:
    """List the noted facts that mention a word of the query, or all of them."""
    words = query.casefold().split() or [""]
    facts = [fact for fact in state.get("memory", []) if any(w in fact.casefold() for w in words)]
    return "\n".join(facts) or "Nothing like that was noted."
