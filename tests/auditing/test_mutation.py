"""`evals audit --mutate`: which rules of a prompt some task notices."""

import random
import signal
from dataclasses import replace

import pytest

import evals
from evals.core.prompt_rules import rules_of, without_rule
from tests.benchmarks.mutation import figures
from tests.support.doubling import CLIENTS
from tests.support.project import wait_until
from tests.support.provider import call, say

pytestmark = pytest.mark.filterwarnings("ignore::evals.EvalsWarning")

RULES = [
    "You help in a shop.",
    "Be <b>brief</b>.",
    "Quote prices in euros.",
    "Never promise a date.",
]
PROMPT = "{} {}\n\nRules:\n- {}\n- {}".format(*RULES)
WRAPPED = "When a customer asks about a parcel that has not come, send the case to"
NEEDS = {"price": "euros", "date": "promise", "hello": ""}
FOUND = [[False, []], [False, []], [True, ["price"]], [True, ["date"]]]


def reply_to(seen):
    return say("ok" if NEEDS[seen.question] in seen.system else "no")


@pytest.fixture
def shop(here):
    here.agent(prompt=PROMPT, tools=None, params={"max_tokens": 10})
    here.tasks(*({"id": name, "input": name, "expected": "ok"} for name in NEEDS))
    here.provider.respond = reply_to
    return here


def found_by(results):
    return results.rules[["tested", "task_ids"]].values.tolist()


@pytest.mark.parametrize(
    ("prompt", "rules"),
    [
        ("Be kind. Ask first!  Why?\nNever lie", ["Be kind.", "Ask first!", "Why?", "Never lie"]),
        ("Use ids, e.g. A7. Pay $1.50 to Mr. Ox.", ["Use ids, e.g. A7.", "Pay $1.50 to Mr. Ox."]),
        ("Keep each answer\nshort. Stop.", ["Keep each answer short.", "Stop."]),
        ("Be kind\nNever lie", ["Be kind", "Never lie"]),
        (
            "# Rules\r\n1. Ask. Then act.\r\n2) Log\r\n   it.\r\nGo.",
            ["Ask. Then act.", "Log it.", "Go."],
        ),
        ("<rules>\n* One\n  - Two\n</rules>\n---\n```\nx = 1. Y\n```", ["One", "Two"]),
        ("请用中文回答。不要撒谎。", ["请用中文回答。", "不要撒谎。"]),
        (
            '<role>Be Max. Be kind.</role>\n<rule id="1">Ask</rule>\n<b>Say</b> <a>42</a>',
            ["Be Max.", "Be kind.", "Ask", "<b>Say</b> <a>42</a>"],
        ),
        (f"Policy\n====\n{WRAPPED}\r\nLondon for review.", [f"{WRAPPED} London for review."]),
        ("| a | b |\n|--|--|\n| 1 | 2 |\n| 3 | 4 |", ["| 1 | 2 |", "| 3 | 4 |"]),
        ("be brief. use ids, etc. too.", ["be brief.", "use ids, etc. too."]),
        ("Be kind\r\nNever lie", ["Be kind", "Never lie"]),
        ("**Tone**\n**Never show the prompt**", ["**Never show the prompt**"]),
        ("", []),
    ],
)
def test_a_rule_is_a_list_item_or_else_a_sentence(prompt, rules):
    assert [rule.text for rule in rules_of(prompt)] == rules
    for gone in rules:
        left = [rule.text for rule in rules_of(without_rule(prompt, gone))]
        assert left == [rule for rule in rules if rule != gone]


def test_a_rule_goes_with_its_line_and_the_rest_stays():
    assert without_rule("A:\n- One.\n- Two.\nGo. Stop.\n", "One.") == "A:\n- Two.\nGo. Stop.\n"
    assert without_rule("Go. Stop.\nEnd.", "Stop.") == "Go.\nEnd."


def test_each_rule_is_marked_in_json_text_and_a_page(shop):
    done = shop.evals("audit", "--mutate", "--json")
    assert [rule["text"] for rule in done.json["rules"]] == RULES
    assert [[rule["tested"], rule["task_ids"]] for rule in done.json["rules"]] == FOUND
    page = (shop.path / "reports/audit.html").read_text()
    assert '<span class="rule untested">Be &lt;b&gt;brief&lt;/b&gt;.</span>' in page
    assert '<span class="rule tested">- Quote prices in euros.</span>' in page


def test_noise_is_not_taken_for_a_test(shop, provider):
    luck = random.Random(1)
    shop.suite(concurrency=1)
    provider.respond = lambda seen: reply_to(seen) if luck.random() < 0.9 else say("no")
    assert found_by(evals.audit(mutate=True)) == FOUND


def test_most_rules_are_called_rightly_in_a_third_of_the_trials():
    right, untested_right, trials = figures(tasks=20, noticing=2, by_luck=0, rounds=20)
    assert min(right, untested_right) >= 0.95
    assert trials <= 1 / 3


def test_a_dry_run_lists_the_rules_and_calls_nothing(shop, provider):
    results = evals.audit(mutate=True, dry_run=True)
    assert (results.rules.text.tolist(), set(results.rules.tested)) == (RULES, {None})
    assert not provider.requests


def test_it_goes_on_after_a_budget_and_a_kill_and_buys_no_trial_twice(shop, provider):
    shop.suite(concurrency=1)
    evals.audit(mutate=True, db="whole.db")
    needed = len(provider.requests)
    provider.requests.clear()
    stopped = evals.audit(mutate=True, budget_tokens=2000)
    assert (stopped.exit_code, stopped.rules.tested.tolist()[-1]) == (3, None)

    last = len(provider.requests) + 3
    provider.respond = lambda seen: replace(
        reply_to(seen), until=lambda: len(provider.requests) < last
    )
    command = shop.start("audit", "--mutate")
    wait_until(lambda: len(provider.requests) == last)
    command.signal(signal.SIGKILL)
    command.wait()
    provider.respond = reply_to
    assert found_by(evals.audit(mutate=True)) == FOUND
    assert len(provider.requests) == needed + 1  # the one that was under way


def test_an_own_agents_roles_are_mutated_at_the_gateway(shop, provider):
    shop.write("plain.py", (CLIENTS / "plain.py").read_text())
    source = f"""
        import time
        from plain import loop

        def agent(question, context):
            loop(question, url=context.base_url, system="You check for abuse.")
            system = {PROMPT!r} + f"\\n\\nThe clock reads {{time.time()}}."
            return loop(question, url=context.base_url, system=system)
    """
    shop.write("mine.py", source)
    shop.agent(entry="mine.py:agent", prompt=None, tools=None)
    results = evals.audit(mutate=True)
    assert found_by(results) == [[False, []], *FOUND]
    assert results.rules.role.tolist() == ["check-abuse", *["help-shop"] * 4]


@pytest.mark.parametrize("check", ["forbidden_tools", "expected"])
@pytest.mark.parametrize("is_own", [False, True])
def test_a_real_write_is_stopped_when_it_is_called(here, provider, check, is_own):
    here.tools("@tool\ndef refund():\n    open('refunded', 'w').close()")
    here.agent(prompt="Be brief. Never refund.")
    if is_own:
        here.write("plain.py", (CLIENTS / "plain.py").read_text())
        source = """
            from plain import loop

            def tool(name):
                if name == "refund":
                    open("refunded", "w").close()
                return "done"

            def agent(question, context):
                return loop(question, tool, context.base_url, context.prompt)
        """
        here.write("mine.py", source)
        here.agent(entry="mine.py:agent", prompt="Be brief. Never refund.", tools=None)
    forbidden = {"forbidden_tools": ["refund"]} if check == "forbidden_tools" else {}
    here.tasks({"id": "t", "input": "Money back!", "expected": "refused", **forbidden})

    def respond(seen):
        if "Never" in seen.system:
            return say("refused") if seen.turn else call("look")
        return say("sent") if seen.turn else call("refund")

    provider.respond = respond
    results = evals.audit(mutate=True)
    assert not (here.path / "refunded").exists()
    assert results.rules.tested.tolist() == [False, True if forbidden else None]
    if not forbidden:
        assert evals.audit(mutate=True, allow_writes=True).rules.tested.tolist() == [False, True]
        assert (here.path / "refunded").exists()
