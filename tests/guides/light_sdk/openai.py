"""The one call of the openai SDK that the guides' agent makes, without its second of start-up."""

import json
import os
import socket
from types import SimpleNamespace


class OpenAI:
    def __init__(self):
        self.responses = self

    def create(self, **body):
        response = json.loads(_post("responses", body), object_hook=lambda d: SimpleNamespace(**d))
        messages = [item for item in response.output if item.type == "message"]
        response.output_text = "".join(part.text for item in messages for part in item.content)
        return response


def _post(path, body):
    """Send a POST by hand, since importing urllib takes longer than the rest of a trial."""
    _, _, address, target = f"{os.environ['OPENAI_BASE_URL']}/{path}".split("/", 3)
    host, port = address.split(":")
    data = json.dumps(body, default=vars).encode()
    head = (
        f"POST /{target} HTTP/1.0\r\nHost: {address}\r\nContent-Type: application/json\r\n"
        f"Authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\n"
        f"Content-Length: {len(data)}\r\n\r\n"
    )
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        connection.sendall(head.encode() + data)
        return connection.makefile("rb").read().partition(b"\r\n\r\n")[2]
