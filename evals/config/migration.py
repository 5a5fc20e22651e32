"""Read what earlier releases stored as this one would have stored it.

The database's tables have their own migrations, in `store/migrations.py`.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evals.core.task import EXPECTATIONS
from evals.secrets import HIDDEN
from evals.util import jsontext
from evals.util.files import read_bytes
from evals.util.imports import file_digest
from evals.util.jsontext import JsonObject

_FIRST_DEFAULT_SCORERS = ("expected", "expected_calls", "forbidden_tools", "expected_state")

_SECRET_NAME = re.compile(
    r"(?i:(^|[-_])(api_?key|key|token|secret|password|credentials?|authorization|cookie|sig))$"
    r"|headers$"
)
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+(?=@)")
_URL_VALUE = re.compile(r"([?&](?!api-version=)[^=&\s]+=)[^&\s]+")


def upgrade_spec(spec: JsonObject) -> JsonObject:
    """Upgrade a run's spec. Format 1 recorded only the files that the agent names."""
    if "named_files" not in spec:
        return spec
    files = {}
    for name, digest in spec["named_files"].items():
        files[name] = _upgrade_digest(digest, [Path(spec["folder"], name), Path(name)])
    source = spec["source"]
    dataset_or_suite = source["dataset"] if isinstance(source["dataset"], str) else source["suite"]
    dataset_folder = Path(dataset_or_suite).parent
    return {**spec, "files": files, "has_all_files": False, "dataset_folder": dataset_folder}


def _upgrade_digest(digest: str, places: Sequence[Path]) -> str:
    """Return today's digest of an unchanged file. Format 1's depended on its line endings."""
    for path in places:
        if path.is_file() and jsontext.digest(read_bytes(path).hex()) == digest:
            return file_digest(path)
    return digest


def upgrade_task(task: JsonObject) -> JsonObject:
    """Upgrade a stored task. Format 2 repeated its choices and mocks in its metadata."""
    metadata = dict(task.get("metadata", {}))
    for key in ("choices", "mocks"):
        if key in task:
            metadata.pop(key, None)
    return {**task, "metadata": metadata}


def upgrade_scorers(scorers: Sequence[JsonObject]) -> list[JsonObject]:
    """Add the default scorers that came later to a list that has the first ones.

    No verdict changes by that: a task with a later expectation also has a new digest.
    """
    upgraded = list(scorers)
    has_expected = any("expected" in scorer for scorer in scorers)  # which now has options
    if not has_expected or any({kind: {}} not in scorers for kind in _FIRST_DEFAULT_SCORERS[1:]):
        return upgraded
    position = upgraded.index({_FIRST_DEFAULT_SCORERS[-1]: {}})
    for kind in EXPECTATIONS[len(_FIRST_DEFAULT_SCORERS) :]:
        position += 1
        if {kind: {}} not in upgraded:
            upgraded.insert(position, {kind: {}})
    return upgraded


def upgrade_agent(stored: Any, current: Any) -> Any:
    """Put today's values into a stored agent, where earlier releases hid harmless ones."""
    return _restore(stored, current, hide_as_released(current))


def _restore(stored: Any, current: Any, hidden: Any) -> Any:
    if not (isinstance(stored, dict) and isinstance(current, dict)):
        return current if stored == hidden else stored
    restored = dict(stored)
    for key in stored.keys() & current.keys():
        restored[key] = _restore(stored[key], current[key], hidden[key])
    return restored


def hide_as_released(settings: Any, is_secret: bool = False) -> Any:
    """Copy settings as earlier releases stored them. It hides too little, so only compare it."""
    if isinstance(settings, dict):
        return {
            name: hide_as_released(value, is_secret or bool(_SECRET_NAME.search(name)))
            for name, value in settings.items()
        }
    if not isinstance(settings, str):
        return settings
    if is_secret:
        return HIDDEN
    if settings.startswith(("http://", "https://")) and " " not in settings:
        return _URL_VALUE.sub(rf"\1{HIDDEN}", _URL_LOGIN.sub(HIDDEN, settings))
    return settings
