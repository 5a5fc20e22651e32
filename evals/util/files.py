"""Reading text files however they were saved, and writing files whole."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import chardet

from evals.util.errors import InputError, closest
from evals.util.text import encodable

MAX_FILE_BYTES = 2**30
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")

PathLike = str | os.PathLike[str]


def beside(folder: Path, path: PathLike) -> Path:
    """Make a path that is relative to `folder` relative to the working directory."""
    return Path(os.path.normpath(folder / Path(path).expanduser()))


def require_file(path: Path) -> Path:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file in it.")
    if not path.exists():
        siblings = os.listdir(path.parent) if path.parent.is_dir() else []
        match = closest(path.name, siblings)
        hint = f'Did you mean "{path.with_name(match)}"?' if match else "Check the path."
        raise InputError(f"there is no file {path}. {hint}")
    return path


@contextlib.contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file of bounded size. A pipe is copied to disk first, as it may be endless."""
    try:
        with contextlib.ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(require_file(path).open("rb"))
            if not path.is_file():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                while file.tell() <= MAX_FILE_BYTES and (chunk := pipe.read(2**20)):
                    file.write(chunk)
            if file.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
                raise InputError(f"{path} is over {MAX_FILE_BYTES >> 30} GB. Split it.")
            file.seek(0)
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        return file.read()


def read_text(path: Path) -> str:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252, with any line endings."""
    data = read_bytes(path)
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=MAX_FILE_BYTES)
    try:
        text = data.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: unreadable bytes. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_writable(path: Path) -> None:
    """Raise InputError if a file cannot be written. Call it before the work that makes it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: name a file that you may write.")


def save(path: Path, content: str | bytes | Iterable[str | bytes]) -> None:
    """Write a file whole, or leave it as it was. A link or a device is written through."""
    check_writable(path)
    pieces = [content] if isinstance(content, str | bytes) else content
    chunks = (piece if isinstance(piece, bytes) else encodable(piece).encode() for piece in pieces)
    temporary = path.with_name(f".evals-{os.getpid()}.part")
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            with tempfile.TemporaryFile() as file:
                file.writelines(chunks)
                file.seek(0)
                with path.open("wb") as target:
                    shutil.copyfileobj(file, target)
        else:
            with temporary.open("wb") as target:
                target.writelines(chunks)
            temporary.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
