import json
import re
from dataclasses import replace

import pytest
from axe_playwright_python.sync_playwright import Axe
from rich.console import Console

import evals
from evals.core.events import RETRIEVAL, Finish, ModelCall, Said, ToolCall, gap
from evals.core.messages import Message, ToolRequest
from evals.core.request import Frame
from evals.core.results import NEAR_MISS, Finding, Score
from evals.core.trace import StopReason, Trace
from evals.diagnosis.diff import aligned
from evals.present.html.judge_replies import judge_replies
from evals.present.html.templating import asset, render
from evals.present.html.texts import indented, markdown
from evals.present.terminal.trace import trace_view
from evals.store.reader import Reader
from evals.traces.steps import Step, steps_of
from evals.util.text import clip
from tests.support.browser import opened_page
from tests.support.provider import call
from tests.support.records import record_of, talk

ANSWER = "# Done\n**Booked** <script>alert(1)</script> ![x](https://example.com/x.png)"
PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
CAUSE = Finding("wrong_argument", 22, "book: seat is 2, expected 1", primary=True)
STYLES = f"<meta charset=utf-8><style>{asset('style.css')}{asset('trace.css')}</style>"
SCRIPT = f"<script>{asset('trace.js')}</script>"


def booking(seat, greeting, **options):
    looks = [[("look", {"n": n}, json.dumps({"rows": list(range(40))}))] for n in range(20)]
    trace = talk(greeting, *looks, [("book", {"seat": seat})], ANSWER)
    task = {"expected_calls": [{"name": "book", "arguments": {"note": "x" * 900 + "END"}}]}
    return record_of(trace, task, **options)


PASSED = booking(1, "Hello.", status="passed", key=2)
FAILED = booking(2, "Hi.", findings=(CAUSE,), scores=(Score(False, "too bad", name="judge"),))


@pytest.fixture(scope="module")
def tab():
    with opened_page() as page:
        yield page


def show(tab, *bodies):
    """As the report does it: the traces come after the script."""
    tab.goto("about:blank")
    tab.set_content(f"<html lang=en><title>t</title>{STYLES}<main class=card></main>{SCRIPT}")
    tab.eval_on_selector("main", "(main, html) => main.innerHTML = html", "".join(bodies))


def html_of(record, **options):
    return render("trial.html", record=record, **options)


def side_by_side(a, b):
    return render("diff.html", diff=aligned(a, b))


def reply(step, context, text="", requests=(), **options):
    message = Message("assistant", text, requests=requests)
    return ModelCall(step, "m", Frame(), context, message, Finish.COMPLETE, **options)


def record_with(*events, **options):
    return record_of(Trace(events, StopReason.ANSWERED), **options)


def test_a_trace_opens_with_the_task_all_that_was_expected_and_a_link_to_the_cause(tab):
    show(tab, html_of(PASSED), html_of(FAILED), side_by_side(PASSED, FAILED))
    ids = tab.eval_on_selector_all("[id]", "all => all.map(one => one.id)")
    assert len(ids) == len(set(ids))
    opening = tab.locator(".opening").nth(1)
    assert all(words in opening.inner_text() for words in ("Go.", "xEND", CAUSE.detail))
    opening.get_by_text("Go to step 22").click()
    assert "book(seat=2)" in tab.inner_text(":focus[data-step='22']")
    assert 0 <= tab.locator(":focus").bounding_box()["y"] < 200
    assert tab.url == "about:blank"


def test_markdown_is_rendered_with_its_raw_text_a_click_away(tab):
    show(tab, html_of(FAILED))
    answer = tab.locator("[data-step='23']")
    assert answer.locator("strong").inner_text() == "Booked"
    assert answer.locator("script, img, h1").count() == 0
    answer.get_by_text("Raw text").click()
    assert ANSWER in answer.inner_text()
    assert not answer.locator("strong").is_visible()


def test_side_by_side_parts_at_the_action_and_fits_a_phone_in_the_dark(tab):
    short = replace(FAILED, trace=talk("Hi.", [("book", {"seat": 2}, "Error: no")], ANSWER))
    passed = replace(PASSED, trace=talk("Hello.", [("book", {"seat": 1})], ANSWER))
    show(tab, side_by_side(passed, short), html_of(short))
    assert tab.inner_text(".divergence .difference") == "book.seat: 1 → 2"
    assert tab.locator(".names .badge").all_inner_texts() == ["✓ passed", "✗ failed"]
    for width, scheme in ((390, "dark"), (1280, "light")):
        tab.set_viewport_size({"width": width, "height": 900})
        tab.emulate_media(color_scheme=scheme)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        faults = Axe().run(tab).response["violations"]
        assert not [fault for fault in faults if fault["impact"] in ("serious", "critical")]


def test_a_bfcl_failure_has_one_reason_and_shows_the_allowed_values(here, provider, tab):
    size = {"type": "dict", "properties": {"size": {"type": "integer"}}}
    question = [[{"role": "user", "content": "Area?"}]]
    function = {"name": "shape.area", "parameters": size}
    here.tasks({"id": "simple_0", "question": question, "function": [function]})
    answer = {"id": "simple_0", "ground_truth": [{"shape.area": {"size": [2, ""]}}]}
    here.tasks(answer, file="possible_answer/tasks.jsonl")
    here.agent(tools=None)
    provider.script(call("shape_area", {"size": 3}))
    evals.run()
    with Reader(here.db) as reader:
        show(tab, html_of(reader.record(reader.find_run("last"), "simple_0")))
    reason = "shape_area: size is 3, expected 2 or left out"
    assert tab.locator(".score").all_inner_texts() == [f"✗ bfcl {reason}"]
    assert reason in tab.inner_text(".opening .primary")
    assert "shape_area(size=2 or left out)" in tab.inner_text(".expected")
    assert "Recorded, and not run." in tab.inner_text(".result")


def test_a_blind_trace_gives_no_verdict_away():
    judge = reply(23, (), "I say no.", purpose="judge")
    trace = replace(FAILED.trace, events=(*FAILED.trace.events, judge))
    record = replace(FAILED, trace=trace, metrics={"f1": 0.125})
    for secret in ("failed", "too bad", "wrong_argument", "I say no.", "0.125"):
        assert secret in html_of(record)
        assert secret not in html_of(record, blind=True)


def test_a_near_misses_judge_is_named_by_its_score_and_an_opinion_by_none():
    why = "They are\nthe same. " * 30
    texts = (json.dumps({"reason": why, "verdict": "pass"}), '{"step": 1, "cause": "Haste."}')
    calls = [reply(1, (), text, purpose="judge") for text in texts]
    reason = f"{NEAR_MISS}, passed by the judge m: close; the judge says: {clip(why, 300)}"
    scores = (Score(True, reason, name="expected"), Score(False, "no call", name="calls"))
    found = judge_replies(record_with(*calls, scores=scores))
    assert [(one.name, one.is_current) for one in found] == [("expected", True), ("", False)]


def test_every_kind_of_expectation_is_shown():
    task = {
        "choices": ["red", "blue"],
        "expected": "B",
        "expected_json": {"in_json": 1},
        "expected_state": {"in_state": 1},
        "forbidden_tools": ["erase"],
    }
    html = html_of(record_of(talk("A"), task))
    assert "A) red" in html
    expected = " ".join(re.findall(r"<li.*?</li>", html))
    assert all(words in expected for words in ("B) blue", "in_json", "in_state", "erase"))


@pytest.mark.parametrize(
    "link", ["javascript:alert(1)", "JaVaScRiPt:x", "data:text/html,x", "/runs", "//a.b", "#x"]
)
def test_markdown_links_to_the_web_alone(link):
    assert "<a" not in markdown(f"**a** [b]({link}) <{link}>")
    assert 'href="https://a.b/"' in markdown("[b](https://a.b/)")


def test_markdown_hides_no_text_and_spells_out_controls():
    html = markdown("**a** \x1b &#x202e;\n\n[note]: https://a.b\n\n<!-- aside -->")
    assert all(words in html for words in ("\\x1b", "#x202e", "[note]", "aside"))
    assert markdown("2 * 3 * 4 is snake_case_name") is None
    assert markdown("**a**" * 5000) is None


def test_json_is_indented_and_otherwise_as_written():
    text = '{"id": 1.10, "id": 1e3, "none": [], "text": "a, {b}: \\"c\\"", "list": [1, {"n": 2}]}'
    assert indented(text).startswith('{\n  "id": 1.10,\n  "id": 1e3,\n  "none": [],\n')
    assert json.loads(indented(text)) == json.loads(text)
    assert indented(text[:-1]) == text[:-1]


def test_reasoning_and_commentary_stand_apart_from_the_answer():
    message = Message("assistant", "One moment.<think>Hmm.</think>Five.", commentary=11)
    record = record_with(replace(reply(1, ()), message=message))
    turns = re.findall(r'class="who">(\w+)<.*?class="text">(.*?)<', html_of(record), re.S)
    assert turns == [("thinking", "Hmm."), ("commentary", "One moment."), ("model", "Five.")]
    console = Console(record=True)
    console.print(trace_view(record))
    assert re.search(r"thinking +Hmm\..*model +Five\.", console.export_text(), re.S)


def test_attachments_and_a_lost_result_are_shown():
    html = html_of(
        record_with(
            Said(0, Message("user", images=(PIXEL,), attachment="cat.gif")),
            Said(
                0, Message("user", images=("data:application/pdf;base64,QQ",), attachment="a.pdf")
            ),
            ToolCall(1, "c", "send", {}, "{}"),
        )
    )
    assert f'<img src="{PIXEL}" alt="cat.gif">' in html
    assert "a.pdf" in html and "application/pdf" not in html
    assert "No result came back." in html


def test_a_gap_and_a_retrievers_documents_are_shown(tab):
    documents = Said(0, Message("tool", "[faq-7] Refunds take <b>five</b> days."), RETRIEVAL)
    record = record_with(documents, reply(1, (), "Five."), gap(1, "A block <x> was not read."))
    for body in (html_of(record), html_of(record, blind=True), side_by_side(PASSED, record)):
        show(tab, body)
        assert re.search(r"is partial.*A block <x> was not read", tab.inner_text(".partial"), re.S)
        assert "A block <x>" in tab.inner_text(".step .gap")
        assert documents.message.content in tab.text_content(".retrieved")
    assert "partial" not in html_of(PASSED)


def test_a_steps_time_includes_its_tools_and_counts_parallel_ones_once():
    tool = ToolCall(1, "c", "f", {}, "{}", "ok", started_at=101, duration_ms=2000)
    asked = reply(1, (), started_at=100, duration_ms=500)
    user = reply(1, (), purpose="user", started_at=104, duration_ms=900)
    assert Step(1, [asked, tool, tool, user], []).duration_ms == 2500
    assert Step(1, [reply(1, ())], []).duration_ms is None
    assert "2.5s" in html_of(record_with(asked, tool))


def test_a_sub_agents_steps_are_marked():
    record = record_with(
        Said(0, Message("user", "Go.")),
        reply(1, ((0, 1),), requests=(ToolRequest.read("c", "delegate", {}),)),
        Said(1, Message("user", "Look it up.")),
        reply(2, ((2, 3),), "Found."),
        ToolCall(1, "c", "delegate", {}, "{}", "Found."),
        reply(3, ((0, 2), (4, 5)), "Done."),
    )
    steps = steps_of(record)
    assert [(step.number, step.caller) for step in steps[1:]] == [(1, None), (2, 1), (3, None)]
    assert steps[2].events[0].message.content == "Look it up."
    assert "sub-agent of step 1" in html_of(record)


def test_an_agent_that_writes_each_prompt_anew_has_no_sub_agent():
    asks = [Said(n, Message("user", f"Part {n}.")) for n in range(2)]
    record = record_with(asks[0], reply(1, ((0, 1),), "One."), asks[1], reply(2, ((2, 3),), "Two."))
    assert {step.caller for step in steps_of(record)} == {None}
