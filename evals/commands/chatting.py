"""The command with which a person talks to an agent."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from evals.commands.keywords import command
from evals.commands.shared import open_session
from evals.config.options import ChatOptions, Execution, Selection
from evals.core.events import Event, Said
from evals.core.trace import Trace
from evals.engine.chat import Chat
from evals.present.terminal.parts import console_on
from evals.present.terminal.trace import event_view
from evals.util.errors import InputError
from evals.util.text import tell
from evals.util.yamltext import read_mapping

_HELP = "Type a message. /save FILE.jsonl [ID] keeps the conversation as a task, and /quit ends it."


@command("chat")
def chat(*, options: ChatOptions, selection: Selection, execution: Execution) -> Trace | None:
    """Talk to an agent through stdin and stdout. Returns the trace, if anything was said."""
    console = console_on(sys.stdout)

    def show(event: Event) -> None:
        if not isinstance(event, Said):
            console.print(event_view(event))

    state = read_mapping(Path(options.state)) if options.state else {}
    with open_session(replace(execution, progress=False)) as session:
        conversation = Chat(session, replace(selection, agents=[options.agent]), state)
        tell(_HELP)
        return conversation.hold(partial(_next_message, conversation), show)


def _next_message(conversation: Chat) -> str | None:
    """Read lines until one is for the agent. None ends the conversation."""
    while True:
        try:
            line = input("you> ").strip()
            match line.split():
                case ["/quit"]:
                    return None
                case ["/save", path, *task_id] if len(task_id) < 2:
                    saved = conversation.save(Path(path), next(iter(task_id), None))
                    tell(f"Saved as {saved}. It expects the calls that succeeded: check them.")
                case [] | ["/save" | "/help", *_]:
                    tell(_HELP)
                case _:
                    return line
        except EOFError:
            return None
        except InputError as error:
            tell(f"error: {error}")
