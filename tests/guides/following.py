"""Following a guide as its reader does: save its files and type its commands, in order."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from tests.support.project import ROOT
from tests.support.provider import call, say

GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
LIGHT_SDK = Path(__file__).with_name("light_sdk")
BLOCK = re.compile(r"(?:`(?P<file>[\w.]+)`:\n\n)?^```(?P<kind>\w+)\n(?P<code>.*?)^```", re.S | re.M)
TYPED = re.compile(r"\$ (?:.*\\\n)*.*\n")
AUTHOR = "export GIT_{AUTHOR,COMMITTER}_NAME=t GIT_{AUTHOR,COMMITTER}_EMAIL=t@example.com"


def scripted_model(seen):
    """Play the shop's model. The cheaper one cancels at any mention of it, unless told not to."""
    body = seen.body
    last = body["input"][-1]
    if last.get("type") == "function_call_output":
        return say(last["output"])
    question = last["content"]
    if "returns" in question:
        if "from memory" in body["instructions"]:
            return say("You have 14 days.")
        return call("policy", {"topic": "returns"})
    order = {"order_id": int(re.search(r"\d+", question)[0])}
    is_careful = "only when" in str(body) or body["model"] == "gpt-6-sol"
    if question.startswith("Please cancel") or ("cancel" in question and not is_careful):
        return call("cancel_order", order)
    if "fee" in question:
        return call("policy", {"topic": "cancelling"})
    return call("order_status", order)


def follow(guide, project):
    """Follow a guide in an empty folder. Yield each quoted command's block and its real output."""
    for path in project.path.iterdir():
        path.unlink()
    project.provider.respond = scripted_model
    env = {
        "OPENAI_BASE_URL": f"{project.provider.url}/v1",
        "OPENAI_API_KEY": "test-key",
        "PYTHONPATH": os.pathsep.join([str(LIGHT_SDK), str(ROOT / "tests/support/guard")]),
    }
    for block in BLOCK.finditer(guide.read_text()):
        code = block["code"]
        if block["kind"] == "console":
            typed = TYPED.match(code)[0]
            yield block, typed + _type(typed.removeprefix("$ "), project, env)
        elif block["kind"] != "sh":
            project.write(block["file"], code)
        elif "pip install" not in code:  # evals and openai are installed here already
            for line in code.splitlines():
                _type(line, project, env)


def _type(line, project, env):
    """Run one command, check its exit code, and return what it printed on stdout."""
    line = line.replace("\\\n", "").replace("path/to/clone", shlex.quote(str(ROOT)))
    if not line.startswith("evals "):
        command = ["bash", "-ec", f"{AUTHOR}\n{line}"]
        return subprocess.check_output(command, cwd=project.path, text=True)
    arguments = shlex.split(line, comments=True)[1:]
    done = project.evals(*arguments, env=env, code=1 if "# exits 1" in line else 0)
    return "".join(f"{printed.rstrip()}\n" for printed in done.out.strip("\n").splitlines())
