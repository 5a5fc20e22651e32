"""Finding a `local/` model's files, on disk or at Hugging Face."""

import contextlib
import json
import os
import sys
from pathlib import Path

from evals.core.events import Cause
from evals.models.failures import ModelError
from evals.util.text import clip

_WANTED = ["*.json", "*.safetensors", "*.txt", "*.jinja", "tokenizer.model"]


def model_folder(name: str) -> Path:
    """Return the model's folder, and download it only if it is not on disk yet."""
    if Path(name).is_dir():
        return Path(name).resolve()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with contextlib.suppress(OSError):
        folder = _snapshot(name, offline=True)
        if _is_complete(folder):
            return folder
    print(f"Downloading {name} from Hugging Face; later runs reuse it.", file=sys.stderr)
    try:
        folder = _snapshot(name, offline=False)
    except Exception as error:
        raise ModelError(
            Cause.FATAL,
            f"Cannot download {name}: check the name and the network, and set HF_TOKEN if the "
            f"model is gated. ({clip(str(error), 160)})",
        ) from error
    if not _is_complete(folder):
        raise ModelError(Cause.FATAL, f"{name} lacks safetensors weights or a tokenizer.json.")
    return folder


def _snapshot(name: str, offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    folder = snapshot_download(
        name, allow_patterns=_WANTED, ignore_patterns=["*/*"], local_files_only=offline
    )
    return Path(folder)


def _is_complete(folder: Path) -> bool:
    """Return whether all files are there, which they are not after an interrupted download."""
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
    needed = {"config.json", "tokenizer.json", *(shards or ["model.safetensors"])}
    return all((folder / name).exists() for name in needed)
