"""Replies that are alike down to their call ids each keep their own result."""

import pytest

from evals.core.trace import messages_in
from evals.traces.messages.chat import read_messages
from evals.traces.transcript import trace_of_messages
from tests.interop.otlp_documents import ANSWER, ASKED, chat, said, span
from tests.traces.test_span_messages import CALLING, RAN, trace_of


def result(text):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": text}]}


@pytest.mark.parametrize("results", ["abcd", "abab", "aaba", "aaaa"])
@pytest.mark.parametrize("window", [1, 2, 9])
@pytest.mark.parametrize("has_tool_spans", [False, True])
def test_each_request_keeps_the_results_that_it_held(results, window, has_tool_spans):
    held, spans = [results[:n][-window:] for n in range(len(results) + 1)], []
    for n, texts in enumerate(held):
        sent = [ASKED, *(message for text in texts for message in (CALLING, result(text)))]
        is_last = n == len(results)
        spans.append(span(2 * n + 1, chat(sent, said("assistant", ANSWER) if is_last else CALLING)))
        if has_tool_spans and not is_last:
            spans.append(span(2 * n + 2, RAN | {"gen_ai.tool.call.result": results[n]}))
    trace = trace_of(*spans)
    assert [(call.step, call.result) for call in trace.tool_calls] == list(enumerate(results, 1))
    requests = (messages_in(trace.events, call.context) for call in trace.model_calls)
    assert ["".join(m.content for m in one if m.role == "tool") for one in requests] == held


def test_a_logged_call_that_got_no_result_stays_in_the_trace():
    def calling(id, name):
        return {"role": "assistant", "tool_calls": [{"id": id, "function": {"name": name}}]}

    answer = {"role": "tool", "tool_call_id": "b", "content": "packed"}
    trace = trace_of_messages(read_messages([calling("a", "refund"), calling("b", "look"), answer]))
    calls = sorted((call.step, call.name, call.result) for call in trace.tool_calls)
    assert calls == [(1, "refund", None), (2, "look", "packed")]
