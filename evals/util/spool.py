"""Collections that wait in a temporary file, so that memory does not grow with their content."""

import os
import pickle
import tempfile
import weakref
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar, overload

Item = TypeVar("Item")


class _File:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, item: object) -> int:
        offset = self._file.seek(0, os.SEEK_END)
        pickle.dump(item, self._file)
        return offset

    def read(self, offset: int) -> Any:
        self._file.seek(offset)
        return pickle.load(self._file)


class Spool(Sequence[Item]):
    """A list whose items are read anew each time. Its slices share its file."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._file = _File()
        self._offsets = array("q")
        self.extend(items)

    def append(self, item: Item) -> None:
        self._offsets.append(self._file.write(item))

    def extend(self, items: Iterable[Item]) -> None:
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[Item]:
        return map(self._file.read, self._offsets)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, int):
            return self._file.read(self._offsets[index])
        part = object.__new__(type(self))
        part._file, part._offsets = self._file, self._offsets[index]
        return part


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> Iterator[list[Item]]:
    """Yield the items that share a key, however far apart, with one group in memory at a time."""
    file = _File()
    offsets: dict[Hashable, array[int]] = defaultdict(lambda: array("q"))
    for item in items:
        offsets[key(item)].append(file.write(item))
    for group in offsets.values():
        yield [file.read(offset) for offset in group]
