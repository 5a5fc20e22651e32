"""What `evals init` writes: an example suite."""

from collections.abc import Iterator
from pathlib import Path

from evals.config.suite import DEFAULT_NAMES
from evals.util.errors import InputError, suggest
from evals.util.files import read_text

STARTER = "desk"

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the examples inside the package; in a checkout they lie beside it.
_ROOT = _PACKAGE / "_examples" if (_PACKAGE / "_examples").is_dir() else _PACKAGE.parent


def example_names() -> list[str]:
    return [STARTER, *sorted(path.parent.name for path in _ROOT.glob("agents/*/evals.yaml"))]


def suite_name(folder: Path, example: str | None) -> str:
    """Name the example's suite file: `evals.yaml`, unless another suite has that name."""
    usual = folder / DEFAULT_NAMES[0]
    is_taken = example and usual.is_file() and f"agents/{example}/" not in read_text(usual)
    return f"evals-{example}.yaml" if is_taken else usual.name


def copy_example(folder: Path, example: str, suite: str) -> tuple[list[Path], list[Path]]:
    if example not in example_names():
        raise InputError(f'there is no example "{example}". {suggest(example, example_names())}')
    return write_new(folder, dict(_files(example, suite)))


def write_new(folder: Path, files: dict[Path, bytes]) -> tuple[list[Path], list[Path]]:
    """Write the files that do not exist yet. Return those written and those kept."""
    written, kept = [], []
    for name, content in files.items():
        target = folder / name
        try:
            if target.exists() or target.is_symlink():
                kept.append(target)
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as file:
                file.write(content)
        except OSError as error:
            raise InputError(f"cannot write {target}: {error.strerror}.") from error
        written.append(target)
    return written, kept


def _files(example: str, suite_file: str) -> Iterator[tuple[Path, bytes]]:
    """Yield an example's files. Its suite moves from its own folder to the project's top."""
    suite = _ROOT / ("evals.yaml" if example == STARTER else f"agents/{example}/evals.yaml")
    yield Path(suite_file), suite.read_bytes().replace(b"../../", b"")
    for pattern in (f"agents/{example}/**/*", f"datasets/{example}.*"):
        for path in sorted(_ROOT.glob(pattern)):
            if path.is_file() and path != suite and "__pycache__" not in path.parts:
                yield path.relative_to(_ROOT), path.read_bytes()
