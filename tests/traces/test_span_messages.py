from json import dumps

import pytest

import evals
from evals.interop import otlp
from tests.interop.otlp_documents import (
    ANSWER,
    ANSWERED,
    ASKED,
    CHAT,
    QUESTION,
    chat,
    document,
    logs,
    said,
    span,
)

ARGUMENTS = {"id": 41}
PART = {"type": "tool_call", "id": "c", "name": "track", "arguments": ARGUMENTS}
CALLING = {"role": "assistant", "parts": [PART]}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "left"}]}
PARTS = [said("system", "Be brief."), ASKED, CALLING, RESULT, said("assistant", ANSWER)]
FUNCTION = {"name": "track", "arguments": dumps(ARGUMENTS)}
OPENAI = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": QUESTION},
    {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": FUNCTION}]},
    {"role": "tool", "tool_call_id": "c", "content": "left"},
    {"role": "assistant", "content": ANSWER},
]
TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "track"}
RAN = TOOL | {"gen_ai.tool.call.arguments": ARGUMENTS, "gen_ai.tool.call.result": "left"}


def trace_of(*spans, beside=()):
    [trial] = otlp.read([document(*spans), *beside], {}).trials
    return trial.trace


def calls_of(trace):
    return [(call.name, call.arguments, call.result) for call in trace.tool_calls]


def with_blocks(calling, result, text=lambda text: {"type": "text", "text": text}):
    contents = [text("Be brief."), text(QUESTION), calling, result, text(ANSWER)]
    roles = ["system", "user", "assistant", "user", "assistant"]
    return [{"role": role, "content": [one]} for role, one in zip(roles, contents, strict=True)]


def flat(prefix, value):
    if isinstance(value, str):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, one in items for k, v in flat(f"{prefix}.{key}", one).items()}


def event_each(n, messages=OPENAI):
    sent = [(f"gen_ai.{m['role']}.message", m) for m in messages[:n]]
    return [*sent, ("gen_ai.choice", {"index": 0, "message": messages[n]})]


def as_text(n):
    return chat(PARTS[:n], PARTS[n]), []


def structured(n):
    messages = {"gen_ai.input.messages": PARTS[1:n], "gen_ai.output.messages": [PARTS[n]]}
    return CHAT | messages | {"gen_ai.system_instructions": PARTS[0]["parts"]}, []


def plain_instructions(n):
    return chat(PARTS[1:n], PARTS[n]) | {"gen_ai.system_instructions": "Be brief."}, []


def details_event(n):
    return {}, [("gen_ai.client.inference.operation.details", structured(n)[0])]


def message_events(n):
    return CHAT, event_each(n)


def azure_events(n):
    return CHAT, [(name, {"gen_ai.event.content": dumps(body)}) for name, body in event_each(n)]


def strands_events(n):
    use = {"toolUse": {"toolUseId": "c", "name": "track", "input": ARGUMENTS}}
    result = {"toolResult": {"toolUseId": "c", "content": [{"text": "left"}]}}
    messages = with_blocks(use, result, lambda text: {"text": text})
    sent = [(f"gen_ai.{m['role']}.message", {"content": dumps(m["content"])}) for m in messages]
    return CHAT, [*sent[:n], ("gen_ai.choice", {"message": dumps(messages[n]["content"])})]


def prompt_and_completion(n):
    messages = {"gen_ai.prompt": dumps(OPENAI[:n]), "gen_ai.completion": dumps([OPENAI[n]])}
    return {"gen_ai.system": "openai"} | messages, []


def content_events(n):
    values = prompt_and_completion(n)[0]
    kinds = ("prompt", "completion")
    return CHAT, [(f"gen_ai.content.{k}", {f"gen_ai.{k}": values[f"gen_ai.{k}"]}) for k in kinds]


def numbered(n, messages=OPENAI):
    values = flat("gen_ai.prompt", messages[:n]) | flat("gen_ai.completion", [messages[n]])
    return {"llm.request.type": "chat"} | {
        key.replace(".function.", "."): value for key, value in values.items()
    }, []


def numbered_anthropic(n):
    use = {"type": "tool_use", "id": "c", "name": "track", "input": ARGUMENTS}
    blocks = with_blocks(use, {"type": "tool_result", "tool_use_id": "c", "content": "left"})
    return numbered(n, [{**m, "content": dumps(m["content"])} for m in blocks])


def logfire(n):
    return CHAT | {"events": dumps([{"event.name": k, **body} for k, body in event_each(n)])}, []


def vercel(n):
    use = {"type": "tool-call", "toolCallId": "c", "toolName": "track", "input": ARGUMENTS}
    result = {"type": "tool-result", "toolCallId": "c", "output": {"type": "text", "value": "left"}}
    reply = {"ai.response.toolCalls": dumps([use])} if n == 2 else {"ai.response.text": ANSWER}
    sent = {"ai.prompt.messages": dumps(with_blocks(use, result)[:n])}
    return {"ai.operationId": "ai.generateText.doGenerate"} | sent | reply, []


@pytest.mark.parametrize(
    "form",
    [
        *(as_text, structured, plain_instructions, details_event, message_events, azure_events),
        *(strands_events, prompt_and_completion, content_events, numbered, numbered_anthropic),
        *(logfire, vercel),
    ],
)
def test_every_form_gives_the_same_conversation_with_its_untraced_call(form):
    trace = trace_of(span(1, *form(2)), span(2, *form(4)))
    assert [m.content for m in trace.messages] == ["Be brief.", QUESTION, "", "left", ANSWER]
    assert [m.role for m in trace.messages] == [m["role"] for m in OPENAI]
    assert calls_of(trace) == [("track", ARGUMENTS, "left")]
    assert (trace.stop_reason, trace.output, trace.steps) == ("answered", ANSWER, 2)


@pytest.mark.parametrize(
    "answer",
    [
        "42",
        '"quoted"',
        '{"role": "admin"}',
        '{"message": "Hello"}',
        '[{"text": "Paris", "label": "city"}]',
        '[{"type": "city", "name": "Paris"}]',
        "[1, 2]",
        "[]",
        "[see the note",
    ],
)
@pytest.mark.parametrize("key", ["gen_ai.completion", "gen_ai.completion.0.content"])
def test_an_answer_that_looks_like_json_stays_as_it_was_written(key, answer):
    assert trace_of(span(1, CHAT | {"gen_ai.prompt": QUESTION, key: answer})).output == answer


def test_reasoning_and_other_choices_are_no_part_of_the_answer():
    thought = {"role": "assistant", "parts": [{"type": "reasoning", "content": "Lost?"}]}
    trace = trace_of(span(1, chat([ASKED], thought, PARTS[4], said("assistant", "Other."))))
    assert (trace.output, trace.messages[-1].reasoning) == (ANSWER, "Lost?")


@pytest.mark.parametrize(
    "other",
    [
        {"gen_ai.request.model": "e", "gen_ai.usage.input_tokens": 3},
        {"ai.operationId": "ai.generateText", "ai.model.id": "m", "ai.response.text": "x"},
        {"traceloop.span.kind": "workflow", "traceloop.entity.name": "desk"},
        {"events": "[1, 2]", "gen_ai.prompt.name": "greeting"},
    ],
)
def test_spans_that_are_no_call_add_nothing(other):
    assert len(trace_of(span(1, ANSWERED), span(2, other)).events) == 2


@pytest.mark.parametrize(
    "tool",
    [
        (RAN, []),
        (TOOL | {"gen_ai.tool.call.id": "c"}, []),
        (RAN | {"gen_ai.tool.call.arguments": '{"id": 4'}, []),
        (RAN | {"gen_ai.tool.name": "desk.track", "gen_ai.tool.call.id": "c"}, []),
        (TOOL, [("gen_ai.choice", {"message": '[{"text": "left"}]'})]),
        (
            {
                "traceloop.span.kind": "tool",
                "traceloop.entity.name": "track",
                "traceloop.entity.input": dumps({"args": [41], "kwargs": {}}),
                "traceloop.entity.output": "left",
            },
            [],
        ),
    ],
)
def test_a_traced_call_counts_once_and_takes_what_it_lacks_from_the_messages(tool):
    trace = trace_of(span(1, *as_text(2)), span(2, *tool), span(3, *as_text(4)))
    assert calls_of(trace) == [("track", ARGUMENTS, "left")]
    assert trace.tool_calls[0].started_at == 20


@pytest.mark.parametrize(
    "cut",
    [
        TOOL | {"gen_ai.tool.call.arguments": '{"id": 4'},
        {"openinference.span.kind": "TOOL", "tool.name": "track", "input.value": '{"id": 4'},
    ],
)
def test_arguments_that_were_cut_short_come_from_the_reply_or_make_the_trace_partial(cut):
    assert trace_of(span(1, cut)).gaps == ["The span of track has its arguments cut short."]
    asked = trace_of(span(1, *as_text(2)), span(2, cut))
    assert (asked.gaps, asked.tool_calls[0].arguments) == ([], ARGUMENTS)


def test_a_call_in_the_last_reply_has_no_result():
    assert calls_of(trace_of(span(1, *as_text(2)))) == [("track", ARGUMENTS, None)]


def test_a_call_that_two_layers_traced_counts_once():
    trace = trace_of(
        span(1, CHAT | {"gen_ai.usage.prompt_tokens": 7}, during=(0, 9)),
        span(2, *numbered(2), parent=1, during=(1, 2)),
        span(3, RAN, parent=1, during=(3, 6)),
        span(4, TOOL, parent=3, during=(4, 5)),
        span(5, *as_text(4), during=(10, 13)),
        beside=[document(span(6, *numbered(4), during=(11, 12)), library="other")],
    )
    counted = [(call.step, call.purpose, call.usage.input_tokens) for call in trace.model_calls]
    assert counted == [(1, "agent", 7), (2, "agent", None)]
    assert calls_of(trace) == [("track", ARGUMENTS, "left")]


def test_equal_calls_side_by_side_or_within_a_tool_are_separate():
    twins = [span(n, one, during=(n, 9 - n)) for n, one in enumerate([RAN, RAN, CHAT, CHAT], 1)]
    trace = trace_of(*twins)
    assert (len(trace.tool_calls), trace.steps) == (2, 2)
    within = [span(n, one, parent=n - 1, during=(n, 9 - n)) for n, one in [(2, RAN), (3, CHAT)]]
    assert trace_of(span(1, CHAT, during=(0, 9)), *within).steps == 2


def test_calls_to_two_providers_at_once_are_separate():
    other = document(span(2, CHAT | {"gen_ai.request.model": "x"}, during=(2, 3)), library="x")
    assert trace_of(span(1, CHAT, during=(1, 4)), beside=[other]).steps == 2


def test_a_model_span_that_stays_open_over_its_tool_comes_first():
    first = [span(1, *as_text(2), during=(0, 9)), span(2, RAN, parent=1, during=(3, 4))]
    assert len(trace_of(*first, span(3, *as_text(4))).tool_calls) == 1


def test_the_agents_span_gives_the_messages_that_its_calls_lack():
    agent = ANSWERED | {"gen_ai.operation.name": "invoke_agent"}
    trace = trace_of(span(1, agent, during=(0, 30)), span(2, CHAT, parent=1))
    assert (trace.messages[0].content, trace.output, trace.steps) == (QUESTION, ANSWER, 1)


PLAIN = CHAT | {"gen_ai.prompt.0.content": QUESTION}
LONG = (ANSWER * 50)[:300]
NO_ANSWER = ("unscored", None)
ENDINGS = [
    (ANSWERED, ("passed", "answered")),
    (PLAIN | {"gen_ai.completion.0.content": LONG}, ("passed", "answered")),
    (PLAIN, NO_ANSWER),
    (PLAIN | {"gen_ai.completion.0.role": "assistant"}, NO_ANSWER),
    (PLAIN | {"gen_ai.completion.0.content": "__REDACTED__"}, NO_ANSWER),
    (PLAIN | {"gen_ai.completion.0.content": LONG[:256]}, NO_ANSWER),
    (PLAIN | {"gen_ai.completion.0.content": LONG, "other": "x" * 300}, NO_ANSWER),
    (PLAIN | {"gen_ai.completion": dumps([OPENAI[4]])[:-4]}, NO_ANSWER),
    (ANSWERED | {"gen_ai.output.messages": dumps([PARTS[4]])[:-6]}, NO_ANSWER),
    (chat([ASKED], {"role": "assistant", "parts": [{"type": "text"}]}), NO_ANSWER),
    (chat([ASKED], said("assistant", "")), ("failed", "empty_reply")),
    (chat([ASKED], said("assistant", ANSWER, finish_reason="length")), ("failed", "length")),
    (ANSWERED | {"gen_ai.response.finish_reasons": ["MAX_TOKENS"]}, ("failed", "length")),
    (ANSWERED | {"ai.response.finishReason": "content-filter"}, ("failed", "refusal")),
    (ANSWERED | {"gen_ai.response.finish_reasons": ["error"]}, ("error", "error")),
]


@pytest.mark.filterwarnings("ignore:.*had errors")
def test_a_trial_ends_as_its_spans_show_and_keeps_that_when_exported(here):
    spans = [span(1, values) | {"traceId": f"{n:032x}"} for n, (values, _) in enumerate(ENDINGS)]
    here.write("spans.json", dumps(document(*spans)))
    here.tasks({"input": QUESTION, "expected": "depot"})
    evals.import_traces("spans.json", datasets="tasks.jsonl", progress=False)
    evals.import_traces(evals.export(format="otlp", output="again.jsonl"), progress=False)
    rows = here.rows("SELECT status, stop_reason FROM _trials ORDER BY id")
    assert [tuple(row.values()) for row in rows] == [ending for _, ending in ENDINGS] * 2


def test_an_earlier_reply_is_not_taken_for_one_that_was_not_recorded():
    trace = trace_of(span(1, ANSWERED), span(2, CHAT))
    assert (trace.output, trace.stop_reason) == (None, None)


def test_the_whole_messages_of_a_request_that_was_cut_are_kept():
    cut = dumps([ASKED, said("user", "And the next one?")])[:-9]
    trace = trace_of(span(1, ANSWERED | {"gen_ai.input.messages": cut}))
    assert [message.content for message in trace.messages] == [QUESTION, ANSWER]


def test_log_records_in_a_file_of_their_own_join_their_spans(here):
    here.write("spans.json", dumps(document(span(1, CHAT), span(2, CHAT))))
    here.tasks(logs(1, *event_each(2)), logs(2, *event_each(4)), file="logs.jsonl")
    with pytest.raises(evals.InputError, match="the file of their spans"):
        evals.import_traces("logs.jsonl", progress=False)
    evals.import_traces("logs.jsonl", "spans.json", progress=False)
    assert (here.row("trials")["output"], here.row("tool_calls")["result"]) == (ANSWER, "left")


def test_an_entrys_spans_are_read_with_their_events_and_each_call_once(here):
    from opentelemetry.trace import get_tracer

    def entry(question):
        tracer = get_tracer("test")
        with tracer.start_as_current_span("chat", attributes=CHAT) as current:
            for name, fields in azure_events(2)[1]:
                current.add_event(name, fields)
        with tracer.start_as_current_span("outer", attributes=TOOL):
            tracer.start_span("inner", attributes=TOOL | {"tool_response": "left"}).end()
        return ANSWER

    evals.run(agents=evals.Agent(entry=entry), datasets=[{"input": QUESTION}], progress=False)
    call = here.row("tool_calls")
    assert (call["arguments"], call["result"]) == ('{"id":41}', "left")
