"""Planning: a first step in which the model writes down what it will do."""

from evals.core.events import PLANNER
from evals.core.messages import Message
from evals.loop.live import LiveTrial
from evals.loop.transcript import transcript

_REQUEST = "Write a short numbered plan for the task. Do not carry it out yet."


async def make_plan(trial: LiveTrial, step: int) -> None:
    settings = trial.agent.settings
    tools = "\n".join(f"- {tool.name}: {tool.description}" for tool in trial.frame.tools)
    request = settings.plan if isinstance(settings.plan, str) else _REQUEST
    parts = [settings.prompt, tools and f"You will have these tools:\n{tools}", request]
    instructions = "\n\n".join(filter(None, parts))
    plan = await trial.consult(PLANNER, step, instructions, transcript(trial.task.messages))
    if plan:
        await trial.say(
            step, Message("assistant", plan), Message("user", "Now carry out the plan.")
        )
