"""What is killed. Each function sets a project up, and returns the command and how to go on."""

from functools import partial
from pathlib import Path

from tests.soak.model import STEPS

CONCURRENCY = 4
_TOOLS = """
    @tool
    def record(unit: str, state: State):
        state["n"] += 1
        return state["n"]
"""


def loop(project, streamed):
    project.tools(_TOOLS)
    project.agent(retries=30, params={"stream": streamed})


def command(project, streamed, tries=30):
    """With one try, a cut stream ends its trial in an error, which resuming must make good."""
    project.write("mine.py", Path(__file__).with_name("agent.py").read_text())
    words = ["python", "-S", "mine.py", "streamed" if streamed else "plain", str(tries)]
    project.agent(retries=30, command=words, prompt=None, tools=None)


def run(project, model, size):
    _tasks(project, 6 * size)
    model.errs = lambda seen: int(seen.question) % 3 == seen.turn == 1
    return ["run"], ["resume"]


def gate(project, model, size, change):
    """One task breaks, by an edit to the prompt, to the code as well, or by the model's drift."""
    _tasks(project, 1 + size)
    project.evals("baseline")
    if change == "code":  # the baseline's agent then runs from a checkout, in a process of its own
        project.commit()
        project.tools(_TOOLS.replace("+= 1", "+= 2"))
    if change == "program":  # so does a command's, whose new prompt is in its own code
        project.commit()
        project.write("mine.py", (project.path / "mine.py").read_text().replace("Own ", "New "))
    model.errs = lambda seen: seen.question == "0" and (change == "drift" or "New" in seen.system)
    words = ["gate"] if change == "program" else ["gate", "--set", "prompt=New."]
    words += ["--confirm"] if change == "drift" else []
    return words, [*words, "--resume"]


def bisect(project, model, size):
    _tasks(project, size)
    model.errs = lambda seen: int(seen.question) % (STEPS - 1) == seen.turn
    project.evals("run")
    model.errs = lambda seen: False
    return ["bisect", "last"], ["bisect", "last"]


def _tasks(project, number):
    project.numbered_tasks(number, state={"n": 0})
    project.suite(concurrency=CONCURRENCY)


PARTS = {
    "loop": [(partial(loop, streamed=False), run), (partial(loop, streamed=True), run)],
    "command": [
        (partial(command, streamed=True, tries=1), run),
        (partial(command, streamed=False), run),
    ],
    "gate": [
        (partial(loop, streamed=True), partial(gate, change="prompt")),
        (partial(loop, streamed=False), partial(gate, change="code")),
        (partial(loop, streamed=False), partial(gate, change="drift")),
        (partial(command, streamed=True), partial(gate, change="prompt")),
        (partial(command, streamed=False), partial(gate, change="program")),
    ],
    "bisect": [
        (partial(loop, streamed=True), bisect),
        (partial(loop, streamed=False), bisect),
        (partial(command, streamed=True), bisect),
    ],
}
"""For each part, pairs of an agent and what is done with it."""
