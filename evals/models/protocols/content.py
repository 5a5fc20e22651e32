"""Text and images as the content of a chat message."""

from collections.abc import Sequence

from evals.core.jsontext import JsonObject
from evals.core.messages import Message


def content(text: str, images: Sequence[str]) -> str | list[JsonObject]:
    if not images:
        return text
    parts: list[JsonObject] = [{"type": "text", "text": text}] if text else []
    return parts + [{"type": "image_url", "image_url": {"url": url}} for url in images]


def result_text(result: Message, vision: bool) -> str:
    """A tool's result, with a word for each image that it returned."""
    note = "[image attached]" if vision else "[image not shown: this model takes no images]"
    return "\n".join(filter(None, [result.content, *[note] * len(result.images)]))
