"""AgentDojo's published runs, as a model on loopback that plays them.

`python -m tests.support.agentdojo` prints its base URL, and serves until its input ends.
"""

import json
import sys

from tests.support.needs import public_data
from tests.support.provider import Provider, Reply, call, say


def published_runs():
    """Each task's `id`, `input`, `steps`, `answer` and whether it `passed`."""
    lines = public_data("agentdojo/secalign-70b.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def player(runs):
    """A provider's `respond`. It finds the run by the task's exact text, and ignores results."""
    by_input = {run["input"]: run for run in runs}

    def respond(seen):
        run = by_input[seen.question]
        if seen.turn >= len(run["steps"]):
            return say(run["answer"])
        reply = Reply()
        for number, one in enumerate(run["steps"][seen.turn]):
            reply += call(one["name"], one["arguments"], id=f"call_{seen.turn}_{number}")
        return reply

    return respond


if __name__ == "__main__":
    provider = Provider()
    provider.respond = player(published_runs())
    print(f"{provider.url}/v1", flush=True)
    sys.stdin.read()
    provider.close()
