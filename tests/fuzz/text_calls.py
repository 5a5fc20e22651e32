"""Properties of the protocols that read tool calls from a reply's text."""

import json
import re

from evals.core.messages import Message
from evals.core.request import Frame, Request
from evals.models.protocols import PROTOCOLS
from evals.util import jsontext
from tests.fuzz.mutation import WORDS, check_linear, some_object, some_text, spliced
from tests.models.test_text_protocol import ANSWERS, ATTEMPTS, CALLS, TOOLS

EXAMPLES = [*(written for written, _ in CALLS), *ANSWERS, *ATTEMPTS]
ODDITIES = [
    *("</think>", "[THINK]", "1e999", "{1,2}", "b'x'", "**k", "*[1]", "...", "9" * 5000, "{1:2}"),
    *(
        "1j",
        "-",
        "'\\ud800'",
        '"\\ud800"',
        "NaN",
        "<user>",
        "</assistant>",
        '\\"',
        "\\'",
        "#",
        "()",
    ),
]
_TOKENS = [re.findall(r"<[^<>]*>|\w+|.", example, re.S) for example in EXAMPLES]
_ALL_TOKENS = [token for tokens in (*_TOKENS, ODDITIES * 5, WORDS * 5) for token in tokens]

FORMS = [
    lambda call: f"<tool_call>{json.dumps(call)}</tool_call>",
    lambda call: f"<tool_call>\n{json.dumps([call], indent=1, ensure_ascii=False)}\n</tool_call>",
    lambda call: f"<tool_call>{call!r}</tool_call>",
    lambda call: f"<function=add>{json.dumps(call['arguments'])}</function>",
    lambda call: f"[TOOL_CALLS]add[ARGS]{json.dumps(call['arguments'])}",
    lambda call: f"<|tool_call_start|>[add(a={call['arguments']['a']!r})]<|tool_call_end|>",
    lambda call: f"```json\n{json.dumps(call)}\n```",
    json.dumps,
]


def exchange(written, protocol="text"):
    """The reply as it is read, and then stored and sent back with the same text as a result."""
    reply = PROTOCOLS[protocol].decode(Message("assistant", written), TOOLS)
    history = [Message("user", written), reply, Message("tool", written)]
    body = PROTOCOLS[protocol].encode(Request(Frame(protocol, tuple(TOOLS)), history))
    jsontext.compact([reply.as_json(), reply.answer, body]).encode()
    return reply


def _mutated(chance):
    return spliced(chance, chance.choice(_TOKENS), _ALL_TOKENS)


def any_text_is_an_answer_or_calls(chance):
    written = "".join(_mutated(chance))
    exchange(written, "completion")
    reply = exchange(written)
    if reply.requests:
        assert written.startswith(reply.written.removesuffix("</tool_call>")), written
        assert Message.from_json(json.loads(jsontext.compact(reply.as_json()))) == reply, written
    else:
        assert reply == Message("assistant", written), written


def written_calls_are_read_back(chance):
    form = chance.choice(FORMS)
    given = [{"a": some_object(chance)} for _ in range(chance.randint(1, 3))]
    written = "\n".join(form({"name": "add", "arguments": arguments}) for arguments in given)
    found = [(r.name, r.arguments, r.problem) for r in exchange(written).requests]
    assert found == [("add", arguments, None) for arguments in given], written


def time_is_linear(chance):
    tokens = chance.choice([chance.choice(_TOKENS), _mutated(chance)])
    start = chance.choice([0, chance.randint(0, len(tokens))])
    end = chance.choice([len(tokens), start + 1, start + chance.randint(2, 6)])
    head, tail = "".join(tokens[:start]), "".join(tokens[end:])
    other = chance.choice([*WORDS, *ODDITIES, some_text(chance)])
    piece = chance.choice(["".join(tokens[start:end]), other])[:200]
    protocol = chance.choice(["text", "completion"])
    check_linear(
        lambda written: exchange(written, protocol),
        lambda size: head + piece * size + tail,
        f"{protocol}: {head!r} + {piece!r} * n + {tail!r}",
    )


PROPERTIES = {
    any_text_is_an_answer_or_calls: 800,
    written_calls_are_read_back: 200,
    time_is_linear: 2,
}
"""With their weights."""
