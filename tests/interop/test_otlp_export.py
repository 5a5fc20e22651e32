import json
from dataclasses import replace

import pytest

import evals
from evals.traces.spans.otlp import received_in
from evals.util.files import save
from tests.drivers.clients.plain import post
from tests.engine.test_one_verdict import generate
from tests.support.provider import call, say


def run_steps(here, provider, steps):
    here.agent(max_steps=steps + 1)
    provider.script(*[call("ping")] * steps, say("5"))
    return evals.run(progress=False)


def chats(**options):
    spans = received_in(json.loads(evals.export(format="otlp", **options)))
    return [one.attributes for one in spans if one.attributes["gen_ai.operation.name"] == "chat"]


def requests(results, task):
    trace = results.trace(task)
    return [
        (
            one.step,
            one.purpose,
            one.usage,
            one.frame.tools,
            [
                (m.role, m.content, m.call_id, [replace(r, raw="") for r in m.requests])
                for m in trace.request(one).messages
            ],
        )
        for one in trace.model_calls
    ]


def imported(format="otlp", db="new.db", **options):
    path = evals.export(format=format, output="out", **options)
    return evals.import_traces(path, db=db, progress=False)


def test_a_chat_span_holds_what_is_new_unless_whole_histories_are_asked_for(here, provider):
    run_steps(here, provider, 3)
    for whole, lengths, with_tools in ((False, [2, 2, 2, 2], 1), (True, [2, 4, 6, 8], 4)):
        spans = chats(whole_histories=whole)
        assert [len(json.loads(one["gen_ai.input.messages"])) for one in spans] == lengths
        assert sum("gen_ai.tool.definitions" in one for one in spans) == with_tools
    with pytest.raises(evals.InputError, match="is for OTLP"):
        evals.export(whole_histories=True)


def test_twice_the_steps_take_twice_the_space(here, provider):
    sizes = []
    for steps in (15, 30):
        run_steps(here, provider, steps)
        sizes.append(len(evals.export(format="otlp")))
    assert sizes[1] < 2.05 * sizes[0]


@pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
@pytest.mark.parametrize("seed", range(12))
def test_requests_come_back_whole_with_stages_users_and_judges(here, seed):
    generate(here, seed)
    original = requests(evals.run(progress=False), "t")
    assert requests(imported(["otlp", "otlp-protobuf"][seed % 2]), "t") == original
    assert requests(imported(db="whole.db", whole_histories=True), "t") == original


@pytest.mark.filterwarnings("ignore::evals.EvalsWarning")
def test_gateway_calls_that_repeat_and_drop_messages_and_change_tools_come_back(here, provider):
    def entry(question, context):
        for texts, name in (("a", "x"), ("aa", "x"), ("ba", "y"), ("ba", None), ("c", "x")):
            body = {"model": "m", "messages": [{"role": "user", "content": t} for t in texts]}
            if name:
                body["tools"] = [
                    {
                        "type": "function",
                        "function": {
                            "name": name,
                            "parameters": {"type": "object", "properties": {}},
                        },
                    }
                ]
            assert post(body, url=context.base_url)[0] == 200
        return "5"

    here.agent(prompt=None, tools=None)
    provider.script(say("5"))
    original = requests(evals.run(settings={"entry": entry}, progress=False), "t1")
    assert len(original) == 5
    assert requests(imported(), "t1") == original


def test_an_export_with_whole_requests_and_no_references_still_imports(here, provider):
    original = requests(run_steps(here, provider, 3), "t1")
    document = json.loads(evals.export(format="otlp", whole_histories=True))
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span["attributes"] = [a for a in span["attributes"] if "evals.input." not in a["key"]]
    path = here.write("old.json", json.dumps(document))
    assert requests(evals.import_traces(path, progress=False), "t1") == original


def test_a_lost_span_is_told_of(here, provider):
    run_steps(here, provider, 2)
    document = json.loads(evals.export(format="otlp"))
    del document["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    with pytest.warns(evals.EvalsWarning, match="missing or cut short"):
        evals.import_traces(here.write("cut.json", json.dumps(document)), progress=False)


@pytest.mark.parametrize("name", ["file", "link"])
def test_a_file_stays_as_it_was_if_its_content_breaks_off(tmp_path, name):
    def pieces():
        yield "new"
        raise KeyboardInterrupt

    (tmp_path / "file").write_text("old")
    (tmp_path / "link").symlink_to("file")
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path / name, pieces())
    assert {one.name: one.read_text() for one in tmp_path.iterdir()} == {
        "file": "old",
        "link": "old",
    }
    save(tmp_path / name, iter(["a", b"b"]))
    assert (tmp_path / "file").read_text() == "ab"
