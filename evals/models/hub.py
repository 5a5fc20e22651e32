"""Finding a model's files: a folder, the Hugging Face cache, or a download."""

import contextlib
import json
import os
import sys
from pathlib import Path

from evals.core.events import Cause
from evals.core.text import clip
from evals.models.failures import ModelError

_WANTED = ["*.json", "*.safetensors", "*.txt", "*.jinja", "tokenizer.model"]
_IN_SUBFOLDERS = ["*/*"]


def model_folder(name: str) -> Path:
    """A model that is already on disk is used with no network request."""
    if Path(name).is_dir():
        return Path(name).resolve()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with contextlib.suppress(OSError):
        if _is_whole(folder := _snapshot(name, offline=True)):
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
    if not _is_whole(folder):
        raise ModelError(Cause.FATAL, f"{name} lacks safetensors weights or a tokenizer.json.")
    return folder


def _snapshot(name: str, offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    return Path(
        snapshot_download(
            name, allow_patterns=_WANTED, ignore_patterns=_IN_SUBFOLDERS, local_files_only=offline
        )
    )


def _is_whole(folder: Path) -> bool:
    """An interrupted download leaves a folder with some of the files."""
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ()
    needed = {"config.json", "tokenizer.json", *(shards or ["model.safetensors"])}
    return all((folder / name).exists() for name in needed)
