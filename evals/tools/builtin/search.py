"""`web_search`, over a live service, or a folder of documents indexed in memory."""

import html
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from evals.core.agent import Agent
from evals.models.via_litellm import search
from evals.tools.function import FunctionTool
from evals.tools.tool import Tool
from evals.util.errors import InputError
from evals.util.files import read_text

_ENDINGS = (".txt", ".md", ".html", ".htm")
_MARKUP = re.compile(r"<(script|style)\b.*?</\1>|<[^>]*>", re.S | re.I)

_EXTRACT_WORDS = 64


def web_search(agent: Agent) -> Tool:
    settings = agent.search
    if settings is None:
        raise InputError('web_search needs "search: {folder: ...}" or "search: {provider: ...}".')
    index = Index(_documents(Path(settings.folder))) if settings.folder else None

    async def web_search(query: str) -> str:
        """Search the web. Returns the best matches, each with its source and an extract."""
        hits = index.search(query, settings.results) if index else await search(query, settings)
        return "\n\n".join(f"[{source}] {text}" for source, text in hits) or "No results."

    tool = FunctionTool(web_search, never_blocks=True)
    tool.effect = "read"
    return tool


def _documents(folder: Path) -> Iterator[tuple[str, str]]:
    paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in _ENDINGS and p.is_file())
    if not paths:
        raise InputError(f"{folder} holds no documents ({', '.join(_ENDINGS)}) to search.")
    for path in paths:
        text = read_text(path)
        if path.suffix.lower() in (".html", ".htm"):
            text = html.unescape(_MARKUP.sub(" ", text))
        yield path.relative_to(folder).as_posix(), text


class Index:
    def __init__(self, documents: Iterable[tuple[str, str]]) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE d USING fts5 (name, text, tokenize = 'porter unicode61')"
        )
        self._db.executemany("INSERT INTO d VALUES (?, ?)", documents)

    def search(self, query: str, results: int) -> list[tuple[str, str]]:
        """Find documents with any word of the query. No word is read as an operator."""
        words = re.findall(r"[^\W_]+", query)[:50]
        if not words:
            return []
        rows = self._db.execute(
            "SELECT name, snippet(d, 1, '', '', '…', ?) FROM d WHERE d MATCH ?"
            " ORDER BY rank, name LIMIT ?",
            (_EXTRACT_WORDS, " OR ".join(f'"{word}"' for word in words), results),
        )
        return [(name, " ".join(extract.split())) for name, extract in rows]
