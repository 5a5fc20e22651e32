"""Three providers' wire formats: what each refuses, and how each writes a reply."""

import json
import re


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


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
    KEYS |= {"temperature", "top_p", "max_tokens", "max_completion_tokens"}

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

    def check(self, body):
        require("max_tokens" in body, "max_tokens: Field required")
        for tool in body.get("tools", ()):
            require(tool["input_schema"]["type"] == "object", "invalid input_schema")
        waiting = []
        for position, message in enumerate(body["messages"]):
            require(message["role"] == ("user", "assistant")[position % 2], "roles must alternate")
            blocks = message["content"] if isinstance(message["content"], list) else []
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            require(results == waiting, "each tool_use needs its tool_result")
            require(all(b["text"] for b in blocks if b["type"] == "text"), "empty text block")
            uses = [block for block in blocks if block["type"] == "tool_use"]
            require(all(isinstance(use["input"], dict) for use in uses), "input must be an object")
            require(not uses or blocks[0] == self.THOUGHT, "the thinking block was changed")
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


class Gemini:
    """Signs the first call of each reply, and wants the signature back."""

    SIGNATURE = "Z2VtaW5pLXNpZ25lZA=="

    def key(self, request):
        return request.headers.get("x-goog-api-key") or request.query.get("key", "")

    def turns(self, body):
        return sum(content["role"] == "model" for content in body["contents"])

    def check(self, body):
        require("$ref" not in json.dumps(body.get("tools")), "unknown name $ref")
        waiting = []
        for content in body["contents"]:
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
