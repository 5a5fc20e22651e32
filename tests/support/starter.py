"""The starter suite, on the scripted provider in place of its local model."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from tests.support.project import ROOT
from tests.support.provider import call, say

_DOWNLOAD = """
import sys
from evals.models.failures import ModelError
from evals.models.hub import model_folder
try:
    print(model_folder(sys.argv[1]))
except ModelError as error:
    print(error)
    sys.exit(3 if str(error).startswith("Cannot download") else 1)
"""


def download_or_skip(model):
    """Return a hub model's folder, or skip the test with the reason if the hub refuses it.

    This is the one request that may leave the machine, so a process without the guard makes it.
    """
    command = [sys.executable, "-c", _DOWNLOAD, model]
    env = {**os.environ, "PYTHONPATH": ""}
    done = subprocess.run(command, cwd=ROOT, env=env, text=True, capture_output=True)
    if done.returncode == 3:
        pytest.skip(done.stdout.strip())
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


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
