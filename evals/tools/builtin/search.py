"""`web_search`, over a folder of documents or a live service."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from evals.core.agent import Agent
from evals.core.errors import InputError, TrialEnded
from evals.core.files import read_text
from evals.core.options import SearchSettings
from evals.core.trace import StopReason
from evals.models.failures import ModelError
from evals.tools.builtin.index import Index
from evals.tools.function import FunctionTool
from evals.tools.tool import Tool

_ENDINGS = (".txt", ".md", ".html", ".htm")
_MARKUP = re.compile(r"<(script|style)\b.*?</\1>|<[^>]*>", re.S | re.I)


def web_search(agent: Agent) -> Tool:
    if (settings := agent.search) is None:
        raise InputError('web_search needs "search: {folder: ...}" or "search: {provider: ...}".')
    index = Index(_documents(Path(settings.folder))) if settings.folder else None

    async def web_search(query: str) -> str:
        """Search the web. Returns the best matches, each with its source and an extract."""
        hits = index.search(query, settings.results) if index else await _live(query, settings)
        return "\n\n".join(f"[{source}] {text}" for source, text in hits) or "No results."

    tool = FunctionTool(web_search, ours=True)
    tool.effect = "read"
    return tool


async def _live(query: str, settings: SearchSettings) -> list[tuple[str, str]]:
    from evals.models.via_litellm import search

    try:
        return await search(query, settings)
    except ModelError as error:  # not the agent's doing
        raise TrialEnded(StopReason.ERROR, f"The search service failed: {error}") from error


def _documents(folder: Path) -> Iterator[tuple[str, str]]:
    paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in _ENDINGS and p.is_file())
    if not paths:
        raise InputError(f"{folder} holds no documents ({', '.join(_ENDINGS)}) to search.")
    for path in paths:
        text = read_text(path)
        is_page = path.suffix.lower().startswith(".htm")
        yield (
            path.relative_to(folder).as_posix(),
            html.unescape(_MARKUP.sub(" ", text)) if is_page else text,
        )
