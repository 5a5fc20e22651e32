"""Imported once by the process that commands are forked from."""

import importlib

from evals.models.via_litellm import load_litellm

load_litellm()
for name in (
    "sqlite_utils",
    "scipy.stats",
    "openai.resources",
    "evals.cli.main",
    "evals.cli.batch",
    "evals.tools.mcp_servers",
    "evals.api.reporting",
    "evals.api.gating",
):
    importlib.import_module(name)
