"""A temporary checkout of an old commit, whose programs run its code and not today's."""

import contextlib
import json
import os
import re
import shutil
import sys
from pathlib import Path

from evals.gating.startup import sitecustomize
from evals.util import git
from evals.util.errors import InputError
from evals.util.imports import is_installed

_STARTUP = os.path.dirname(sitecustomize.__file__)
_OUR_PACKAGE = Path(__file__).resolve().parents[1]


class Checkout:
    def __init__(self, root: Path, commit: str, folder: Path) -> None:
        """Check a commit of the repository at `root` out in a temporary folder."""
        self.root, self.top = root, folder / root.name
        self._settings, self._notes = folder / ".redirection", folder / ".notes"
        if not git.check_out(root, commit, self.top):
            raise InputError("git cannot check all of it out")
        untracked = git.untracked(root)
        self._add_untracked(untracked)
        changed = [root / name for name in git.changed_files(root, commit) or ()]
        self._changed = [path for path in changed if not path.is_relative_to(_OUR_PACKAGE)]
        self._refuse_linked_packages(untracked)
        settings = {"today": root, "old": self.top, "changed": self._changed, "notes": self._notes}
        self._settings.write_text(json.dumps(settings, default=str))
        self._notes.touch()

    def moved(self, text: str) -> str:
        """Point the paths in a setting or a variable that lead into the project to the checkout."""
        root = re.escape(str(self.root))
        return re.sub(rf"(?<![\w./-]){root}(?![\w.-])", lambda _: str(self.top), text)

    def python_path(self, given: str) -> str:
        return os.pathsep.join(filter(None, [_STARTUP, self.moved(given)]))

    def import_path(self) -> list[str]:
        """Copy our `sys.path`, with the project's folders replaced by the checkout's."""
        entries = (Path(entry).resolve() for entry in sys.path)
        return [str(path) if is_installed(path) else self.moved(str(path)) for path in entries]

    def variables(self) -> dict[str, str]:
        """Make the environment of the processes that run in it."""
        variables = {name: self.moved(value) for name, value in os.environ.items()}
        variables["PYTHONPATH"] = self.python_path(os.environ.get("PYTHONPATH", ""))
        variables[sitecustomize.VARIABLE] = str(self._settings)
        variables["UV_NO_SYNC"] = "1"  # `uv run` would install the old code in today's environment
        return variables

    def todays_files_used(self) -> list[str]:
        return sorted(self._noted() - {sitecustomize.STARTED})

    def python_went_unwatched(self) -> bool:
        """Whether Python code has changed, and no program has run our start-up file."""
        has_changed = any(path.suffix == ".py" for path in self._changed)
        return has_changed and sitecustomize.STARTED not in self._noted()

    def _noted(self) -> set[str]:
        return set(self._notes.read_text(encoding="utf-8").splitlines())

    def _add_untracked(self, untracked: list[str]) -> None:
        """Add the files that git does not track, such as tools' data and settings."""
        for name in untracked:
            source, target = self.root / name, self.top / name
            if source.name == "__pycache__" or os.path.lexists(target):
                continue
            with contextlib.suppress(OSError):
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.suffix == ".py":  # through a link it would import today's neighbours
                    shutil.copyfile(source, target)
                else:
                    target.symlink_to(source)

    def _refuse_linked_packages(self, untracked: list[str]) -> None:
        """Refuse Node's workspaces, which are links from today's node_modules to today's code."""
        for name in untracked:
            modules = self.root / name
            if modules.name != "node_modules":
                continue
            for package in [*modules.glob("*"), *modules.glob("@*/*")]:
                source = package.resolve()
                if any(path.is_relative_to(source) for path in self._changed):
                    raise InputError(f"{package.relative_to(self.root)} is a link to today's code")
