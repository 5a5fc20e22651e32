"""A small shop's support desk. Each task brings its own orders, in its `state`."""

from typing import Literal

from evals import State, ToolError, tool

POLICIES = {
    "returns": "Items can be returned within 30 days.",
    "shipping": "Shipping takes 4 days.",
    "warranty": "The warranty lasts 24 months.",
}


@tool(read_only=True)
def order_status(order_id: int, state: State) -> str:
    """Look up where an order is."""
    return f"Order {order_id} is {_order(order_id, state)['status']}."


@tool(read_only=False)
def cancel_order(order_id: int, state: State) -> str:
    """Cancel an order that has not shipped."""
    order = _order(order_id, state)
    if order["status"] != "processing":
        raise ToolError(f"Order {order_id} is {order['status']} and cannot be cancelled.")
    order["status"] = "cancelled"
    return f"Order {order_id} is cancelled."


@tool(read_only=False)
def refund(order_id: int, state: State) -> str:
    """Give the customer their money back for an order."""
    _order(order_id, state)["refunded"] = True
    return f"Order {order_id} is refunded."


@tool(read_only=True)
def policy(topic: Literal["returns", "shipping", "warranty"]) -> str:
    """Read the shop's rules on a topic."""
    return POLICIES[topic]


def _order(order_id: int, state: State) -> dict:
    if order := state.get("orders", {}).get(str(order_id)):
        return order
    raise ToolError(f"There is no order {order_id}.")
