"""Large files as other tools write them, generated from a seed a piece at a time."""

import json
import random
import sys

SYLLABLES = ["ka", "lo", "mi", "ten", "ra", "sol", "vi", "dor", "pe", "nu", "é", "sha"]
WORDS = ["".join(random.Random(n).choices(SYLLABLES, k=2 + n % 3)) for n in range(2000)]
PROMPT = "You answer for a shop.\n\n" + "- Look an order up before you **change** it.\n" * 12
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
TOOLS = [
    {"name": name, "description": f"Use it to {name.replace('_', ' ')}.", "parameters": SCHEMA}
    for name in ("get_order", "refund_order", "cancel_order")
]
STEPS_A_TRACE = 5
SPANS_A_BATCH = 512  # the SDKs' default


def write_lines(path, records):
    with open(path, "w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def task(number):
    return {
        "id": f"t{number}",
        "input": f"Where is order {number}?",
        "expected": "shipped",
        "tags": [f"shop{number % 20}"],
    }


def chat(number, steps, result_words=12):
    """In OpenAI's format. Each step but the last calls a tool, and one answer in five is wrong."""
    chance = random.Random(number)
    messages = [
        {"role": "system", "content": PROMPT},
        {"role": "user", "content": task(number)["input"]},
    ]
    for step in range(steps - 1):
        id, arguments = f"call_{number}_{step}", json.dumps({"id": number + step})
        function = {"name": "get_order", "arguments": arguments}
        result = {"id": number + step, "notes": " ".join(chance.choices(WORDS, k=result_words))}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": id, "function": function}]},
            {"role": "tool", "tool_call_id": id, "content": json.dumps(result)},
        ]
    answer = f"Order {number} has {'shipped' if number % 5 else 'been lost'}."
    messages.append({"role": "assistant", "content": answer})
    return {"id": f"t{number}", "model": "gpt-4o", "messages": messages}


def genai_chat(sent, reply):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.input.messages": json.dumps([_in_parts(message) for message in sent]),
        "gen_ai.output.messages": json.dumps([_in_parts(reply)]),
        "gen_ai.tool.definitions": json.dumps(TOOLS),
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.output_tokens": 10,
    }


def genai_tool(call, result):
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call["function"]["name"],
        "gen_ai.tool.call.id": call["id"],
        "gen_ai.tool.call.arguments": call["function"]["arguments"],
        "gen_ai.tool.call.result": result,
    }


def _in_parts(message):
    match message:
        case {"tool_calls": [{"id": id, "function": {"name": name, "arguments": text}}]}:
            part = {"type": "tool_call", "id": id, "name": name, "arguments": json.loads(text)}
        case {"tool_call_id": id, "content": content}:
            part = {"type": "tool_call_response", "id": id, "response": content}
        case _:
            part = {"type": "text", "content": message["content"]}
    return {"role": message["role"], "parts": [part]}


def openinference_chat(sent, reply):
    tools = [{"tool": {"json_schema": json.dumps({"function": tool})}} for tool in TOOLS]
    llm = {
        "model_name": "gpt-4o",
        "input_messages": [_nested(message) for message in sent],
        "output_messages": [_nested(reply)],
        "tools": tools,
        "token_count": {"prompt": 100, "completion": 10},
    }
    return {
        "openinference.span.kind": "LLM",
        "input.value": json.dumps({"messages": sent}),
        "output.value": json.dumps({"choices": [{"message": reply, "finish_reason": "stop"}]}),
        **dict(_flat("llm", llm)),
    }


def openinference_tool(call, result):
    return {
        "openinference.span.kind": "TOOL",
        "tool.name": call["function"]["name"],
        "input.value": call["function"]["arguments"],
        "output.value": result,
    }


def _nested(message):
    calls = [{"tool_call": call} for call in message.get("tool_calls", ())]
    return {"message": {**message, "tool_calls": calls}}


def _flat(name, value):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(f"{name}.{key}", item)
    else:
        yield name, value


GENAI, OPENINFERENCE = (genai_chat, genai_tool), (openinference_chat, openinference_tool)


def spans(number, convention):
    """Of one trace. Each request repeats the history, and has an HTTP span within it."""
    of_chat, of_tool = convention
    messages = chat(number, STEPS_A_TRACE, result_words=30)["messages"]

    def span(id, parent, name, start, end, values):
        return {
            "traceId": f"{number + 1:032x}",
            "spanId": f"{id:016x}",
            "parentSpanId": f"{parent:016x}" if parent else "",
            "name": name,
            "kind": 1,
            "startTimeUnixNano": str((1_750_000_000 + number * 100 + start) * 10**9),
            "endTimeUnixNano": str((1_750_000_000 + number * 100 + end) * 10**9),
            "attributes": [{"key": key, "value": _typed(value)} for key, value in values.items()],
            "status": {},
        }

    http = {"http.request.method": "POST", "http.response.status_code": 200}
    for at, message in enumerate(messages):
        if message["role"] == "assistant":
            yield span(100 + at, at, "POST", at, at + 1, http)
            yield span(at, 1, "chat", at, at + 1, of_chat(messages[:at], message))
        elif message["role"] == "tool":
            [call] = messages[at - 1]["tool_calls"]
            yield span(at, 1, "tool", at, at + 1, of_tool(call, message["content"]))
    yield span(1, 0, "agent", 0, len(messages), {"user.id": f"user{number % 50}"})


def _typed(value):
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def otlp(some_spans):
    resource = {"attributes": [{"key": "service.name", "value": _typed("shop")}]}
    scope = {"scope": {"name": "shop"}, "spans": some_spans}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}


def write_otlp(path, megabytes, convention, one_document):
    """A collector writes a batch on each line. Returns the number of traces."""
    traces = round(megabytes * 1e6 / len(json.dumps(list(spans(1000, convention)))))
    every = [span for number in range(traces) for span in spans(number, convention)]
    step = len(every) if one_document else SPANS_A_BATCH
    write_lines(path, (otlp(every[at : at + step]) for at in range(0, len(every), step)))
    return traces


def write_workbook(path, tasks, last_row):
    """With a formatted empty cell far below the tasks."""
    from openpyxl import Workbook
    from openpyxl.styles import Font

    sheet = (book := Workbook()).active
    for row in [("input", "expected"), *((task(n)["input"], "shipped") for n in range(tasks))]:
        sheet.append(row)
    sheet[f"Z{last_row}"].font = Font(bold=True)
    book.save(path)


def write_inspect_log(path, samples):
    """Each sample takes 11 kB, and unpacks to 10 MB."""
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile

    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("header.json", json.dumps({"eval": {"task": "shop", "model": "gpt-4o"}}))
        for number in range(samples):
            sample = chat(number, 1) | {
                "store": {"key": random.Random(number).randbytes(10_000).hex()}
            }
            archive.writestr(f"samples/{number}.json", json.dumps(sample).ljust(10**7))
