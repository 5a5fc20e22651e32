"""Turning what a function returned into text and images for the model."""

from typing import Any

from pydantic_core import to_jsonable_python

from evals.core import jsontext
from evals.tools.tool import Image

MAX_IMAGE_BYTES = 20 * 2**20

_SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


def render(value: Any) -> tuple[str, tuple[str, ...]]:
    """Raises for a value that is neither text, an image nor JSON."""
    parts = value if isinstance(value, list | tuple) else [value]
    found = [_as_image(part) for part in parts]
    if not any(found):
        return _as_text(value), ()
    texts, images = [], []
    for part, image in zip(parts, found, strict=True):
        if image is None:
            texts.append(_as_text(part))
        elif len(image.data) > MAX_IMAGE_BYTES:
            texts.append(f"[image left out: over {MAX_IMAGE_BYTES >> 20} MB]")
        else:
            images.append(image.url)
    return "\n".join(texts), tuple(images)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return jsontext.show(value)
    except TypeError:  # dates, sets, dataclasses, pydantic models
        return jsontext.show(to_jsonable_python(value))


def _as_image(value: Any) -> Image | None:
    if isinstance(value, Image):
        return value
    if isinstance(value, bytes):
        kinds = (kind for start, kind in _SIGNATURES.items() if value.startswith(start))
        return next((Image(value, kind) for kind in kinds), None)
    if hasattr(value, "_repr_png_") and isinstance(data := value._repr_png_(), bytes):  # Pillow
        return Image(data)
    return None
