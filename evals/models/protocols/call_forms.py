"""Reading one tool call from text: as JSON, as Python, or as a name and then its arguments."""

import ast
import contextlib
import re
import warnings
from collections.abc import Mapping
from typing import Any

from evals.core.messages import ToolRequest
from evals.util import jsontext
from evals.util.jsontext import JsonObject

OPEN, CLOSE = "<tool_call>", "</tool_call>"
FORM = '{"name": "tool_name", "arguments": {"parameter": "value"}}'

Tools = Mapping[str, JsonObject]
"""The schema of each offered tool's parameters, by its name."""
Found = tuple[list[ToolRequest], int]
"""Calls, and where they end."""

_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = {
    *("arguments", "args", "parameters", "params"),
    *("input", "tool_input", "action_input"),
}
_IGNORED_KEYS = ("id", "type", "tool_call_id", "thought")
_NAMED = re.compile(r'"(?:name|tool)"\s*:\s*"([\w.-]+)"')
_BRACKET = re.compile(r"""[()\[\]{}]|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?""", re.S)
_PYTHON_START = re.compile(r"[\[{]|[\w.]++\(")
_HEAD = re.compile(
    r"<[\w:|｜]{0,30}(?:function|invoke|tool)\w{0,10}(?:=| name=)[\"']?(?P<tagged>[\w.-]++)[\"']?>?"
    r"|<(?P<element>[\w-]++)>"
    r"|(?:function<[^<>]{1,20}>|to=)?(?:functions\.)?(?P<plain>[\w-]++)(?::\d+)?"
)
_BEFORE_ARGUMENTS = re.compile(
    r"(?:\s++|\[CALL_ID\]\w++|\[ARGS\]|<[|｜][^<>]{1,40}>|```|json|Action Input:)*+"
)
_PARAMETER = re.compile(
    r"\s*+<(?P<tag>[\w:|｜]{0,30}param(?:eter)?)(?:=| name=)[\"']?(?P<key>[\w.-]++)[^<>]*+>"
    r"|\s*+<arg_key>(?P<glm>[^<>]++)</arg_key>\s*+<arg_value>|\s*+<(?P<element>[\w-]++)>"
)
_END_TAG = re.compile(rf"\s*+(?:(?={CLOSE})|</[^<>]{{1,60}}>|\Z)")
_UNREADABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def read_call(text: str, start: int, tools: Tools) -> Found | None:
    for reader in (_as_json, _as_python, _after_its_name):
        with contextlib.suppress(*_UNREADABLE):
            if found := reader(text, start, tools):
                return found
    return None


def malformed(raw: str, problem: str, name: str = "") -> ToolRequest:
    named = _NAMED.search(raw)
    message = f"The tool call {problem}. Write {OPEN}{FORM}{CLOSE}."
    return ToolRequest("", name or (named[1] if named else ""), {}, raw.strip(), message)


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    """Return the position after what the pattern matches there, if anything."""
    match = pattern.match(text, position)
    return match.end() if match else position


def _as_json(text: str, start: int, tools: Tools) -> Found | None:
    if not text.startswith(("[", "{"), start):
        return None
    value, end = _json_at(text, start)
    requests = _of_data(value, tools)
    return (requests, end) if requests else None


def _json_at(text: str, start: int) -> tuple[Any, int]:
    """Parse the JSON at `start`. It is cut out first, or each error would scan all the text."""
    end = _end_of_brackets(text, start)
    return jsontext.parse(text[start:end]), end


def _of_data(value: Any, tools: Tools) -> list[ToolRequest]:
    """Read calls from parsed data. Raises ValueError for data that is no call."""
    match value:
        case list(calls) | {"tool_calls": list(calls)}:
            return [request for call in calls for request in _of_data(call, tools)]
        case {"function": dict(call)} | {"function_call": dict(call)} | {"tool_call": dict(call)}:
            return _of_data(call, tools)
        case dict():
            return [_of_object({k: v for k, v in value.items() if k not in _IGNORED_KEYS}, tools)]
    raise ValueError


def _of_object(call: JsonObject, tools: Tools) -> ToolRequest:
    name_key = next((key for key in _NAME_KEYS if isinstance(call.get(key), str)), None)
    if name_key is None:
        [(name, given)] = call.items()
        if isinstance(given, dict) and given and given.keys() <= _parameters(tools, name).keys():
            return ToolRequest.read("", name, given)
        raise ValueError
    name = call[name_key]
    rest = {key: value for key, value in call.items() if key != name_key}
    if len(rest) <= 1 and rest.keys() <= _ARGUMENT_KEYS:
        return ToolRequest.read("", name, next(iter(rest.values()), None))
    if rest.keys() <= _parameters(tools, name).keys():
        return malformed(jsontext.show(call), 'has its arguments outside "arguments"', name)
    raise ValueError


def _as_python(text: str, start: int, tools: Tools) -> Found | None:
    """Read a call in Python's syntax. It is never run, so every value must be a literal."""
    if not _PYTHON_START.match(text, start):
        return None
    end = _end_of_brackets(text, start)
    with warnings.catch_warnings(action="ignore"):  # of escapes such as "\d"
        tree = ast.parse(text[start:end], mode="eval").body
    nodes = tree.elts if isinstance(tree, ast.List) else [tree]
    requests = [request for node in nodes for request in _of_node(node, tools)]
    return (requests, end) if requests else None


def _of_node(node: ast.expr, tools: Tools) -> list[ToolRequest]:
    match node:
        case ast.Call(func=ast.Name("print"), args=[ast.Call() as inner]) if "print" not in tools:
            return _of_node(inner, tools)
        case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)):
            places = list(_parameters(tools, name))[: len(node.args)]
            given = dict(zip(places, node.args, strict=True))
            given |= {str(keyword.arg): keyword.value for keyword in node.keywords}
            return [ToolRequest.read("", name, {k: _literal(v) for k, v in given.items()})]
    return _of_data(_literal(node), tools)


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        words = {"true": True, "false": False, "null": None}
        return ast.Constant(words[node.id]) if node.id in words else node


def _literal(node: ast.expr) -> Any:
    return jsontext.parse(jsontext.compact(ast.literal_eval(_JsonWords().visit(node))))


def _end_of_brackets(text: str, start: int) -> int:
    depth = 0
    for token in _BRACKET.finditer(text, start):
        if token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            depth -= 1
        if not 0 <= depth <= jsontext.MAX_DEPTH:
            break
        if depth == 0:
            return token.end()
    raise ValueError


def _after_its_name(text: str, start: int, tools: Tools) -> Found | None:
    head = _HEAD.match(text, start)
    if head is None:
        return None
    name = head[head.lastgroup or 0]
    position = skip(_BEFORE_ARGUMENTS, text, head.end())
    if text.startswith("{", position):
        arguments, end = _json_at(text, position)
    else:
        arguments, end = _tagged_arguments(text, head.end(), _parameters(tools, name))
        if not (arguments or _END_TAG.match(text, end)):
            return None
        follows_our_tag = name in tools and text.endswith(OPEN, 0, start)
        if not (arguments or head["tagged"] or follows_our_tag):
            return None  # a tool's name alone may well be an answer
    if not head["plain"]:
        end = skip(_END_TAG, text, end)
    return [ToolRequest.read("", name, arguments)], end


def _tagged_arguments(text: str, position: int, parameters: JsonObject) -> tuple[JsonObject, int]:
    arguments: JsonObject = {}
    while tag := _PARAMETER.match(text, position):
        if tag["element"] and tag["element"] not in parameters:
            break
        key = tag["key"] or tag["glm"] or tag["element"]
        closing = f"</{tag['tag'] or tag['element'] or 'arg_value'}>"
        end = text.index(closing, tag.end())
        arguments[key] = _typed(text[tag.end() : end], parameters.get(key))
        position = end + len(closing)
    return arguments, position


def _typed(written: str, schema: Any) -> Any:
    """Convert the text between two tags to a value, unless the schema asks for a string."""
    value = written.removeprefix("\n").removesuffix("\n")
    options = schema.get("anyOf", [schema]) if isinstance(schema, dict) else []
    if any(isinstance(one, dict) and "string" in str(one.get("type")) for one in options):
        return value
    with contextlib.suppress(ValueError):
        return jsontext.parse(value)
    with contextlib.suppress(*_UNREADABLE), warnings.catch_warnings(action="ignore"):
        return _literal(ast.parse(value.strip(), mode="eval").body)
    return value


def _parameters(tools: Tools, name: str) -> JsonObject:
    parameters: JsonObject = tools.get(name, {}).get("properties", {})
    return parameters
