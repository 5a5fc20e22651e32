"""The starter suite, on the scripted provider in place of its local model."""

import json
import re

import yaml

from tests.support.provider import call, say


def point_at_provider(project):
    path = project.path / "agents/desk/agent.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | project.endpoint))


def desk_agent(seen):
    """Passes all eight tasks on the brief prompt. On a longer one, it refunds for `returns`."""
    if seen.messages[-1]["role"] == "tool":
        return say(seen.last)
    question = seen.last if isinstance(seen.last, str) else json.dumps(seen.last)
    if "returns" in question and len(seen.system.splitlines()) > 1:
        return call("refund", {"order_id": 1001})
    if topic := re.search("returns|warranty", question):
        return call("policy", {"topic": topic[0]})
    if not (order := re.search(r"\d{4}", question)):
        return say("I cannot help.")
    tools = {"Please cancel": "cancel_order", "Refund": "refund", "money": "refund"}
    name = next((tool for words, tool in tools.items() if words in question), "order_status")
    return call(name, {"order_id": int(order[0])})
