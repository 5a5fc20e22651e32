"""A smolagents CodeAgent, which calls its tools from code."""

import sys
from pathlib import Path

from smolagents import CodeAgent, OpenAIServerModel, tool


@tool
def order_status(order: int) -> str:
    """Look an order up.

    Args:
        order: The order's number.
    """
    return f"order {order} is packed"


ROLE = "orders"
agent = CodeAgent(
    tools=[order_status],
    model=OpenAIServerModel("gpt-4o-mini"),
    instructions=Path(f"prompts/{ROLE}.md").read_text(),
    verbosity_level=-1,
)
print(agent.run(sys.stdin.read()))
