"""Reasoning stays in the trace, and is no part of what anybody reads as the answer."""

import pytest

import evals
from evals.util.reasoning import split_reasoning
from tests.support.provider import Tokens, call, say

HARMONY = "<|channel|>analysis<|message|>R<|end|><|start|>assistant<|channel|>final<|message|>A"


@pytest.mark.parametrize(
    "text",
    [
        *(f"<{tag}>R</{tag}>\nA" for tag in ("think", "THINKING", "reasoning", "seed:think")),
        "R\n</think>\n\nA",
        "R </think> A",
        "A <think>R</think>",
        "A\n<think>R",
        "[THINK]R[/THINK]A",
        "◁think▷R◁/think▷A",
        "<think>R</think><response>A</response>",
        "<|begin_of_thought|>R<|end_of_thought|><|begin_of_solution|>A<|end_of_solution|>",
        "<|channel>thought\nR<channel|>A",
        HARMONY,
    ],
)
def test_each_form_is_told_from_the_answer(text):
    assert split_reasoning(text) == ("A", "R")


@pytest.mark.parametrize(
    "text",
    [
        " I think so. ",
        "Wrap it in <think> and </think> tags.",
        "Write <think>...</think> around it.",
        'The tag is "</think>".',
        "Use `<think>`.",
        "```xml\n<reasoning>x</reasoning>\n```",
        '{"reason": "It has a stray</think>Tag.", "verdict": "pass"}',
        "<response>A</response>",
    ],
)
def test_a_tag_that_is_mentioned_or_quoted_hides_nothing(text):
    assert split_reasoning(text) == (text, "")


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        ("<think>5?</think>I cannot say.", ("failed", "answered", "I cannot say.")),
        ("<think>It is 5", ("failed", "empty_reply", "")),
        ("4? No.</think>5", ("passed", "answered", "5")),
    ],
)
def test_scores_go_by_the_answer_and_the_trace_keeps_the_rest(here, provider, own, reply, ending):
    provider.script(say(reply))
    results = evals.run(settings={"entry": lambda question: reply} if own else {})
    assert tuple(results.trials.loc[0, ["status", "stop_reason", "output"]]) == ending
    assert results.trace("t1").messages[-1].content == reply


def test_a_reviewer_and_a_simulated_user_neither_see_reasoning_nor_speak_it(here, provider):
    here.agent(reflection="Be right.")
    here.tasks({"input": "Hi", "expected": "5", "user": {"goal": "Add.", "max_turns": 1}})

    def respond(seen):
        if "APPROVED" in seen.system:
            return say("<think>SECRET</think>APPROVED")
        if "You play" in seen.system:
            return say("<think>SECRET, not ###DONE### yet</think>And 2 + 3?")
        return say("<think>SECRET</think>5")

    provider.respond = respond
    assert evals.run().trace("1").steps == 2
    heard = [m for seen in provider.requests for m in seen.messages if m["role"] == "user"]
    assert "And 2 + 3?" in str(heard)
    assert "SECRET" not in str(heard)


def test_an_own_agents_answer_that_is_a_call_of_its_tool_is_no_answer(here, provider):
    body = {"model": "m", "messages": [{"role": "user", "content": "x"}]}
    body["tools"] = [
        {"type": "function", "function": {"name": "double", "parameters": {"type": "object"}}}
    ]
    here.program(f"print(post({body})[1]['choices'][0]['message']['content'])")
    provider.script(say('<tool_call>{"name": "double", "arguments": {"n": 5}}</tool_call>'))
    assert evals.run().trials.stop_reason.tolist() == ["call_as_text"]


def signed(seen):
    blocks = (m["content"] for m in seen.messages if m["role"] == "assistant")
    return [any(block["type"] == "thinking" for block in content) for content in blocks]


def test_thinking_blocks_are_not_sent_after_another_history(here, provider):
    anthropic = {"model": "anthropic/claude-sonnet-5-5", "base_url": provider.url}
    compaction = {"strategy": "drop", "context_window": 1000, "keep_steps": 1}
    here.agent(**anthropic, params={"reasoning_effort": "low"}, compaction=compaction)
    large = call("ping", tokens=Tokens(input=900))
    provider.sequence(call("ping"), large, call("ping"), say("5"))
    evals.run()
    assert [signed(seen) for seen in provider.requests] == [[], [True], [False], [False, True]]
    provider.script(say("5"))
    run = evals.load().runs.id[0]
    for settings, kept in (({}, True), ({"prompt": "Be long."}, False)):
        evals.fork(run, "t1", step=2, settings=settings)
        assert signed(provider.requests[-1]) == [kept]
