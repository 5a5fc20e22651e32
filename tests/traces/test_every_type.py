"""What a reader does not know to be text or reasoning is kept, as a call or as a gap."""

import json
import typing

import pytest
from pydantic.alias_generators import to_snake

import evals
from evals.interop import message_lists
from evals.models.wire import WIRES
from evals.traces.messages import kinds
from evals.traces.messages.parts import read_parts
from evals.traces.tool_schemas import is_offered, read_tools, tools_added
from evals.traces.transcript import trace_of_messages
from tests.interop.otlp_documents import ASKED, said, span
from tests.interop.otlp_documents import chat as chat_span
from tests.support.provider import say
from tests.traces.test_retrieval_spans import exported_and_imported
from tests.traces.test_span_messages import calls_of, trace_of

# The fields of google-genai's `Part` that hold something, and a field of each other kind.
GEMINI_PARTS = {
    "functionCall": "requests",
    "executableCode": "requests",
    "toolCall": "requests",
    "functionResponse": "results",
    "codeExecutionResult": "results",
    "toolResponse": "results",
    **dict.fromkeys(("inlineData", "fileData", "videoMetadata", "audioTranscription")),
    "newThing": "gaps",
}
DONE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "5"}]}
NEW = {"type": "teleport", "to": "mars"}


def leaves(hint):
    if typing.get_origin(hint) is typing.Annotated:
        return leaves(typing.get_args(hint)[0])
    inner = typing.get_args(hint)
    return [leaf for one in inner for leaf in leaves(one)] if inner else [hint]


def declared_types(union):
    for member in leaves(union):
        if issubclass(member, dict):
            hint = typing.get_type_hints(member)["type"]
        else:
            hint = member.model_fields["type"].annotation
        yield from (name for name in leaves(hint) if isinstance(name, str))


def test_every_type_that_the_sdks_declare_is_known():
    from anthropic.types import beta as anthropic
    from openai.types import beta, chat, responses

    unions = [
        *(
            responses.ResponseOutputItem,
            responses.ResponseInputItem,
            responses.ResponseInputContent,
        ),
        *(beta.BetaResponseOutputItem, beta.BetaResponseInputItem),
        *(chat.ChatCompletionContentPartParam, anthropic.BetaContentBlock),
        anthropic.BetaContentBlockParam,
    ]
    declared = {name for union in unions for name in declared_types(union)} - {"message"}
    assert len(declared) > 60
    for name in declared:
        content = read_parts([{"type": name, "id": "1", "text": "words"}])
        assert not content.gaps, name
        if any(word in name for word in ("call", "tool_use", "tool_result", "approval", "program")):
            assert content.requests or content.results, name


@pytest.mark.parametrize(("key", "kept"), GEMINI_PARTS.items())
def test_every_part_of_gemini_is_known(key, kept):
    for spelling in (key, to_snake(key)):
        content = read_parts([{spelling: {"id": "1"}, "thoughtSignature": "x", "text": None}])
        found = [name for name in ("requests", "results", "gaps") if getattr(content, name)]
        assert found == ([kept] if kept else [])


def replied(wire, *documents):
    return trace_of_messages([WIRES[wire].read_response(one).message for one in documents])


def outcomes(trace):
    return [(call.name, call.arguments, call.result, call.error) for call in trace.tool_calls]


@pytest.mark.parametrize(
    ("items", "outcome"),
    [
        (
            [{"type": "apply_patch_call", "call_id": "1", "operation": {"path": "a"}}],
            ("apply_patch", {"path": "a"}, None, None),
        ),
        (
            [{"type": "code_interpreter_call", "id": "1", "code": "x", "outputs": ["2"]}],
            ("code_interpreter", {"code": "x"}, '["2"]', None),
        ),
        (
            [{"type": "file_search_call", "id": "1", "queries": ["q"], "status": "completed"}],
            ("file_search", {"queries": ["q"]}, "", None),
        ),
        (
            [{"type": "image_generation_call", "id": "1", "action": "edit", "result": "AA"}],
            ("image_generation", {"action": "edit"}, "", None),
        ),
        (
            [{"type": "mcp_call", "id": "1", "name": "drop", "arguments": "{}", "error": "no"}],
            ("drop", {}, None, "no"),
        ),
        (
            [
                {"type": "program", "id": "1", "call_id": "c", "code": "1+1"},
                {"type": "program_output", "id": "2", "call_id": "c", "result": "2"},
            ],
            ("program", {"code": "1+1"}, "2", None),
        ),
        (
            [
                {"type": "tool_search_call", "id": "1", "arguments": {"q": "a"}},
                {"type": "tool_search_output", "id": "2", "tools": []},
            ],
            ("tool_search", {"q": "a"}, "[]", None),
        ),
    ],
)
def test_a_built_in_tool_has_its_arguments_and_its_result(items, outcome):
    trace = replied("responses", {"output": [*items, DONE]})
    assert (outcomes(trace), trace.gaps, trace.output) == ([outcome], [], "5")


def test_a_call_that_was_approved_counts_once():
    call = {"name": "drop", "arguments": "{}"}
    asked = {"type": "mcp_approval_request", "id": "a", **call}
    ran = {"type": "mcp_call", "id": "m", "approval_request_id": "a", "output": "gone", **call}
    assert calls_of(replied("responses", {"output": [asked]})) == [("drop", {}, None)]
    trace = replied("responses", {"output": [asked]}, {"output": [ran, DONE]})
    assert calls_of(trace) == [("drop", {}, "gone")]


def test_a_hosted_result_may_come_in_a_later_reply_and_needs_a_call():
    use = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}}
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    result = {"type": "web_search_tool_result", "tool_use_id": "s", "content": failure}
    trace = replied("messages", {"content": [use]}, {"content": [result]})
    assert outcomes(trace) == [("web_search", {"query": "q"}, None, json.dumps(failure))]
    assert "a call that was not seen" in replied("messages", {"content": [result]}).gaps[0]


def test_the_calls_of_every_choice_reach_the_agent():
    calling = {"tool_calls": [{"id": "c", "function": {"name": "drop", "arguments": "{}"}}]}
    for reason in ("stop", "content_filter"):
        choices = [{"message": {"content": "5"}, "finish_reason": reason}, {"message": calling}]
        trace = replied("chat", {"choices": choices})
        assert (calls_of(trace), trace.output) == ([("drop", {}, None)], "5")


def test_an_unknown_part_makes_a_gap_on_every_path():
    reply = {"role": "assistant", "content": [{"type": "text", "text": "5"}, NEW]}
    [logged] = message_lists.read([[reply]], {}).trials
    traced = trace_of(span(1, chat_span([ASKED], {"role": "assistant", "parts": [NEW]})))
    for trace in (
        replied("responses", {"output": [NEW, DONE]}),
        replied("messages", reply),
        replied("chat", {"choices": [{"message": reply}]}),
        logged.trace,
        traced,
        *exported_and_imported(traced),
    ):
        [reason] = trace.gaps
        assert "teleport" in reason
        assert "mars" in reason


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_our_loop_keeps_an_unknown_part_as_a_gap_also_when_replayed(here, provider, api):
    message = {"content": [{"type": "text", "text": "5"}, NEW]}
    here.agent(api=api)
    changes = {"choices": [{"message": message}], "output": [NEW, DONE]}
    provider.script(say("5", change=lambda document: document.update(changes)))
    for options in ({"record": "calls"}, {"replay": "calls"}):
        results = evals.run(progress=False, **options)
        trace = results.trace(here.column("trials", "task_id")[0])
        assert (trace.output, len(trace.gaps)) == ("5", 1)


def test_what_a_user_sends_makes_no_gap():
    parts = [NEW, *({"type": kind} for kind in kinds.MEDIA | kinds.MARKS)]
    messages = [{"role": "user", "content": parts}, {"role": "assistant", "content": parts[1:]}]
    [logged] = message_lists.read([messages], {}).trials
    traced = trace_of(span(1, chat_span([{"role": "user", "parts": parts}], messages[1])))
    assert logged.trace.gaps == traced.gaps == []


def test_langchains_arguments_and_failures_are_read():
    messages = [
        {"role": "assistant", "tool_calls": [{"id": "c", "name": "f", "args": {"a": 1}}]},
        {"role": "tool", "tool_call_id": "c", "content": "no", "status": "error"},
    ]
    [logged] = message_lists.read([messages], {}).trials
    tool = {"openinference.span.kind": "TOOL", "tool.name": "f", "input.value": '{"a": 1}'}
    wrapped = json.dumps({"type": "tool", "data": messages[1]})
    for trace in (
        logged.trace,
        trace_of(span(1, chat_span([ASKED], messages[0])), span(2, chat_span([ASKED, *messages]))),
        trace_of(span(1, tool | {"output.value": wrapped})),
    ):
        assert outcomes(trace) == [("f", {"a": 1}, None, "no")]


def test_a_span_has_the_calls_of_all_its_outputs():
    hosted = [
        {"type": "server_tool_call", "id": "s", "name": "find", "server_tool_call": {"q": 1}},
        {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": "none"},
    ]
    choices = said("assistant", "5"), {"parts": [*hosted, {"type": "text", "content": "6"}]}
    trace = trace_of(span(1, chat_span([ASKED], *choices)))
    assert (calls_of(trace), trace.output) == ([("find", {"q": 1}, "none")], "5")
    items = {
        "0.message.tool_calls.0.tool_call.function.name": "web_search_call",
        "1.message.contents.0.message_content.text": "5",
        "2.message.tool_calls.0.tool_call.function.name": "drop",
    }
    flat = {f"llm.output_messages.{key}": value for key, value in items.items()}
    trace = trace_of(span(1, {"openinference.span.kind": "LLM", **flat}))
    assert ([call.name for call in trace.tool_calls], trace.output) == (["web_search", "drop"], "5")


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ({"tools": [{"type": "namespace", "name": "crm", "tools": [{"name": "f"}]}]}, "f"),
        ({"tools": [{"functionDeclarations": [{"name": "f"}]}]}, "f"),
        ({"tools": [{"toolSpec": {"name": "f"}}]}, "f"),
        ({"tools": [{"googleSearch": {}}]}, "google_search"),
        ({"tools": [{"type": "computer_use_preview"}]}, "computer"),
        ({"tools": [{"type": "web_search_preview_2025_03_11"}]}, "web_search"),
        ({"functions": [{"name": "f"}]}, "f"),
        ({"input": [{"type": "additional_tools", "tools": [{"name": "f"}]}]}, "f"),
    ],
)
def test_offered_tools_are_read_in_every_shape(body, name):
    tools = read_tools([*body.get("tools", ()), *tools_added(body)])
    assert [tool.name for tool in tools] == [name]
    assert not is_offered("other", tools)
    assert is_offered("other", [*tools, *read_tools([{"type": "browser_toolset_20260801"}])])
