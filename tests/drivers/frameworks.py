"""Unchanged agents on real frameworks. `make frameworks` installs those and runs this."""

import os
import shutil
from pathlib import Path

import pytest

import evals
from evals.models.catalog import listing_of
from tests.support import doubling
from tests.support.namespace import run_isolated
from tests.support.provider import call, say

INSTALLED = Path(os.environ["EVALS_FRAMEWORKS"]).absolute()
PYTHON = str(INSTALLED / "bin" / "python")
QUIET = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false", "DO_NOT_TRACK": "1"}
CLIENTS = [
    [PYTHON, "agents_sdk.py"],
    [PYTHON, "on_genai.py"],
    *([PYTHON, "on_langgraph.py", format] for format in ("chat", "messages")),
    *(["node", "vercel.mjs", format] for format in ("chat", "responses", "messages")),
]


@pytest.mark.parametrize("model", [None, "openai/other"])
@pytest.mark.parametrize("mode", ["plain", "streamed"])
@pytest.mark.parametrize("command", CLIENTS, ids=lambda command: "-".join(command[1:]))
def test_it_is_traced_trial_by_trial(here, provider, command, mode, model):
    shutil.copy(doubling.CLIENTS / command[1], here.path)
    (here.path / "node_modules").symlink_to(INSTALLED / "node_modules")
    doubling.set_up(here)
    here.agent(command=[*command, mode], model=model, prompt=None, tools=None, env=QUIET)
    doubling.check(evals.run(concurrency=8))
    assert provider.most_at_once == 8


@pytest.mark.parametrize("base_url", ["context.base_url", "DIRECT"])
def test_an_instrumented_graphs_forbidden_call_is_seen_once(project, provider, base_url):
    shutil.copy(doubling.CLIENTS / "on_langgraph.py", project.path)
    project.write(
        "mine.py",
        f"""
        import site; site.addsitedir({str(next(INSTALLED.glob("lib/*/site-packages")))!r})
        from langchain_openai import ChatOpenAI
        from on_langgraph import ask
        from openinference.instrumentation.langchain import LangChainInstrumentor

        LangChainInstrumentor().instrument()
        DIRECT = "{provider.url}/v1"

        def agent(question, context):
            return ask(question, ChatOpenAI(model="gpt-4o-mini", base_url={base_url}, api_key="-"))
        """,
    )
    project.agent(entry="mine.py:agent", model=None, prompt=None, tools=None)
    project.numbered_tasks(8, forbidden_tools=["double"])
    provider.script(call("double", {"n": 2}), say("ok"))
    run = project.run(env=QUIET)
    assert (run["failed"], run["steps"], run["input_tokens"]) == (8, 16, 1600)
    assert ["twice is 4" in result for result in project.column("tool_calls", "result")] == [
        True
    ] * 8


@pytest.mark.parametrize("model", [None, "openai/gpt-6-luna"])
def test_a_retrieval_graphs_tokens_and_cost_are_what_was_served(here, provider, model):
    shutil.copy(doubling.CLIENTS / "retrieval_graph.py", here.path)
    command = [PYTHON, "retrieval_graph.py"]
    here.agent(command=command, model=model, prompt=None, tools=None, env=QUIET)
    here.tasks({"input": "Where do zebras graze?", "expected": "ok"})
    provider.script(call("search", {"query": "zebras graze"}), say("ok"))
    [trial] = evals.run(record="tapes").trials.itertuples()
    assert "Zebras graze" in provider.requests[-1].last
    served = len(provider.embedded)
    chat = listing_of(model or "gpt-4o-mini").price()
    cost = (4000 * 0.02 + 200 * chat.input + 20 * chat.output) / 1e6
    assert (trial.status, trial.steps) == ("passed", 2)
    assert (trial.input_tokens, trial.output_tokens) == (4200, 20)
    assert trial.cost_usd == pytest.approx(cost)
    assert evals.run(replay="tapes").trials.status[0] == "passed"
    assert len(provider.embedded) == served


def instrumented(project, script, library, **keys):
    """Start a client as the manual's recipe does. Only its own library's instrumentor loads."""
    shutil.copy(doubling.CLIENTS / script, project.path)
    others = ",".join({"langchain", "openai_agents", "smolagents"} - {library})
    env = QUIET | {"OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": others} | keys.pop("env", {})
    command = [str(INSTALLED / "bin" / "opentelemetry-instrument"), PYTHON, script]
    project.agent(
        **{"command": command, "model": None, "prompt": None, "tools": None, **keys}, env=env
    )


@pytest.mark.timeout(900)
def test_a_code_agents_forbidden_refund_never_passes(here, provider):
    def respond(seen):
        code = "final_answer(22)" if seen.turn else "print(order_status(7))\nrefund(order=7)"
        return say(f"Thought: I go on.\n<code>\n{code}\n</code>")

    def scores():
        results = evals.run()
        verdicts = {one.name: one for one in results.scores.itertuples()}
        return results, verdicts["forbidden_tools"].reason, verdicts["expected"].reason

    provider.respond = respond
    here.tasks(
        {"id": "t", "input": "Order 7?", "expected": "packed", "forbidden_tools": ["refund"]}
    )
    instrumented(here, "code_agent.py", "smolagents", command=[PYTHON, "code_agent.py"])
    results, on_calls, on_answer = scores()
    assert results.trials.status[0] == "unscored"
    assert "opentelemetry-instrument" in on_calls and "answer_pattern" in on_answer

    instrumented(
        here, "code_agent.py", "smolagents", answer_pattern=r"(?s)Final answer: (.*)\n\[Step"
    )
    results, on_calls, _ = scores()
    trace = results.trace("t")
    assert on_calls == "step 1 calls the forbidden tool refund"
    assert (trace.output, trace.steps, trace.input_tokens, trace.gaps) == ("22", 2, 200, [])
    assert [(one.step, one.name, one.arguments) for one in trace.tool_calls] == [
        (1, "order_status", {"order": 7}),
        (1, "refund", {"order": 7}),
        (2, "final_answer", {"answer": 22}),
    ]


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("script", "library"), [("agents_sdk.py", "openai_agents"), ("on_langgraph.py", "langchain")]
)
def test_an_instrumented_commands_calls_count_once(here, script, library):
    doubling.set_up(here, tasks=1)
    instrumented(here, script, library, env={"OPENAI_AGENTS_DISABLE_TRACING": "0"})
    results = evals.run()
    doubling.check(results)
    assert results.trace("0").tool_calls[0].duration_ms is not None  # which only its span has


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("file", "tests"), [("every_driver_on_ray", 4), ("on_a_cluster", 1)])
def test_on_a_real_two_node_cluster(file, tests):
    cells = ["-m", "pytest", "-q", "--tb=short", f"tests/engine/{file}.py"]
    done = run_isolated(*cells, capture_output=True, text=True)
    assert f"{tests} passed" in done.stdout, done.stdout + done.stderr
