"""A full-text index of documents, in memory. It has nothing to do with the results database."""

import re
import sqlite3
from collections.abc import Iterable

_EXTRACT_WORDS = 64


class Index:
    def __init__(self, documents: Iterable[tuple[str, str]]) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE d USING fts5 (name, text, tokenize = 'porter unicode61')"
        )
        self._db.executemany("INSERT INTO d VALUES (?, ?)", documents)

    def search(self, query: str, results: int) -> list[tuple[str, str]]:
        """Any word may match, and none is read as an operator."""
        if not (words := re.findall(r"[^\W_]+", query)[:50]):
            return []
        rows = self._db.execute(
            "SELECT name, snippet(d, 1, '', '', '…', ?) FROM d WHERE d MATCH ?"
            " ORDER BY rank, name LIMIT ?",
            (_EXTRACT_WORDS, " OR ".join(f'"{word}"' for word in words), results),
        )
        return [(name, " ".join(extract.split())) for name, extract in rows]
