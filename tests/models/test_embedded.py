import sys
from importlib.util import find_spec

import pytest

from evals.models.embedded import EmbeddedTransport
from evals.util.errors import InputError
from tests.support.starter import download_or_skip

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

needs_engine = pytest.mark.skipif(
    not find_spec("mistralrs"), reason="no mistralrs for this platform"
)


@needs_engine
@pytest.mark.real_model
@pytest.mark.timeout(600)
def test_a_real_model_answers_by_hub_name_and_by_folder(project):
    downloaded = download_or_skip(MODEL)
    project.write("agent.yaml", "model: x\nparams: {max_tokens: 20}")
    project.tasks(
        {"id": "france", "input": "What is the capital of France?", "expected": "Paris"},
        {"id": "long", "input": "word " * 9000, "expected": "none"},
    )
    done = project.evals("run", "--json", "-m", f"local/{MODEL}", "-m", f"local/{downloaded}")
    assert [(run["passed"], run["failed"]) for run in done.json["runs"]] == [(1, 1), (1, 1)]
    assert all(run["input_tokens"] > 10 and run["cost_usd"] is None for run in done.json["runs"])
    assert set(project.column("trials", "stop_reason")) == {"answered", "context_overflow"}


@needs_engine
def test_a_folder_without_a_model_stops_the_run(project):
    project.write("weights/readme.txt", "")
    assert "Cannot load weights" in project.evals("run", "-m", "local/weights", code=3).err


@needs_engine
def test_a_param_that_the_engine_lacks_is_refused(project):
    error = project.refused("run", "-m", f"local/{MODEL}", "--set", "params.temprature=0")
    assert 'Did you mean "temperature"?' in error


def test_without_the_engine_the_error_says_what_to_use(monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    with pytest.raises(InputError, match=r"Ollama.*base_url"):
        EmbeddedTransport(f"local/{MODEL}", {})
