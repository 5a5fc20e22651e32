"""The files that tasks bring: checked when a dataset is read, and read again for each trial."""

import base64
import hashlib
from pathlib import Path

from evals.core.messages import Message
from evals.core.task import Attachment, Task
from evals.core.trace import BadSetup
from evals.util.errors import InputError
from evals.util.files import beside, read_bytes, read_text, require_file
from evals.util.text import encodable

MAX_ATTACHMENT_BYTES = 20 * 2**20

_SUFFIXES = {".pdf": "PDF", **dict.fromkeys((".png", ".jpg", ".jpeg", ".gif", ".webp"), "image")}
# By content, since providers refuse a JPEG that is declared a PNG.
_SIGNATURES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
    b"%PDF": "application/pdf",
}
_KINDS = "An attachment is a PNG, JPEG, GIF or WebP image, a PDF or a text file."


def kind_of(path: str) -> str:
    return _SUFFIXES.get(Path(path).suffix.lower(), "text")


def with_digests(task: Task, folder: Path, known: dict[str, Attachment]) -> Task:
    """Check a task's files, and add their digests. `known` has those checked so far."""
    for one in task.attachments:
        if one.path not in known:
            known[one.path] = Attachment(path=one.path, digest=_digest(_read(one.path, folder)))
    return task.model_copy(update={"attachments": [known[one.path] for one in task.attachments]})


def messages_of(task: Task, folder: Path) -> list[Message]:
    """Return the input, with a message for each file before the user's last."""
    messages = task.messages
    if not task.attachments:
        return messages
    try:
        files = [_read(one.path, folder) for one in task.attachments]
    except InputError as error:
        raise BadSetup(str(error)) from error
    for one, file in zip(task.attachments, files, strict=True):
        if one.digest != _digest(file):
            raise BadSetup(f"The attachment {one.path} has changed since the run began.")
    by_user = (index for index, message in enumerate(messages) if message.role == "user")
    last = max(by_user, default=len(messages))
    return [*messages[:last], *files, *messages[last:]]


def _read(name: str, folder: Path) -> Message:
    path, kind = require_file(beside(folder, name)), kind_of(name)
    if path.stat().st_size > MAX_ATTACHMENT_BYTES:
        raise InputError(f"the attachment {path} is over {MAX_ATTACHMENT_BYTES >> 20} MB.")
    if kind == "text":
        try:
            text = read_text(path)
        except InputError:
            text = None
        if text is None or "\0" in text:
            raise InputError(f"{path} is not text. {_KINDS}")
        content = f'<file name="{path.name}">\n{encodable(text)}\n</file>'
        return Message("user", content, attachment=path.name)
    data = read_bytes(path)
    media = next((m for signature, m in _SIGNATURES.items() if data.startswith(signature)), "")
    if kind.lower() not in media:
        raise InputError(f"{path} is no {kind}, whatever its name says. {_KINDS}")
    url = f"data:{media};base64,{base64.b64encode(data).decode()}"
    return Message("user", images=(url,), attachment=path.name)


def _digest(file: Message) -> str:
    return hashlib.sha256("".join([file.content, *file.images]).encode()).hexdigest()[:16]
