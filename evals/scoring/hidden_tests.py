"""Scoring a workspace with tests that the agent could neither see nor change."""

from typing import Any

from pydantic import PrivateAttr, field_validator

from evals.core.agent_sections import SandboxSettings
from evals.core.results import Score
from evals.core.task import Task
from evals.core.trace import Trace, TrialEnded
from evals.drivers.journal import Journal
from evals.scoring.scorer import Scorer
from evals.tools.sandbox import Sandbox
from evals.tools.workspace import FILES, run_in_workspace
from evals.util import patterns
from evals.util.text import clip


class HiddenTests(Scorer):
    """A command succeeds on the final workspace, with the task's `hidden_files` laid over it."""

    kind = "hidden_tests"
    needs = "state"
    main = "command"

    command: str
    output: str = ""
    """A pattern that the output must hold, against code that exits before the tests have run."""
    sandbox: SandboxSettings = SandboxSettings()

    _sandbox: Sandbox = PrivateAttr()

    @field_validator("output")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        return patterns.checked(pattern)

    def model_post_init(self, context: Any) -> None:
        self._sandbox = Sandbox(self.sandbox)

    async def apply(self, task: Task, trace: Trace, journal: Journal) -> Score:
        hidden = task.metadata.get("hidden_files", {})
        if not isinstance(hidden, dict):
            return Score(None, '"hidden_files" must map paths to text')
        # The agent may have made a folder where a hidden file belongs.
        in_the_way = tuple(f"{path}/" for path in hidden)
        files = trace.state.get(FILES, {})
        own = {path: text for path, text in files.items() if not path.startswith(in_the_way)}
        command = ["/bin/sh", "-c", self.command]
        try:
            ran, _ = await run_in_workspace(self._sandbox, command, own | hidden)
        except TrialEnded as failure:
            return Score(None, str(failure))
        tail = clip(ran.output[-300:], 300)
        if ran.exit_code != 0:
            how = ran.stopped or f"exit {ran.exit_code}"
            return Score(False, f"the tests failed ({how}): {tail}")
        if not patterns.search(self.output, ran.output):
            return Score(False, f"the tests did not run to their end: {tail}")
        return Score(True, "the hidden tests pass")
