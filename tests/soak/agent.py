"""The soak's `command`: python agent.py plain|streamed TRIES

It outwaits a gateway that has gone, as clients with retries do, so only the harness can end it.
"""

import http.client
import json
import os
import sys
import time
from urllib.parse import urlsplit

URL = urlsplit(os.environ["OPENAI_BASE_URL"])
IS_STREAMED, TRIES = sys.argv[1] == "streamed", int(sys.argv[2])


def ask(said):
    """None for a reply that broke off."""
    connection = http.client.HTTPConnection(URL.netloc)
    body = {"model": "any", "messages": said, "stream": IS_STREAMED}
    connection.request("POST", f"{URL.path}/chat/completions", json.dumps(body))
    response = connection.getresponse()
    if not IS_STREAMED:
        return json.load(response)["choices"][0]["message"]
    deltas = []
    for line in response:
        if line.startswith(b"data: [DONE]"):
            return assembled(deltas)
        if line.startswith(b"data: ") and line.endswith(b"\n"):
            deltas += (choice["delta"] for choice in json.loads(line[6:]).get("choices", ()))
    return None


def assembled(deltas):
    reply = {"role": "assistant", "content": "".join(d.get("content") or "" for d in deltas)}
    if parts := [part for delta in deltas for part in delta.get("tool_calls", ())]:
        arguments = "".join(part["function"]["arguments"] for part in parts)
        function = {"name": parts[0]["function"]["name"], "arguments": arguments}
        reply["tool_calls"] = [{"id": parts[0]["id"], "type": "function", "function": function}]
    return reply


def converse(question):
    said = [{"role": "system", "content": "Own prompt."}, {"role": "user", "content": question}]
    while reply := next(filter(None, (ask(said) for _ in range(TRIES))), None):
        if "tool_calls" not in reply:
            return reply["content"]
        [call] = reply["tool_calls"]
        said += [reply, {"role": "tool", "tool_call_id": call["id"], "content": f"{len(said)}"}]
    raise SystemExit("The stream broke off.")


try:
    print(converse(input()))
except (OSError, http.client.HTTPException):
    time.sleep(60)
