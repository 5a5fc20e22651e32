"""Finding the files to import, and reading their records without holding them all."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evals.interop.inspect_ai import from_archive
from evals.interop.long_documents import in_pieces
from evals.traces.spans.otlp import from_protobuf
from evals.util.errors import InputError
from evals.util.files import opened
from evals.util.jsonfiles import Record, stream_records
from evals.util.origin import Origin


def files_in(paths: Sequence[Path]) -> dict[Path, bool]:
    """Find each file once, with whether it was named and not merely found in a folder."""
    found: dict[Path, bool] = {}
    for path in paths:
        if not path.is_dir():
            found[path] = True
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = _visible(subfolders)
            for name in _visible(names):
                if Path(folder, name).is_file():
                    found.setdefault(Path(folder, name), False)
    return found


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def records_in(path: Path) -> Iterator[Record]:
    with opened(path) as file:
        start = file.read(2000)
        file.seek(0)
        documents: Iterator[Any] | None
        # Protobuf opens with the byte of a line feed, and has control bytes that JSON never has.
        if start.startswith(b"\n") and b"\x12" in start:
            documents = from_protobuf(file.read())
        elif start.startswith(b"PK"):
            documents = from_archive(file)
        else:
            documents = in_pieces(file)
        if documents is None:
            file.seek(0)
            yield from stream_records(file, path)
            return
        try:
            yield from (Record(document, "", Origin(str(path))) for document in documents)
        except ValueError as error:
            raise InputError(f"{path} cannot be read: {error}.") from error
