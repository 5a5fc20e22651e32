"""Providers' wire formats: what each refuses, and how each writes a reply, whole or streamed."""

import itertools
import json
import re
import uuid


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def pieces(text):
    return re.findall("(?s).{1,3}", text or "")


def _is_name(name):
    return re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name)


def _is_object(text):
    def refuse(constant):
        raise ValueError(constant)

    try:
        return isinstance(json.loads(text, parse_constant=refuse), dict)
    except (ValueError, RecursionError):
        return False


class OpenAI:
    KEYS = {"model", "messages", "tools", "tool_choice", "stop", "stream", "seed"}
    KEYS |= {"temperature", "top_p", "max_tokens", "max_completion_tokens", "stream_options"}
    KEYS |= {"parallel_tool_calls", "response_format", "user"}

    def key(self, request):
        return request.headers.get("Authorization", "").removeprefix("Bearer ")

    def turns(self, body):
        return sum(message["role"] == "assistant" for message in body["messages"])

    def check(self, body):
        require(body.keys() <= self.KEYS, f"Unrecognized arguments: {body.keys() - self.KEYS}")
        require(body.get("tools") != [], "tools must not be empty")
        for tool in body.get("tools", ()):
            require(_is_name(tool["function"]["name"]), "invalid function name")
            require(tool["function"]["parameters"]["type"] == "object", "invalid schema")
        waiting = []
        for message in body["messages"]:
            if message["role"] == "tool":
                require(waiting and waiting.pop(0) == message["tool_call_id"], "stray tool message")
                require(isinstance(message["content"], str), "a tool message holds text alone")
                continue
            require(not waiting, "tool calls must be followed by their results")
            require(message.get("content") is not None or message.get("tool_calls"), "no content")
            for call in message.get("tool_calls") or ():
                require(call["id"] and _is_name(call["function"]["name"]), "invalid id or name")
                require(_is_object(call["function"]["arguments"]), "arguments must be an object")
                waiting.append(call["id"])
        require(not waiting, "tool calls must be followed by their results")

    def write(self, reply, body):
        text = reply.text
        for stop in body.get("stop") or ():
            text = text and text.partition(stop)[0]
        message = {"role": "assistant", "content": text, "refusal": None, **reply.extra}
        if reply.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
                for id, name, arguments in reply.calls
            ]
        finish = reply.finish or ("tool_calls" if reply.calls else "stop")
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        document = {"id": "c1", "object": "chat.completion", "created": 1, "model": body["model"]}
        document["choices"] = [] if finish == "no_choices" else choices
        if tokens := reply.tokens:
            document["usage"] = {
                "prompt_tokens": tokens.input,
                "completion_tokens": tokens.output,
                "total_tokens": tokens.input + tokens.output,
                "prompt_tokens_details": {"cached_tokens": tokens.cached},
                "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
            }
        return document

    def stream(self, document, body):
        head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
        [choice] = document["choices"]
        deltas = [{"role": "assistant"}]
        deltas += [{"content": piece} for piece in pieces(choice["message"]["content"])]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            opening = {**call, "function": {**call["function"], "arguments": ""}}
            rest = [{"function": {"arguments": p}} for p in pieces(call["function"]["arguments"])]
            deltas += [{"tool_calls": [{"index": index, **part}]} for part in (opening, *rest)]
        for delta, reason in [*((delta, None) for delta in deltas), ({}, choice["finish_reason"])]:
            yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        if body.get("stream_options", {}).get("include_usage"):
            yield {**head, "choices": [], "usage": document["usage"]}
        yield "[DONE]"


class Responses(OpenAI):
    """A response's id says how many replies its conversation holds."""

    def items(self, body):
        return body["input"] if isinstance(body["input"], list) else []

    def turns(self, body):
        replies = [i.get("role") == "assistant" or "arguments" in i for i in self.items(body)]
        earlier = int(body.get("previous_response_id", "resp_0").split("_")[1])
        return earlier + sum(is_reply for is_reply, _ in itertools.groupby(replies))

    def check(self, body):
        require("max_tokens" not in body and "messages" not in body, "Unknown parameter")
        require(all(_is_name(tool["name"]) for tool in body.get("tools", ())), "invalid name")

    def write(self, reply, body):
        id, tokens = f"{self.turns(body) + 1}_{uuid.uuid4().hex}", reply.tokens
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        output = [{"type": "message", "role": "assistant", "content": [text]}] if reply.text else []
        output += [
            {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
            for call_id, name, arguments in reply.calls
        ]
        return {
            "id": f"resp_{id}",
            "object": "response",
            "created_at": 1,
            "status": "completed",
            "model": body["model"],
            "tools": body.get("tools", []),
            "tool_choice": "auto",
            "parallel_tool_calls": True,
            "output": [
                {"id": f"item_{id}_{n}", "status": "completed", **item}
                for n, item in enumerate(output)
            ],
            "usage": {
                "input_tokens": tokens.input,
                "output_tokens": tokens.output,
                "total_tokens": tokens.input + tokens.output,
                "input_tokens_details": {"cached_tokens": tokens.cached, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
            },
        }

    def stream(self, document, body):
        yield {"type": "response.created", "response": {**document, "output": [], "usage": None}}
        for index, item in enumerate(document["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            empty = {"content": []} if "content" in item else {"arguments": ""}
            yield {"type": "response.output_item.added", "item": item | empty, **place}
            for part in item.get("content", ()):
                place["content_index"] = 0
                yield {"type": "response.content_part.added", "part": part | {"text": ""}, **place}
                for piece in pieces(part["text"]):
                    yield {
                        "type": "response.output_text.delta",
                        "delta": piece,
                        "logprobs": [],
                        **place,
                    }
            for piece in pieces(item.get("arguments")):
                yield {"type": "response.function_call_arguments.delta", "delta": piece, **place}
            yield {"type": "response.output_item.done", "item": item, **place}
        yield {"type": "response.completed", "response": document}


class TextCompletion(OpenAI):
    def turns(self, body):
        return body["prompt"].count("</assistant>")

    def check(self, body):
        require(isinstance(body["prompt"], str) and "messages" not in body, "prompt must be text")
        require(len(body["stop"]) <= 4, "too many stop sequences")

    def write(self, reply, body):
        document = super().write(reply, body)
        text = document["choices"][0]["message"]["content"]
        choice = {"index": 0, "text": text, "finish_reason": "stop", "logprobs": None}
        return {**document, "object": "text_completion", "choices": [choice]}


class Anthropic:
    """Thinks before each tool call, and wants the signed thought back."""

    THOUGHT = {"type": "thinking", "thinking": "Let me look.", "signature": "c2lnbmVk"}

    def key(self, request):
        return request.headers.get("x-api-key", "")

    turns = OpenAI.turns

    def binds(self, body):
        """A model that binds thoughts to their history lets a client leave them out."""
        return "-5-5" in body["model"]

    def check(self, body):
        require("max_tokens" in body, "max_tokens: Field required")
        for tool in body.get("tools", ()):
            require(tool["input_schema"]["type"] == "object", "invalid input_schema")
        waiting = []
        said = [message for message in body["messages"] if message["role"] != "system"]
        for position, message in enumerate(said):
            require(message["role"] == ("user", "assistant")[position % 2], "roles must alternate")
            blocks = message["content"] if isinstance(message["content"], list) else []
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            require(results == waiting, "each tool_use needs its tool_result")
            require(all(b["text"] for b in blocks if b["type"] == "text"), "empty text block")
            uses = [block for block in blocks if block["type"] == "tool_use"]
            require(all(isinstance(use["input"], dict) for use in uses), "input must be an object")
            is_free = not uses or (self.binds(body) and blocks[0]["type"] != "thinking")
            require(is_free or blocks[0] == self.THOUGHT, "the thinking block was changed")
            waiting = [use["id"] for use in uses]

    def write(self, reply, body):
        content = [self.THOUGHT] if reply.calls else []
        content += [{"type": "text", "text": reply.text}] if reply.text else []
        content += [
            {"type": "tool_use", "id": id, "name": name, "input": json.loads(arguments)}
            for id, name, arguments in reply.calls
        ]
        tokens = reply.tokens
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": reply.finish or ("tool_use" if reply.calls else "end_turn"),
            "usage": {
                "input_tokens": tokens.input - tokens.cached - tokens.cache_write,
                "cache_read_input_tokens": tokens.cached,
                "cache_creation_input_tokens": tokens.cache_write,
                "output_tokens": tokens.output,
            },
        }

    def stream(self, document, body):
        usage = {**document["usage"], "output_tokens": 1}
        opening = {**document, "content": [], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": opening}
        for index, block in enumerate(document["content"]):
            keys = [key for key in ("text", "thinking") if key in block]
            deltas = [{"type": f"{k}_delta", k: piece} for k in keys for piece in pieces(block[k])]
            empty = block | dict.fromkeys(keys, "")
            if "signature" in block:
                deltas.append({"type": "signature_delta", "signature": empty.pop("signature")})
            if "input" in block:
                written, empty["input"] = pieces(json.dumps(block["input"])), {}
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in written]
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": document["stop_reason"], "stop_sequence": None}
        usage = {"output_tokens": document["usage"]["output_tokens"]}
        yield {"type": "message_delta", "delta": ending, "usage": usage}
        yield {"type": "message_stop"}


class Gemini:
    """Signs the first call of each reply, and wants the signature back."""

    SIGNATURE = "Z2VtaW5pLXNpZ25lZA=="

    def key(self, request):
        return request.headers.get("x-goog-api-key") or request.query.get("key", "")

    def turns(self, body):
        return sum(content["role"] == "model" for content in self._turns(body))

    def _turns(self, body):
        """Contents of one role in a row are one turn, as a client may keep a stream's chunks."""
        for role, contents in itertools.groupby(body["contents"], lambda one: one["role"]):
            yield {"role": role, "parts": [part for one in contents for part in one["parts"]]}

    def check(self, body):
        require("$ref" not in json.dumps(body.get("tools")), "unknown name $ref")
        waiting = []
        for content in self._turns(body):
            results = [part["name"] for _, part in self._parts(content, "response")]
            require(results == waiting, "each function call needs its response")
            calls = self._parts(content, "call")
            signed = not calls or calls[0][0].get("thoughtSignature") == self.SIGNATURE
            require(signed, "Function call is missing a thought_signature")
            waiting = [call["name"] for _, call in calls]

    def _parts(self, content, kind):
        names = (f"function_{kind}", f"function{kind.title()}")
        return [(part, part[name]) for part in content["parts"] for name in names if name in part]

    def write(self, reply, body):
        calls = [{"functionCall": {"name": n, "args": json.loads(a)}} for _, n, a in reply.calls]
        if calls:
            calls[0]["thoughtSignature"] = self.SIGNATURE
        parts = ([{"text": reply.text}] if reply.text else []) + calls
        tokens = reply.tokens
        return {
            "candidates": [
                {
                    "content": {"role": "model", "parts": parts},
                    "finishReason": reply.finish or "STOP",
                }
            ],
            "usageMetadata": {
                "promptTokenCount": tokens.input,
                "cachedContentTokenCount": tokens.cached,
                "candidatesTokenCount": tokens.output - tokens.reasoning,
                "thoughtsTokenCount": tokens.reasoning,
                "totalTokenCount": tokens.input + tokens.output,
            },
        }

    def stream(self, document, body):
        [candidate] = document["candidates"]
        for part in candidate["content"]["parts"]:
            for piece in [{"text": text} for text in pieces(part.get("text"))] or [part]:
                yield {"candidates": [{"content": {"role": "model", "parts": [piece]}}]}
        empty = {"role": "model", "parts": [{"text": ""}]}
        yield {**document, "candidates": [{**candidate, "content": empty}]}
