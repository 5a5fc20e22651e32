"""A team of three prompts, on each driver that can have roles."""

import re

import pytest
import yaml

import evals
from evals.config.spec import stored_agent
from evals.core.agent import Role
from evals.core.model_settings import ModelSettings
from evals.core.request import Frame, Request
from evals.models.protocols import native
from evals.present.runs import run_notes
from evals.util.errors import InputError
from evals.util.origin import Origin
from tests.support.doubling import CLIENTS
from tests.support.provider import Provider, call, say

TEAM = """
    from datetime import datetime
    from plain import ask, loop

    def team(question, url=None):
        def once(system):
            said = [{"role": "system", "content": system}, {"role": "user", "content": question}]
            return ask(said, url)

        once("You check for abuse.")
        once(f"You route requests.\\nIt is now {datetime.now()}.")
        return loop(question, url=url, system="You look orders up.")

    def agent(question, context):
        return team(question, context.base_url)

    if __name__ == "__main__":
        print(team(input()))
"""
ROLES = {"guard": {"match": "check for abuse"}, "triage": {"match": "You route"}}
PRICE = {"input": 1, "output": 10}


def reply_to(seen):
    if "route" in seen.system:
        return call("transfer_to_orders")
    return call("status") if "orders" in seen.system and not seen.turn else say("ok")


@pytest.fixture
def team(here):
    here.write("plain.py", (CLIENTS / "plain.py").read_text())
    here.write("team.py", TEAM)
    here.numbered_tasks(2)
    here.provider.respond = reply_to

    def with_keys(**keys):
        driver = {} if "command" in keys else {"entry": "team.py:agent"}
        own = {"model": None, "prompt": None, "tools": None, "price": PRICE}
        here.agent(**{**own, **driver, **keys})

    with_keys()
    return with_keys


def sent(provider):
    return {(seen.system.split("\n")[0], seen.body["model"]) for seen in provider.requests}


def test_an_unchanged_agents_roles_are_counted_and_shown(team, here):
    done = here.evals("run")
    [run] = here.evals("runs", "--json").json["runs"]
    assert [tuple(role.values()) for role in run["roles"]] == [
        ("check-abuse", 2, 200, 20, pytest.approx(0.0004)),
        ("look-orders-up", 4, 400, 40, pytest.approx(0.0008)),
        ("route-requests", 2, 200, 20, pytest.approx(0.0004)),
    ]
    assert "look-orders-up  gpt-4o-mini" in done.out
    trace = here.evals("trace", "last", "t0").out
    assert re.search(r"Step 2  route-requests.*\n +system  You route requests", trace)
    assert "handoff  transfer_to_orders()" in trace
    assert "sub-agent" not in trace
    assert "check-abuse" in evals.report(output="report.html").read_text()


@pytest.mark.parametrize(("handoffs", "passed"), [([], 2), (["transfer_to_billing"], 0)])
def test_a_handoff_is_matched_only_if_the_task_lists_one(team, here, handoffs, passed):
    calls = [{"name": name} for name in [*handoffs, "status"]]
    here.numbered_tasks(2, expected_calls=calls, calls_mode="subset")
    here.suite(scorers=["default", "tool_precision"])
    assert evals.run().runs.passed[0] == passed


@pytest.mark.parametrize("format", ["jsonl", "otlp", "messages"])
def test_an_imported_handoff_is_left_out_too(team, here, format):
    here.numbered_tasks(1, expected_calls=["status"], calls_mode="exact")
    live = evals.run()
    if format == "messages":
        messages = native.encode(Request(Frame(), live.trace("t0").messages))["messages"]
        here.tasks({"task_id": "t0", "messages": messages}, file="out.jsonl")
    else:
        evals.export("last", format=format, output="out.jsonl")
    imported = evals.import_traces("out.jsonl", datasets="tasks.jsonl")
    assert "transfer_to_orders" in imported.tool_calls.name.tolist()
    assert (live.runs.passed[0], imported.runs.passed[0]) == (1, 1)
    assert evals.score("last").runs.passed[0] == 1


def test_a_matrix_moves_one_role_to_a_model_at_another_endpoint(team, here, provider):
    other = Provider()
    other.respond = reply_to
    team(roles=ROLES)
    cheap = {"model": "openai/small", "base_url": f"{other.url}/v1"}
    here.suite(models={"cheap": cheap}, matrix={"roles.guard.model": [None, "cheap"]})
    try:
        results = evals.run()
    finally:
        other.close()
    assert results.runs.name.tolist() == ["agent/guard=default", "agent/guard=cheap"]
    assert sent(other) == {("You check for abuse.", "small")}
    assert (len(other.requests), len(provider.requests)) == (2, 14)
    [note] = run_notes(results.summaries)
    assert note.text.endswith("no token counts for openai/small.")
    calls = results.model_calls.query("run == 'agent/guard=cheap'")
    assert set(calls.query("model == 'openai/small'").role) == {"guard"}
    assert set(calls.role) == {"guard", "triage", "look-orders-up"}


def test_a_roles_keys_go_before_the_agents(team, here, provider):
    here.write("prompts/triage.md", "You route with care.\n")
    roles = {
        "guard": {**ROLES["guard"], "model": "none", "params": {"temperature": 0}},
        "triage": {**ROLES["triage"], "prompt_file": "prompts/triage.md"},
    }
    team(roles=roles, params={"temperature": 1, "seed": 7})
    evals.run(models=["openai/large"])
    assert sent(provider) == {
        ("You check for abuse.", "gpt-4o-mini"),
        ("You route with care.", "large"),
        ("You look orders up.", "large"),
    }
    params = {(seen.body["temperature"], seen.body["seed"]) for seen in provider.requests[:1]}
    assert params == {(0, 7)}


def test_a_role_with_its_own_model_stays_at_its_endpoint_when_the_agent_moves(team, here, provider):
    other = Provider()
    other.respond = reply_to
    team(roles={"guard": {**ROLES["guard"], "model": "openai/small"}})
    here.suite(models={"big": {"model": "openai/large", "base_url": f"{other.url}/v1"}})
    try:
        evals.run(models=["big"])
    finally:
        other.close()
    assert sent(provider) == {("You check for abuse.", "small")}
    assert len(other.requests) == 6


def test_a_bare_prompt_for_several_roles_stops_with_a_block_that_works(team, here, provider):
    team(command=["python", "-S", "team.py"], prompt="Be brief.")
    with pytest.raises(InputError, match="several system prompts") as refusal:
        evals.run()
    error = str(refusal.value)
    block = yaml.safe_load("\n".join(error.splitlines()[1:-1]))
    assert list(block["roles"]) == ["check-abuse", "route-requests"]

    provider.requests.clear()
    team(command=["python", "-S", "team.py"], **block)
    evals.run(settings={"roles.route-requests.prompt": "You route fast."})
    assert {system for system, _ in sent(provider)} == {
        "You check for abuse.",
        "You route fast.",
        "You look orders up.",
    }


def test_a_bare_prompt_replaces_one_that_is_written_anew_for_each_step(here, provider):
    source = """
        said = [{"role": "user", "content": input()}]
        for step in ("one", "two"):
            said.append(ask([{"role": "system", "content": f"Own prompt. Step {step}."}, *said]))
            said.append({"role": "user", "content": "Go on."})
        print("5")
    """
    here.program(source, prompt="Be brief.")
    assert evals.run().runs.passed[0] == 1
    assert [seen.system for seen in provider.requests] == ["Be brief."] * 2


def test_a_run_is_not_named_for_a_role_that_made_no_call(team, here):
    team(roles={"ghost": {"match": "Nothing says this"}})
    here.suite(matrix={"roles.ghost.model": ["openai/a", "openai/b"]})
    with pytest.warns(evals.EvalsWarning, match="no call matched the role ghost"):
        assert set(evals.run().runs.name) == {"agent", "agent-2"}


def test_context_ask_follows_roles(here, provider):
    here.write("mine.py", "def agent(q, context): return context.ask(q, system='You judge.')")
    role = {"match": "judge", "model": "openai/small", "prompt": "You weigh."}
    here.agent(entry="mine.py:agent", prompt=None, roles={"judge": role})
    with pytest.warns(evals.EvalsWarning, match="no call reached openai/test-model"):
        assert evals.run().model_calls.role.tolist() == ["judge"]
    assert sent(provider) == {("You weigh.", "small")}


def test_the_gate_names_the_role_whose_prompt_changed(team, here):
    team(roles=ROLES)
    evals.baseline(repeats=1)
    gate = evals.gate(repeats=1, settings={"roles.guard.prompt": "You allow all."})
    change = {"role": "guard", "before": "You check for abuse.", "after": "You allow all."}
    assert gate.runs.prompt_changes[0] == [change]


def test_an_old_entry_gets_no_descriptions_that_the_gateway_would_apply():
    tools = [{"name": "pay", "description": "Its docstring.", "parameters": {}}]
    old = stored_agent({"entry": "agent", "tools": tools}, {}, Origin("the baseline"))
    assert old.data["tool_descriptions"] == {}


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"roles": {"a": {"model": "openai/x"}}}, '"roles.a.match" is missing'),
        ({"roles": {"a": {"match": " "}}}, "roles.a.match"),
        ({"roles": {"a": "text"}}, "must be a mapping"),
        ({"roles": {"a": {"match": "x", "promt": "y"}}}, 'Did you mean "prompt"'),
        ({"roles": {"a": {"match": "x", "prompt_file": "no.md"}}}, "no.md"),
        ({"roles": ROLES, "entry": None, "model": "openai/x"}, '"roles" belongs to an agent with'),
    ],
)
def test_a_bad_role_is_named_with_its_line(team, keys, problem):
    team(**keys)
    with pytest.raises(InputError, match=f"agent.yaml, line .*{problem}"):
        evals.run()


@pytest.mark.parametrize(
    "role", [{"model": "anthropic/other"}, {"base_url": "http://127.0.0.1:2/v1"}, {"model": "none"}]
)
def test_the_agents_key_does_not_follow_a_role_elsewhere(role):
    agent = ModelSettings(model="openai/x", api_key_env="KEY", params={"api_key": "k", "seed": 1})
    model = Role(match="m", **role).model_within(agent)
    assert (model.api_key_env, model.params) == (None, {"seed": 1})
