"""Each guide works to the letter, and prints what it quotes."""

import re

import pytest

import evals
from tests.guides.following import GUIDES, follow, scripted_model
from tests.support.project import ROOT


def steady(output):
    """Drop what differs from one run to the next: times, ids, and the layout that follows them."""
    output = re.sub(r"\b\d[\d.]* ?m?s\b|\b[0-9a-f]{7,}\b|─+", "", output)
    return " ".join(output.split())


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_prints_what_it_quotes(guide, project):
    outputs = list(follow(guide, project))
    assert outputs
    for block, output in outputs:
        assert steady(output) == steady(block["code"]), "To renew it: python -m tests.guides"


def test_the_sample_agent_works_on_the_real_sdk(here, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    provider.respond = scripted_model
    agent = evals.Agent(command=["python", str(ROOT / "docs/guides/support/support.py")])
    task = evals.Task(id="where", input="Where is order 101?", expected="shipped")
    trace = evals.run(agents=agent, datasets=[task], scorers="default").trace("where")
    assert trace.output.strip() == "Order 101 is shipped."
    assert [made.name for made in trace.tool_calls] == ["order_status"]
