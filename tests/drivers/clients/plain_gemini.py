"""A client of Gemini's format with no library. Like many, it makes up its own ids for calls."""

import json
import urllib.request
import uuid

SCHEMA = {"type": "OBJECT", "properties": {"n": {"type": "INTEGER", "nullable": True}}}
TOOL = {"name": "double", "description": "Double a number.", "parameters": SCHEMA}


def ask(question, url, streamed=False, key="-"):
    method = "streamGenerateContent?alt=sse&" if streamed else "generateContent?"
    url = f"{url}/v1beta/models/gemini-2.5-flash:{method}key={key}"
    body = {
        "systemInstruction": {"parts": [{"text": "Own prompt."}]},
        "tools": [{"functionDeclarations": [TOOL]}],
        "generationConfig": {"temperature": 1, "topK": 5},
        "contents": [{"role": "user", "parts": [{"text": question}]}],
    }
    while True:
        text = urllib.request.urlopen(url, json.dumps(body).encode()).read().decode()
        parts = []
        for chunk in text.split("data: ")[1:] if streamed else [text]:
            parts += json.loads(chunk)["candidates"][0]["content"]["parts"]
        results = []
        for call in [part["functionCall"] for part in parts if "functionCall" in part]:
            id = call.setdefault("id", uuid.uuid4().hex)
            response = {"output": f"twice is {2 * call['args']['n']}"}
            results.append({"functionResponse": {"id": id, "name": "double", "response": response}})
        if not results:
            return "".join(part["text"] for part in parts)
        body["contents"] += [{"role": "model", "parts": parts}, {"role": "user", "parts": results}]


if __name__ == "__main__":
    import os

    print(ask(input(), os.environ["GOOGLE_GEMINI_BASE_URL"], key=os.environ["GEMINI_API_KEY"]))
