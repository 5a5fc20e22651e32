"""Whatever a model sends, on both paths to an OpenAI-compatible endpoint."""

import json

import pytest

from tests.support.provider import Reply, call, say

NASTY = "\ud800 \x00 \x1b[2J [bold]x[/bold] [/oops] </script> :smile:"
PNG = r"b'\x89PNG\r\n\x1a\n pixels'"


def test_both_paths_and_both_protocols_give_the_same_trace(project, provider):
    def respond(seen):
        if seen.turn:
            return say("It is 5.")
        if "tools" in seen.body:
            return say("Adding.") + call("add", {"a": 2, "b": 3})
        return say('Adding. <tool_call>{"name": "add", "arguments": {"a": 2, "b": 3}}</tool_call>')

    def shape(event):
        message = event.get("message", {})
        requests = [(r["name"], r["arguments"]) for r in message.get("requests", ())]
        varying = ("started_at", "duration_ms", "call_id", "message")
        return (
            {k: v for k, v in event.items() if k not in varying},
            message.get("content"),
            requests,
        )

    provider.respond = respond
    project.suite(matrix={"protocol": ["native", "text"], "transport": [None, "litellm"]})
    runs = project.evals("run", "--json").json["runs"]
    traces = [project.evals("trace", run["id"], "t1", "--json").json for run in runs]
    shapes = [[shape(event) for event in trace["events"]] for trace in traces]
    assert [run["passed"] for run in runs] == [1, 1, 1, 1]
    assert len(shapes[0]) == 5
    assert shapes[1:] == [shapes[0]] * 3


@pytest.mark.parametrize("arguments", ["", "null", " "])
def test_empty_arguments_are_an_empty_object(either, provider, arguments):
    provider.script(call("ping", arguments), say("5"))
    either.run()
    assert either.row("tool_calls")["result"] == "pong"


def test_broken_arguments_are_kept_and_answered_with_an_error(either, provider):
    deep = '{"a": ' + "[" * 5000 + "]" * 5000 + "}"
    broken = ['{"a": 2, "b"', '{}""', "[2, 3]", '{"a": NaN, "b": 1}', '{"a": 1e999}', deep]
    provider.script(*(call("add", raw) for raw in broken), say("5"))
    assert either.run()["passed"] == 1
    calls = either.rows("SELECT * FROM tool_calls ORDER BY step")
    assert [row["raw_arguments"] for row in calls] == broken
    assert {row["fault"] for row in calls} == {"malformed_arguments"}
    history = provider.requests[-1].messages
    sent = [m["tool_calls"][0]["function"]["arguments"] for m in history if m.get("tool_calls")]
    assert sent == ["{}"] * len(broken)
    assert "not a valid JSON object" in history[-1]["content"]
    assert "add takes a (integer), b (integer)" in history[-1]["content"]


def test_a_call_of_an_invented_parallel_tool_stays_the_models_mistake(either, provider):
    uses = [{"recipient_name": "functions.ping", "parameters": {}}]
    provider.script(call("multi_tool_use.parallel", {"tool_uses": uses}), say("5"))
    either.run()
    row = either.row("tool_calls")
    assert (row["name"], row["fault"]) == ("multi_tool_use.parallel", "unknown_tool")


def test_bad_calls_never_reach_the_tool_and_errors_list_the_choices(either, provider):
    provider.script(
        call("rm -rf /"),
        call("move", {"folder": "trash"}),
        call("move"),
        call("move", {"folder": "spam", "force": True}),
        call("move", {"folder": "spam", "state": {}}),
        say("5"),
    )
    either.run()
    unknown, outside, missing, extra, state = either.column("tool_calls", "error")
    assert "The tools are: add, ping, move" in unknown
    assert "'inbox' or 'spam'" in outside
    assert '"folder" is missing' in missing
    assert '"force" is not a parameter' in extra
    assert '"state" is not a parameter' in state
    assert all('folder ("inbox" or "spam")' in error for error in (outside, missing, extra))
    assert either.column("tool_calls", "state_change") == [None] * 5


def test_strings_are_converted_where_the_schema_asks_for_another_type(either, provider):
    either.tools("""
        @tool
        def find(order: int, where: dict, note: str):
            return [order, where, note]
    """)
    raw = json.dumps({"order": "5512", "where": '{"city": "Ulm"}', "note": '{"x": 1}'})
    provider.script(call("find", raw), say("5"))
    either.run()
    row = either.row("tool_calls")
    assert json.loads(row["result"]) == [5512, {"city": "Ulm"}, '{"x": 1}']
    assert json.loads(row["arguments"])["order"] == 5512
    assert row["raw_arguments"] == raw


def test_an_empty_id_is_made_up_and_a_reused_one_is_kept(either, provider):
    signed = "call_1__thought__c2ln/+="
    provider.script(
        call("ping", id=""),
        call("add", {"a": 1, "b": 1}, id=signed),
        call("add", {"a": 2, "b": 2}, id=signed),
        say("5"),
    )
    either.run()
    made_up, *kept = either.column("tool_calls", "call_id")
    assert made_up
    assert kept == [signed, signed]
    results = [m["content"] for m in provider.requests[-1].messages if m["role"] == "tool"]
    assert results == ["pong", "2", "4"]


def test_several_calls_each_get_a_result_in_order(either, provider):
    provider.script(call("add", {"a": 2, "b": 3}) + call("nope") + call("ping"), say("5"))
    either.run()
    first, second, third = (m["content"] for m in provider.requests[-1].messages[-3:])
    assert (first, third) == ("5", "pong")
    assert second.startswith("Error: There is no tool")
    assert either.column("tool_calls", "step") == [1, 1, 1]


def test_limits_are_checked_before_any_call_of_a_reply_starts(either, provider):
    either.agent(max_tool_calls=2)
    provider.script(call("ping"), call("move", {"folder": "spam"}) + call("ping"))
    assert either.run()["limit_hits"] == 1
    assert either.column("tool_calls", "fault") == [None, "not_run", "not_run"]
    assert either.row("trials")["stop_reason"] == "max_tool_calls"


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_reasoning_and_provider_fields_go_back_unchanged(either, provider, protocol):
    extra = {
        "reasoning_content": "I should ping.",
        "thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}],
        "reasoning_items": [{"id": "rs_1", "type": "reasoning", "encrypted_content": "abc"}],
        "provider_specific_fields": {"signature": "xyz"},
    }
    either.agent(protocol=protocol)
    written = say('Checking first.\n<tool_call>{"name": "ping"}</tool_call>', extra=extra)
    native = call("ping", text="Checking first.", extra=extra)
    provider.script(native if protocol == "native" else written, say("5"))
    either.run()
    sent = provider.requests[-1].messages[2]
    sent["provider_specific_fields"].pop("thinking_blocks", None)  # litellm keeps a second copy
    assert {key: sent.get(key) for key in extra} == extra
    assert sent["content"].startswith("Checking first.")
    shown = either.evals("trace", "last", "t1").out
    assert "I should ping." in shown
    assert "Checking first." in shown


@pytest.mark.parametrize("vision", [True, False])
def test_an_image_is_stored_and_passed_on_if_the_model_takes_one(either, provider, vision):
    either.tools(f"@tool\ndef photo(): return ['The door.', {PNG}]")
    either.agent(vision=vision)
    provider.script(call("photo"), say("5"))
    either.run()
    [url] = json.loads(either.row("tool_calls")["images"])
    assert url.startswith("data:image/png;base64,iVBOR")
    last = provider.requests[-1].last
    if vision:
        assert last[-1] == {"type": "image_url", "image_url": {"url": url}}
    else:
        assert last == "The door.\n[image not shown: this model takes no images]"


@pytest.mark.parametrize(
    ("reply", "stop_reason", "status"),
    [
        (Reply(finish="no_choices"), "no_choices", "error"),
        (Reply(None), "empty_reply", "failed"),
        (Reply(" \n"), "empty_reply", "failed"),
        (Reply(None, extra={"refusal": "I will not say 5"}), "refusal", "failed"),
        (Reply("5", finish="content_filter"), "refusal", "failed"),
        (Reply("It is 5", finish="length"), "length", "failed"),
    ],
)
def test_an_unfinished_reply_is_never_an_answer(either, provider, reply, stop_reason, status):
    provider.script(reply)
    either.run(code=3 if status == "error" else 0)
    trial = either.row("trials")
    assert (trial["stop_reason"], trial["status"]) == (stop_reason, status)


def test_a_call_cut_off_before_its_arguments_does_not_run(either, provider):
    provider.script(call("ping", "", finish="length"), say("5"))
    either.run()
    assert "token limit" in either.row("tool_calls")["error"]


def test_awkward_characters_are_stored_and_shown_as_text(either, provider):
    either.tools("@tool\ndef echo(text: str): return text + chr(0xDC00)")
    either.tasks({"id": "[red]t", "input": NASTY, "expected": NASTY})
    provider.script(call("echo", {"text": NASTY}, text=NASTY), say(NASTY))
    assert either.run()["passed"] == 1
    stored = NASTY.replace("\ud800", "\\ud800")
    assert either.row("trials")["output"] == stored
    assert either.row("tool_calls")["result"] == stored + "\\udc00"
    shown = either.evals("trace", "last", "[red]t").out
    assert r"\ud800 \x00 \x1b[2J [bold]x[/bold] [/oops] </script> :smile:" in shown
    assert "task [red]t" in shown
    assert not set(shown) & {"\x00", "\x1b"}


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_data_is_never_rendered_as_a_template(either, provider, protocol):
    text = "{{ 7 * 7 }} {# {% if %} {0} {tools} $HOME %s"
    either.agent(prompt=text, protocol=protocol)
    either.tasks({"input": text})
    either.run()
    assert provider.requests[0].question == text
    assert provider.requests[0].system.startswith(text)


def test_the_exact_request_of_every_step_can_be_rebuilt(project, provider):
    project.agent(params={"temperature": 0.3})
    provider.script(call("add", {"a": 2, "b": 3}), call("nope", "{"), say("5"))
    project.run()
    for step, seen in enumerate(provider.requests, 1):
        rebuilt = project.evals("trace", "last", "t1", "--request", step).json
        assert rebuilt == {**seen.body, "model": "openai/test-model"}
    assert step == 3
