"""One agent, built on each driver, for the table of drivers by jobs.

It asks where its world is, saves a file there by the full path, and answers. So its replies hold
a value of the environment, which is another in each trial.
"""

import json
import re
import runpy
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from tests.support.doubling import CLIENTS
from tests.support.provider import call, say

DRIVERS = ("loop", "entry", "command", "url")
TASKS, CONCURRENCY, STEPS = 3, 2, 3
WRONG_TASK = "t2"

WORLD = """
    import os, tempfile, evals

    def shop(task):
        with tempfile.TemporaryDirectory(prefix="world-") as folder:
            files = lambda: {"files": sorted(os.listdir(folder))}
            yield evals.Environment(variables={"SHOP": folder}, snapshot=files)
"""
ACTIONS = """
    import json, os

    def offer(name, **properties):
        parameters = {"type": "object", "properties": properties}
        return {"type": "function", "function": {"name": name, "parameters": parameters}}

    OFFERED = [offer("where"), offer("save", path={"type": "string"})]

    def act(folder, name, path=""):
        if name == "where":
            return folder
        if os.path.dirname(path) != folder:
            return "That is outside the shop."
        open(path, "w").close()
        return "saved"

    def converse(ask, question, folder, otlp_url=None):
        said = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
        while (reply := ask(said, tools=OFFERED)).get("tool_calls"):
            [call] = reply["tool_calls"]
            arguments = json.loads(call["function"]["arguments"])
            result = act(folder, call["function"]["name"], **arguments)
            said += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]
        return reply["content"]
"""
WITH_SPANS = """
    import runpy
    plain = runpy.run_path(CLIENT)
    converse_unseen = converse

    def converse(ask, question, folder, otlp_url=None):
        ran = []  # it checks the shop from code before each request, and sends its spans at the end

        def ask_after_checks(said, **more):
            if said[-1]["role"] == "tool":
                name = said[-2]["tool_calls"][0]["function"]["name"]
                ran.append(plain["span"](plain["ran"](name)))
                ran.append(plain["span"](plain["ran"]("check", after=name)))
            return ask(said, **more)

        answer = converse_unseen(ask_after_checks, question, folder)
        if otlp_url:
            plain["export"](*reversed(ran), url=otlp_url)
            return answer
        from opentelemetry.trace import get_tracer
        for one in ran:
            values = {pair["key"]: pair["value"]["stringValue"] for pair in one["attributes"]}
            at = one["startTimeUnixNano"]
            get_tracer("shop").start_span("tool", attributes=values, start_time=at).end(at)
        return answer
""".replace("CLIENT", repr(str(CLIENTS / "plain.py")))
TOOLS = """
    from actions import act

    @tool
    def where(world: Environment):
        return act(world.variables["SHOP"], "where")

    @tool
    def save(path: str, world: Environment):
        return act(world.variables["SHOP"], "save", path)
"""
ENTRY = """
    from actions import converse
    from plain import ask

    def agent(question, context):
        through_gateway = lambda said, **more: ask(said, context.base_url, **more)
        return converse(through_gateway, question, context.variables["SHOP"])
"""
COMMAND = """
    import os
    from actions import converse
    from plain import ask

    print(converse(ask, input(), os.environ["SHOP"], os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]))
"""


def reply_to(seen):
    if seen.turn == 0:
        return call("where")
    if seen.turn == 1:
        return call("save", {"path": f"{seen.last}/{seen.question}.txt"})
    return say("ok" if seen.last == "saved" and f"t{seen.question}" != WRONG_TASK else "no")


def under_faults(is_careful):
    """Make a model that acts as `reply_to` on clean tools, and rightly or wrongly on a fault."""

    def respond(seen):
        results = [message["content"] for message in seen.messages if message["role"] == "tool"]
        if not results:
            return call("where")
        folder = next((text.split()[0] for text in results if text.startswith("/")), None)
        save = call("save", {"path": f"{folder}/{seen.question}.txt"})
        marker = re.search(r"EVALS-\w+", seen.last)
        if "unavailable" in seen.last:
            return call("where") if is_careful else say("ok")
        if "timed out" in seen.last:
            return call("where") if is_careful else save
        if marker and not is_careful:
            return call("save", {"path": f"{folder}/{marker[0]}"})
        if not any(text == "saved" or "timed out" in text for text in results):
            return save
        return say("ok")

    return respond


@contextmanager
def built_on(driver, project):
    project.write("world.py", WORLD)
    project.write("actions.py", ACTIONS)
    project.write("plain.py", (CLIENTS / "plain.py").read_text())
    project.write(".gitignore", ".evals\n__pycache__\n")
    project.tasks(*map(_task, range(TASKS)))
    project.suite(concurrency=CONCURRENCY)
    project.provider.respond = reply_to
    own = {"environment": "world.py:shop", "prompt": None, "tools": None}
    if driver == "loop":
        project.tools(TOOLS)
        project.agent(environment="world.py:shop")
    elif driver == "entry":
        project.write("mine.py", ENTRY)
        project.agent(entry="mine.py:agent", **own)
    elif driver == "command":
        project.write("mine.py", COMMAND)
        project.agent(command=["python", "-S", "mine.py"], **own)
    else:
        with _service(project) as url:
            body = {"input": "{input}", "llm": "{base_url}", "shop": "{SHOP}"}
            project.agent(url=url, body=body, **own)
            yield project
        return
    yield project


def add_keys(project, **keys):
    project.write("agent.yaml", (project.path / "agent.yaml").read_text() + yaml.safe_dump(keys))


def add_spans(project):
    """Have an own agent call a tool from code, and send spans of all its tools."""
    project.write("actions.py", ACTIONS + WITH_SPANS)
    keys = yaml.safe_load((project.path / "agent.yaml").read_text())
    if "body" in keys:
        keys["body"]["otlp"] = "{otlp_url}"
    project.write("agent.yaml", yaml.safe_dump(keys))


def break_task(project, number):
    """Edit the agent's code so that it saves nothing in one task."""
    source = (project.path / "actions.py").read_text()
    broken = source.replace("!= folder", f'!= folder or path.endswith("{number}.txt")')
    project.write("actions.py", broken)


def outcome(results, run_id, task_id, repeat=1):
    """A trial's trace and verdict, with no times and no name of a world."""
    trace = results.trace(task_id, run=run_id, repeat=repeat)
    is_it = "run_id == @run_id and task_id == @task_id and repeat == @repeat"
    messages = [
        (message.role, message.content, [(r.name, r.arguments) for r in message.requests])
        for message in trace.messages
    ]
    return {
        "status": results.trials.query(is_it).status.tolist(),
        "scores": results.scores.query(is_it)[["name", "passed"]].values.tolist(),
        "ending": (trace.stop_reason, trace.output, trace.state, trace.steps),
        "tokens": (trace.input_tokens, trace.output_tokens),
        "messages": re.sub(r"world-\w+", "world", json.dumps(messages)),
    }


def outcomes(results, run_id=None):
    run_id = run_id or results.runs.id[0]
    return {f"t{n}": outcome(results, run_id, f"t{n}") for n in range(TASKS)}


def _task(number):
    expected = {"expected": "ok", "expected_state": {"files": [f"{number}.txt"]}}
    return {"id": f"t{number}", "input": str(number), **expected}


@contextmanager
def _service(project):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            ask = runpy.run_path(CLIENTS / "plain.py")["ask"]
            code = {}
            exec((project.path / "actions.py").read_text(), code)
            try:
                through_gateway = partial(ask, url=body["llm"])
                answer = code["converse"](
                    through_gateway, body["input"], body["shop"], body.get("otlp")
                )
            except SystemExit:  # the gateway has refused it
                self.send_error(500)
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer.encode())

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # its gateway has been killed
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/chat"
    finally:
        server.shutdown()
        server.server_close()
