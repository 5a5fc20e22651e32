import pytest

from evals.core.events import ModelCall
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame
from evals.tools.effects import tools_used
from evals.traces.roles import Opening, is_handoff, name_roles

PREAMBLE = "# Context\nYou work for Acme. Be kind.\n"


def names(*trials):
    """Each trial is a task of its own, and lists its prompts, alone or with their tools."""
    uses = {}
    for number, prompts in enumerate(trials):
        for prompt in prompts:
            opening = Opening(*prompt) if isinstance(prompt, tuple) else Opening(prompt, ())
            uses.setdefault(opening, set()).add((f"t{number}", 1))
    return sorted(set(name_roles(uses).values()))


def test_roles_are_named_for_their_prompts():
    team = ["You route requests.", "You check for abuse. Say yes or no."]
    assert names(team) == names(*[team] * 20) == ["check-abuse", "route-requests"]


def test_roles_that_never_meet_are_told_apart_by_their_first_sentence():
    assert names(["You are the billing agent."], ["You are the refund agent."]) == [
        "billing-agent",
        "refund-agent",
    ]


@pytest.mark.parametrize("tools", [(), ("look",)])
def test_roles_with_one_preamble_are_named_for_what_follows_it(tools):
    team = [(f"{PREAMBLE}Summarise the text.", tools), f"{PREAMBLE}Translate it."]
    assert names(team, team) == ["summarise-text", "translate-it"]


@pytest.mark.parametrize("tasks", [1, 3, 30])
def test_documents_in_a_prompt_make_no_new_role(tasks):
    trials = [["Rewrite the query.", f"Answer from these.\n\nword{n} is so."] for n in range(tasks)]
    assert names(*trials) == ["answer-from-these", "rewrite-query"]


def test_a_name_in_the_first_sentence_makes_no_new_role():
    assert names(*([f"You help customer{n} today. Be brief."] for n in range(9))) == ["agent"]


def test_one_prompt_with_other_tools_is_another_role():
    team = [("Do the work.", ("read",)), ("Do the work.", ("write",))]
    assert len(names(team)) == 2
    assert names(team) == names(team[::-1], team)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("transfer_to_billing", {}, True),
        ("transfer_to_agent", {"agent_name": "billing"}, True),
        ("transfer_back_to_supervisor", {}, True),
        ("handoff_to_refund_agent", {"order": 7}, True),
        ("transfer_to_savings", {"amount": 5}, False),
        ("transfer_to_human_agents", {"summary": "Angry."}, False),
        ("transfer_money", {}, False),
    ],
)
def test_a_handoff_is_told_from_a_transfer(name, arguments, expected):
    assert is_handoff(name, arguments) is expected
    reply = Message("assistant", requests=(ToolRequest.read("c", name, arguments),))
    assert tools_used([ModelCall(1, "m", Frame(), (), reply)]) == ([] if expected else [name])
