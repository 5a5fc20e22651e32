"""The same work in other harnesses: contenders.py NAME URL TASKS CONCURRENCY."""

import asyncio
import json
import sys

NAME, URL, TASKS, CONCURRENCY = *sys.argv[1:3], *map(int, sys.argv[3:5])
PROMPT, QUESTIONS = "Use the tool.", [f"Count to four, task {n}." for n in range(TASKS)]
NUMBER = {"type": "integer"}
PARAMETERS = {"type": "object", "properties": {"a": NUMBER, "b": NUMBER}, "required": ["a", "b"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "add", "description": "Add.", "parameters": PARAMETERS},
    }
]


async def bare_loop(ask):
    questions = iter(QUESTIONS)

    async def work():
        for question in questions:
            messages = [
                {"role": "system", "content": PROMPT},
                {"role": "user", "content": question},
            ]
            while calls := (reply := await ask(messages)).get("tool_calls"):
                total = sum(json.loads(calls[0]["function"]["arguments"]).values())
                messages += [
                    reply,
                    {"role": "tool", "tool_call_id": calls[0]["id"], "content": str(total)},
                ]
            assert reply["content"] == "4"

    await asyncio.gather(*(work() for _ in range(CONCURRENCY)))


async def on_aiohttp():
    import aiohttp

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:

        async def ask(messages):
            body = {"model": "bench", "messages": messages, "tools": TOOLS}
            async with http.post(f"{URL}/chat/completions", json=body) as response:
                return (await response.json())["choices"][0]["message"]

        await bare_loop(ask)


async def on_litellm():
    import litellm

    async def ask(messages):
        reply = await litellm.acompletion(
            "openai/bench", messages, tools=TOOLS, api_base=URL, api_key="x"
        )
        return reply.choices[0].message.model_dump(exclude_none=True)

    await bare_loop(ask)


def on_pydantic_evals():
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    model = OpenAIChatModel("bench", provider=OpenAIProvider(base_url=URL, api_key="x"))
    agent = Agent(model, instructions=PROMPT)

    @agent.tool_plain
    async def add(a: int, b: int) -> int:
        """Add."""
        return a + b

    async def solve(question):
        return (await agent.run(question)).output

    cases = [Case(inputs=question, expected_output="4") for question in QUESTIONS]
    dataset = Dataset(name="bench", cases=cases, evaluators=[EqualsExpected()])
    report = dataset.evaluate_sync(solve, max_concurrency=CONCURRENCY, progress=False)
    assert report.averages().assertions == 1


def on_inspect():
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import get_model
    from inspect_ai.scorer import match
    from inspect_ai.solver import generate, system_message, use_tools
    from inspect_ai.tool import tool

    @tool
    def add():
        async def execute(a: int, b: int):
            """Add.

            Args:
                a: A number.
                b: A number.
            """
            return a + b

        return execute

    samples = [Sample(input=question, target="4") for question in QUESTIONS]
    task = Task(
        samples, solver=[system_message(PROMPT), use_tools(add()), generate()], scorer=match()
    )
    model = get_model("openai-api/bench/bench", base_url=URL, api_key="x")
    [log] = eval(task, model=model, max_connections=CONCURRENCY, display="none")
    assert log.results.scores[0].metrics["accuracy"].value == 1


if asyncio.iscoroutine(started := globals()[f"on_{NAME}"]()):
    asyncio.run(started)
