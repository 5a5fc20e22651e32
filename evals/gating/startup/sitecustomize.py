"""Makes each Python process of the old agent import from its checkout, and notes if it does not.

An editable install, an installed copy or an absolute path would give it today's code. This file
runs in the agent's own interpreter, so it uses the standard library alone.
"""

from __future__ import annotations

import contextlib
import glob
import importlib
import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any
from urllib.parse import unquote, urlsplit

VARIABLE = "EVALS_CHECKOUT"
"""Names a JSON file that holds the arguments of Redirection."""
STARTED = "started"
"""The note that a trial's own program has run this file."""


class Redirection:
    def __init__(self, today: str, old: str, changed: list[str], notes: str) -> None:
        """`changed` are today's files that differ from the old ones, and `notes` is a file."""
        self._today, self._old, self._notes = today, old, notes
        self._changed = set(changed)
        self._changed_names = {os.path.basename(path) for path in changed}
        self._copies = self._installed_copies()

    def install(self) -> None:
        sys.path[:] = [self._moved(entry) or entry for entry in sys.path]
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._watch)
        if "EVALS_TRIAL" in os.environ:
            self._note(STARTED)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Find a top-level module in the checkout, if it would have come from today's project."""
        if path is not None or name in ("evals", "evals_harness"):
            return None
        if name in self._copies:
            folder = self._copies[name]
            old = PathFinder.find_spec(name, [os.path.join(folder, "src"), folder])
            if old is None:
                self._note(f"the installed package {name}")
            return old
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            usual = finder.find_spec(name, None) if hasattr(finder, "find_spec") else None
            if usual:
                return self._in_checkout(usual) or usual
        return None

    def _in_checkout(self, spec: ModuleSpec) -> ModuleSpec | None:
        places = list(spec.submodule_search_locations or ())
        if spec.has_location and spec.origin:
            places.append(spec.origin)
        folder = self._moved(os.path.dirname(places[0])) if places else None
        return PathFinder.find_spec(spec.name, [folder]) if folder else None

    def _moved(self, path: str) -> str | None:
        """Give the checkout's twin of a path in today's project. Installed packages have none."""
        if not os.path.isabs(path) or "site-packages" in path:
            return None
        inside = os.path.realpath(path) + os.sep
        if not inside.startswith(self._today + os.sep) or inside.startswith(self._old + os.sep):
            return None
        return os.path.normpath(self._old + inside[len(self._today) :])

    def _installed_copies(self) -> dict[str, str]:
        """Find what `pip install .` copied from the project, with each one's old folder."""
        copies = {}
        for entry in sys.path:
            pattern = os.path.join(glob.escape(entry), "*.dist-info", "direct_url.json")
            for file in glob.glob(pattern):
                source = json.loads(_read(file))
                folder = self._moved(unquote(urlsplit(source["url"]).path))
                if not folder or source.get("dir_info", {}).get("editable"):
                    continue
                for line in _read(os.path.join(os.path.dirname(file), "RECORD")).splitlines():
                    name = line.split(",")[0].split("/")[0].split(".")[0]
                    copies[name] = self._old if "archive_info" in source else folder
        return copies

    def _watch(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.exec":
            _stay_first()
            return
        if event == "exec":
            file = getattr(arguments[0], "co_filename", "")
        elif event == "open" and not isinstance(arguments[0], int):
            file = os.fsdecode(arguments[0])
        else:
            return
        if os.path.basename(file) in self._changed_names:
            file = os.path.realpath(file)
            if file in self._changed:
                self._note(os.path.relpath(file, self._today))

    def _note(self, text: str) -> None:
        with open(self._notes, "a", encoding="utf-8") as notes:
            notes.write(text + "\n")


def _stay_first() -> None:
    """Keep this file in use where a launcher, such as opentelemetry-instrument, has its own."""
    here = os.path.dirname(__file__)
    others = [
        entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry != here
    ]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [here, *others]))


def _read(path: str) -> str:
    with open(path, encoding="utf-8") as file:
        return file.read()


def _run_the_next_sitecustomize() -> None:
    """Python imports one module of this name, and ours has hidden any other."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    ours = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize" and VARIABLE in os.environ:
    Redirection(**json.loads(_read(os.environ[VARIABLE]))).install()
    _run_the_next_sitecustomize()
