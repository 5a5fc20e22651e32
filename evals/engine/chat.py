"""A person talking to an agent. The conversation is a run of one trial, and can become a task."""

import itertools
import json
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from evals.config.datasets import load_dataset
from evals.config.datasets.dataset import Dataset
from evals.config.options import Selection
from evals.config.plan import make_plan
from evals.core.events import Event
from evals.core.results import RunKind
from evals.core.task import Task
from evals.core.trace import Trace
from evals.engine.runs import ActiveRun
from evals.engine.session import Session
from evals.util.errors import EvalsError, InputError
from evals.util.files import check_writable, read_text
from evals.util.jsontext import JsonObject
from evals.util.threads import start_in_thread

# A person decides when the conversation is over.
_NO_LIMITS = {"max_steps": 1000, "timeout": 86_400}
Listen = Callable[[], str | None]


class Chat:
    def __init__(self, session: Session, selection: Selection, state: JsonObject) -> None:
        settings = {**_NO_LIMITS, **selection.settings}
        blank = [Task(id="chat", input="-", state=state)]
        selection = replace(selection, datasets=[blank], settings=settings, scorers=["default"])
        self._loaded = session.load(make_plan(selection).specs[0])
        self._session, self._state = session, state
        self.said: list[str] = []
        self.events: list[Event] = []

    def hold(self, listen: Listen, show: Callable[[Event], None]) -> Trace | None:
        """Hold the conversation until `listen` gives None."""
        opening = listen()
        if opening is None:
            return None
        self.said.append(opening)
        return self._session.execute(lambda: self._hold(listen, show))

    def save(self, path: Path, task_id: str | None) -> str:
        """Append the conversation to a dataset, expecting the calls that succeeded."""
        if path.suffix != ".jsonl" or not self.said:
            raise InputError("say something first, and name a .jsonl file.")
        check_writable(path)
        old = read_text(path) if path.exists() else ""
        is_utf_16 = bool(old) and path.read_bytes().startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        if is_utf_16 or old.lstrip().startswith("["):
            raise InputError(f"{path} is not plain UTF-8 JSON Lines; name another file.")
        taken = {task.id for task in load_dataset(path)} if old.strip() else set()
        numbered = (f"chat-{number}" for number in itertools.count(1))
        task_id = task_id or next(id for id in numbered if id not in taken)
        if task_id in taken:
            raise InputError(f'{path} already has a task "{task_id}".')
        task: JsonObject = {"id": task_id, "input": self.said[0]}
        if self.said[1:]:
            task["turns"] = self.said[1:]
        if self._state:
            task["state"] = self._state
        succeeded = [c for c in Trace(tuple(self.events), None).tool_calls if c.error is None]
        task["expected_calls"] = [{"name": c.name, "arguments": c.arguments} for c in succeeded]
        with path.open("a", encoding="utf-8") as file:
            if old and not old.endswith("\n"):
                file.write("\n")
            file.write(json.dumps(task) + "\n")
        return task_id

    async def _hold(self, listen: Listen, show: Callable[[Event], None]) -> Trace | None:
        async def user(step: int, answer: str) -> str | None:
            if turn := (await start_in_thread(listen)).value:
                self.said.append(turn)
            return turn or None

        def watch(event: Event) -> None:
            self.events.append(event)
            show(event)

        task = Task(id="chat", input=self.said[0], state=self._state)
        spec = replace(self._loaded.spec, dataset=Dataset("chat", (task,)), repeats=1)
        self._session.progress.watch = watch
        run = await ActiveRun.start(self._session, replace(self._loaded, spec=spec), RunKind.CHAT)
        ended = await run.attempt(task, 1, user)
        if run.stopped:
            raise EvalsError(run.stopped)
        return ended[0] if ended else None
