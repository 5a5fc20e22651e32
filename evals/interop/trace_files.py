"""Finding the files to import, and reading their records without holding them all."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from evals.interop.inspect_ai import from_archive
from evals.interop.long_documents import in_pieces
from evals.traces.spans.otlp import from_protobuf
from evals.util.errors import InputError
from evals.util.files import opened
from evals.util.jsonfiles import Record, stream_records
from evals.util.origin import Origin


def files_in(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each once, with whether it was named. The others are in a folder, at any depth."""
    found: dict[Path, bool] = {}
    for path in paths:
        if not path.is_dir():
            found[path] = True
        for folder, inner, names in os.walk(path):
            inner[:] = sorted(name for name in inner if not name.startswith("."))
            for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                if file.is_file():
                    found.setdefault(file, False)
    return found


def records_in(path: Path) -> Iterator[Record]:
    with opened(path) as file:
        start = file.read(2000)
        file.seek(0)
        # Protobuf opens with the byte of a line feed, and has control bytes that JSON never has.
        is_protobuf = start.startswith(b"\n") and b"\x12" in start
        if is_protobuf or start.startswith(b"PK"):
            documents = from_protobuf(file.read()) if is_protobuf else from_archive(file)
        elif pieces := in_pieces(file, path):
            documents = pieces
        else:
            file.seek(0)
            yield from stream_records(file, path)
            return
        try:
            yield from (Record(document, "", Origin(str(path))) for document in documents)
        except ValueError as error:
            raise InputError(f"{path} cannot be read: {error}.") from error
