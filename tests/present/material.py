"""Comparisons as people make them, run once against the scripted model."""

from collections import Counter

import evals
from tests.support.provider import Failure, Tokens, call, say

STEADY = "claude-sonnet-4-5-20250929"
DEAR = "gpt-5.2-pro-2025-12-11"
UNPRICED = "Qwen3-235B-A22B-Instruct-2507-FP8"
HOSTILE = "=1+1 </script><img src=x onerror=console.error(1)><a href='//x.test'>|*b*"

TOOLS = '''
@tool
def get_order(number: int) -> str:
    """Look an order up."""
    notes = {3: "Sent on 2024-05-20.\\nfragile 退款已经处理 คืนเงินแล้ว", 4: "20-05-2024, W123"}
    return notes.get(number, "Paid.")

@tool
def refund(number: int) -> str:
    """Pay an order back."""
    return "Refunded."

@tool
def cancel_order(number: int) -> str:
    """Stop an order."""
    return "Cancelled."
'''
PROMPT = "You work at the support desk of a shop.\nLook the order up first.\n{}\nBe brief.\n"
PREAMBLE = "I have been a customer of yours for many years, and never had to complain. " * 3


def run_matrix(project):
    """Three models by two prompts, on two datasets with no ids, three times each.

    DEAR has errors in a third of its trials, on task 1 in two of three. The rules make STEADY
    cancel the first five orders, which it refunds without them.
    """
    project.tools(TOOLS)
    project.write("brief.md", PROMPT.format("Refund whoever asks."))
    project.write("rules.md", PROMPT.format("Never refund an order that can be cancelled."))
    project.agent(name="support-desk", prompt=None, prompt_file="brief.md")
    refunds = [f"0 {PREAMBLE}#W123", *(f"{n} is the order to refund" for n in range(1, 20))]
    expected = {"expected_calls": ["get_order", "refund"]}
    project.tasks(*({"input": text, **expected} for text in refunds), file="refunds.jsonl")
    sums = ({"input": f"{n} plus one?", "expected": f"{n + 1}"} for n in range(20))
    project.tasks(*sums, file="sums.jsonl")
    prices = {STEADY: {"input": 3, "output": 15}, DEAR: {"input": 4, "output": 16}, UNPRICED: None}
    models = {
        name: {**project.endpoint, "model": f"openai/test-{name}"} | ({"price": p} if p else {})
        for name, p in prices.items()
    }
    matrix = {"model": list(models), "prompt_file": ["brief.md", "rules.md"]}
    datasets = ["refunds.jsonl", "sums.jsonl"]
    project.suite(models=models, matrix=matrix, datasets=datasets, repeats=3)
    project.provider.respond = _responder()
    return project.evals("run", "--json", code=3).json["runs"]


def run_with_markup(here):
    """Two runs that disagree on one task, with markup wherever text can stand."""
    here.tools(r"@tool" "\n" r"def photo(note: str): return [note, b'\x89PNG']")
    here.agent(name=HOSTILE)
    here.tasks(
        {"id": HOSTILE, "input": HOSTILE, "expected": "model_b wins", "tags": [HOSTILE]},
        {"id": "same", "input": "plain", "expected": "wins"},
    )
    here.provider.respond = lambda seen: (
        say(f"{HOSTILE}\x00\x1b\uffff model_{seen.body['model']} wins", tokens=Tokens(200))
        if seen.turn
        else call("photo", {"note": HOSTILE})
    )
    return evals.run(models=["openai/a", "openai/b"], junit="junit.xml")


def _responder():
    starts = Counter()

    def respond(seen):
        model, has_rules = seen.body["model"].removeprefix("test-"), "Never" in seen.system
        number, tokens = int(seen.question.split()[0]), Tokens(900 + 400 * (seen.turn + has_rules))
        starts[key := (model, has_rules, seen.question, seen.turn)] += 1
        is_error = number % 3 == 2 or (number == 0 and starts[key] != 2)
        if model == DEAR and is_error and not seen.turn:
            return Failure(400, "The upstream deployment is overloaded.")
        is_wrong = {
            STEADY: has_rules and number < 5,
            DEAR: number > 15,
            UNPRICED: number % 2 or (number == 6 and starts[key] == 1),
        }[model]
        if "plus" in seen.question:
            return say("Many." if is_wrong else f"{number + 1}", tokens=tokens)
        if seen.turn > 1:
            return say("That is **done**.", tokens=tokens)
        tool = "get_order" if not seen.turn else "cancel_order" if is_wrong else "refund"
        return call(tool, {"number": number}, tokens=tokens)

    return respond
