"""A GitHub Actions workflow that runs the gate."""

import json
import shlex
from importlib import metadata
from pathlib import Path

from evals.api.examples import write_new

PATH = Path(".github/workflows/evals.yml")

_WORKFLOW = """\
name: evals

on: pull_request

permissions:
  contents: read

concurrency:
  group: evals-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # Keeps the weights of local/ models between runs.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ hashFiles('evals.yaml') }}
          restore-keys: models-
      - run: pip install REQUIREMENT
      - run: evals gate --junit reports/junit.xml
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: evals
          include-hidden-files: true
          path: |
            .evals/evals.db
            reports/junit.xml
"""


def add_workflow(folder: Path) -> tuple[list[Path], list[Path], str | None]:
    """The files written and kept, and what the user still has to do."""
    source = _git_source()
    requirement = shlex.quote(source) if source else "-r requirements.txt"
    todo = (
        "The workflow installs requirements.txt: list evals there, as git+https://... or a wheel."
    )
    content = _WORKFLOW.replace("REQUIREMENT", requirement).encode()
    return *write_new(folder, {PATH: content}), None if source else todo


def _git_source() -> str | None:
    """Where this copy was installed from, if CI can fetch it from there too."""
    try:
        record = metadata.distribution("evals-harness").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return None
    match json.loads(record or "{}"):
        case {"url": str(url), "vcs_info": {"vcs": "git", "commit_id": commit}}:
            return f"git+{url}@{commit}" if url.startswith("https://") and "@" not in url else None
    return None
