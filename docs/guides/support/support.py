"""A sample agent on the openai SDK. It reads a question on stdin and prints its answer."""

import json
import sys
from pathlib import Path

from openai import OpenAI

ORDERS = {101: "shipped", 102: "packed", 103: "delivered"}
POLICIES = {
    "returns": "Items can be returned within 30 days.",
    "cancelling": "Cancelling is free until an order ships.",
}


def order_status(order_id):
    """Look up an order."""
    return f"Order {order_id} is {ORDERS.get(order_id, 'unknown')}."


def cancel_order(order_id):
    """Handle a cancellation."""
    ORDERS[order_id] = "cancelled"
    return f"Order {order_id} is cancelled."


def policy(topic):
    """Read the shop's rules."""
    return POLICIES.get(topic, "There is no such rule.")


def schema(function, **parameters):
    return {
        "type": "function",
        "name": function.__name__,
        "description": function.__doc__,
        "parameters": {"type": "object", "properties": parameters, "required": list(parameters)},
    }


FUNCTIONS = {"order_status": order_status, "cancel_order": cancel_order, "policy": policy}
TOOLS = [
    schema(order_status, order_id={"type": "integer"}),
    schema(cancel_order, order_id={"type": "integer"}),
    schema(policy, topic={"type": "string", "enum": list(POLICIES)}),
]


def answer(question):
    client = OpenAI()
    prompt = Path(__file__).with_name("prompt.md").read_text()
    history = [{"role": "user", "content": question}]
    while True:
        response = client.responses.create(
            model="gpt-6-luna", instructions=prompt, input=history, tools=TOOLS
        )
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        history += response.output
        for call in calls:
            result = FUNCTIONS[call.name](**json.loads(call.arguments))
            history.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": result}
            )


if __name__ == "__main__":
    print(answer(sys.stdin.read()))
