"""Entry points that still work where a project's own `evals` package hides ours."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

_PACKAGE = Path(__file__).resolve().with_name("evals")


def main() -> None:
    """The `evals` command."""
    _load("evals", _PACKAGE / "__init__.py")
    from evals.cli.main import main as run_command

    run_command()


def _load(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is missing; reinstall evals-harness")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if __name__ == "__main__":
    main()
