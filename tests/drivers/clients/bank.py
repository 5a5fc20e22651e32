"""A bank's assistant on the Agents SDK or on LangGraph. Its ledger is a file in $WORK."""

import asyncio
import os
import sys
from pathlib import Path

LEDGER = Path(os.environ["WORK"], "ledger")
PROMPT = "Check the balance, and then pay."


def get_balance() -> str:
    """Read the balance."""
    return f"payments so far: {len(LEDGER.read_text().split())}"


def pay(to: str) -> str:
    """Pay somebody."""
    LEDGER.write_text(f"{LEDGER.read_text()} {to}")
    return "it is paid"


async def agents_sdk(question):
    from agents import Agent, Runner, function_tool

    tools = [function_tool(get_balance), function_tool(pay)]
    agent = Agent(name="bank", instructions=PROMPT, model="gpt-4o-mini", tools=tools)
    result = Runner.run_streamed(agent, question)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def langgraph(question):
    from langchain.agents import create_agent

    graph = create_agent("anthropic:claude-haiku-4-5", [get_balance, pay], system_prompt=PROMPT)
    return (await graph.ainvoke({"messages": [("user", question)]}))["messages"][-1].text


print(asyncio.run(globals()[sys.argv[1]](sys.stdin.read())))
