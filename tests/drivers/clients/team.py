"""An Agents SDK team: a router hands over to a specialist, and a guardrail runs beside it."""

import asyncio
import sys
from datetime import datetime
from pathlib import Path

from agents import Agent, GuardrailFunctionOutput, Runner, function_tool, input_guardrail


def agent(name, **parts):
    instructions = Path(f"prompts/{name}.md").read_text() + f"\nIt is now {datetime.now()}."
    return Agent(name=name, instructions=instructions, model="gpt-4o-mini", **parts)


@function_tool
def order_status(order: int) -> str:
    """Look an order up."""
    return f"order {order} is packed"


@input_guardrail
async def no_abuse(context, _, question):
    verdict = await Runner.run(agent("guard"), question)
    return GuardrailFunctionOutput(None, tripwire_triggered=verdict.final_output == "abuse")


orders = agent("orders", tools=[order_status])
router = agent("router", handoffs=[orders], input_guardrails=[no_abuse])
print(asyncio.run(Runner.run(router, sys.stdin.read())).final_output)
