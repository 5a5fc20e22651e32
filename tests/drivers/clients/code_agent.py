"""A smolagents CodeAgent as its tutorial has it: no tracing, and its log on stdout."""

import sys

from smolagents import CodeAgent, OpenAIServerModel, tool


@tool
def order_status(order: int) -> str:
    """Look an order up.

    Args:
        order: The order's number.
    """
    return f"order {order} is packed"


@tool
def refund(order: int) -> str:
    """Refund an order.

    Args:
        order: The order's number.
    """
    return f"order {order} is refunded"


CodeAgent(tools=[order_status, refund], model=OpenAIServerModel("gpt-4o-mini")).run(
    sys.stdin.read()
)
