"""An agent on Google's own SDK, which runs the tool by itself."""

import sys

from google import genai


def double(n: int) -> str:
    """Double a number."""
    return f"twice is {2 * n}"


client = genai.Client()
model, question = "gemini-2.5-flash", sys.stdin.read()
config = {"system_instruction": "Use the tool, and repeat what it says.", "tools": [double]}
assert client.models.count_tokens(model=model, contents=question).total_tokens
chat = client.chats.create(model=model, config=config)
if "streamed" in sys.argv:
    print("".join(chunk.text or "" for chunk in chat.send_message_stream(question)))
else:
    print(chat.send_message(question).text)
