"""Entry points that still work where a project's own `evals` package hides ours."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest

_PACKAGE = Path(__file__).resolve().with_name("evals")


def main() -> None:
    """The `evals` command."""
    _load("evals", _PACKAGE / "__init__.py")
    from evals.cli.main import main as run_command

    run_command()


def pytest_addoption(parser: "pytest.Parser") -> None:
    parser.addoption(
        "--evals", action="store_true", help="collect evals.yaml suites; they call models"
    )


def pytest_configure(config: "pytest.Config") -> None:
    if not config.getoption("--evals"):
        return
    if config.getoption("numprocesses", None):
        import pytest

        raise pytest.UsageError("--evals cannot run with -n: each worker would pay for the suite")
    plugin = _load("_evals_pytest_plugin", _PACKAGE / "cli" / "pytest_plugin.py")
    config.pluginmanager.register(plugin)


def _load(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is missing; reinstall evals-harness")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if __name__ == "__main__":
    main()
