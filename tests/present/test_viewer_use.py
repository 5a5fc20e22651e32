"""The viewer and review as people use them. The tests share one database and one server."""

import json
import re
from dataclasses import replace

import pytest

import evals
from evals.core.events import ToolErrorKind
from evals.core.results import Finding, RunStatus
from evals.drivers.journal import Journal
from evals.review.labels import labels_of
from evals.scoring.registry import default_scorers
from evals.scoring.verdict import assess
from evals.store.changes import now
from evals.store.locks import claim_run, release_run
from evals.store.reader import Reader
from evals.tools.mocks import NO_MOCK
from evals.util.threads import wait_for
from tests.support.browser import serious_faults
from tests.support.project import wait_until
from tests.support.provider import say
from tests.support.records import talk
from tests.support.traces import made, trace_of
from tests.support.viewer import add_labels, add_run, served, verdict, write

ROWS = json.dumps({"rows": list(range(40))})
FOUND = json.dumps({"city": "北京", "seats": [{"row": 7}], "pad": "x" * 900}, separators=(",", ":"))
LONG = trace_of(
    *(made("look", result=ROWS, n=n) for n in range(25)),
    made("get_reservation", result=FOUND, reservation_id="XEWRD9"),
    made("cancel_reservation", reservation_id="XEWRD9"),
    answer="It is **cancelled** now, Große Straße.",
)
SHORT = trace_of(made("look"), made("refund"))
WRONG = "called cancel_reservation, expected update_reservation_flights"
CAUSE = Finding("wrong_tool", 27, WRONG, "cancel_reservation", "update_reservation_flights", True)


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("viewer") / "evals.db"
    desk = {"long": (LONG, verdict("failed", CAUSE)), "extra": (SHORT, verdict("passed"))}
    desk["call"] = (talk([("area", {"side": 2})]), verdict("passed"))
    add_run(path, "desk", desk)
    other = {"call": talk("It is four."), "extra": trace_of(made("look"), answer="No refund.")}
    add_run(path, "other", {id: (trace, verdict("failed")) for id, trace in other.items()})
    add_run(path, "notes", {f"n{n}": (SHORT, verdict("passed")) for n in range(5)})
    return path


@pytest.fixture(scope="module")
def url(db):
    with served(db, review=True) as address:
        yield address


def label_of(db, task_id):
    with Reader(db) as reader:
        label = labels_of(reader, reader.find_run("notes")).get((task_id, 1))
    return label and (label.label, label.note, label.step)


def give(page, verdict):
    with page.expect_navigation(url="**labelled=**"):
        page.click(f"#{verdict}")


def follow(page, selector):
    """Let the page's clock run until it shows this."""
    wait_until(lambda: page.clock.fast_forward(1000) or page.locator(selector).count())


def step_in_focus(page):
    return int(page.get_attribute(":focus", "data-step"))


def test_diagnosis_names_a_missing_mock_as_the_tasks_fault(db, url, page):
    trace = trace_of(made("refund", ToolErrorKind.FAILED, f"{NO_MOCK} it", order=7))
    task = evals.Task(input="Go.", expected="Refunded.", mocks=[])
    found = wait_for(assess(task, trace, default_scorers(), Journal.unsaved(), {}))
    add_run(db, "mended", {"t": (trace, found)})
    page.goto(f"{url}/runs/mended/diagnosis")
    cause = page.inner_text("tbody tr")
    assert re.search(r'task_fault.*no mock for refund {"order": 7}.*--no-mocks', cause, re.S)


def test_a_note_outlasts_a_skip_a_restart_and_a_reload(db, page):
    with served(db, review=True) as url:
        page.goto(f"{url}/review?run=notes&task=n0")
        page.fill("[name=note]", "Wrong <order>")
        page.select_option("[name=step]", "2")
        page.click("#skip")
        page.click("#back")
        page.wait_for_selector("#saved:has-text('Kept in this browser')")
    page.click("#fail")
    page.wait_for_selector("#saved:has-text('Not stored')")
    port = int(url.rpartition(":")[2])
    with served(db, review=True, port=port):
        page.reload()
        assert page.input_value("[name=note]") == "Wrong <order>"
    with served(db, review=True, port=port):  # the page now has an old token
        give(page, "fail")
        assert page.evaluate("localStorage.length") == 0
        page.goto("about:blank")
    assert label_of(db, "n0") == ("fail", "Wrong <order>", 2)
    page.errors[:] = [error for error in page.errors if "Failed to load" not in error]


def test_an_older_tab_overwrites_no_note_step_or_verdict(db, url, page):
    page.goto(f"{url}/review?run=notes&task=n1")
    evals.label("notes", "n1", "fail", note="Theirs", step=1, db=db)
    give(page, "fail")
    assert label_of(db, "n1") == ("fail", "Theirs", 1)

    page.goto(f"{url}/review?run=notes&task=n1")
    evals.label("notes", "n1", "pass", note="Newer", db=db)
    for typed, stored in (("Mine", "Newer\n\nMine"), ("Mine too", "Newer\n\nMine too")):
        page.fill("[name=note]", typed)
        page.keyboard.press("Escape")
        page.wait_for_selector("#saved:text('Stored.')")
        assert label_of(db, "n1") == ("pass", stored, None)


def test_a_draft_reaches_another_tab_of_its_trial(db, url, page):
    page.goto(f"{url}/review?run=notes&task=n2")
    with page.expect_popup() as opened:
        page.evaluate("void open(location.href)")
    opened.value.wait_for_load_state()
    opened.value.fill("[name=note]", "From the newer tab")
    opened.value.close()
    page.wait_for_selector("#saved:has-text('Kept')")
    give(page, "pass")
    assert label_of(db, "n2") == ("pass", "From the newer tab", None)


def test_j_and_k_go_on_from_where_the_reader_is(url, page):
    page.goto(f"{url}/review?run=desk&task=long")
    page.click("#step-5 summary")
    page.keyboard.press("j")
    assert step_in_focus(page) == 6
    for key in ("c", "x", "Escape", "j"):
        page.keyboard.press(key)
    assert step_in_focus(page) == 7
    for key, top, step in (("j", 20, 21), ("k", 12, 12)):
        page.evaluate(
            f"scrollBy(0, document.getElementById('step-{top}').getBoundingClientRect().top + 9)"
        )
        page.keyboard.press(key)
        assert step_in_focus(page) == step


def test_a_run_that_starts_or_resumes_is_followed_and_keeps_the_readers_place(db, url, page):
    page.clock.install()
    page.goto(url)
    page.check("[value=desk]")
    lock = claim_run(db, "live")
    add_run(db, "live", {"t": (replace(LONG, events=LONG.events[:-2]), verdict("error"))}, False)
    follow(page, "#run-live:has-text('running')")
    assert page.get_attribute(":checked", "value") == "desk"
    release_run(lock)
    follow(page, "#run-live:has-text('interrupted')")

    page.goto(f"{url}/runs/live/trial?task=t&q=XEWRD9")
    step = page.locator("#step-12")
    step.locator("summary").click()
    step.locator(".request .text").evaluate("it => getSelection().selectAllChildren(it)")
    before = step.bounding_box()["y"]
    with Reader(db) as reader:
        key = reader.record(reader.find_run("live"), "t").key
    lock = claim_run(db, "live")
    write(db, lambda db: (db.reopen_run("live"), db.reopen_trial(key, restart=False)))
    follow(page, ".now:has-text('cancel_reservation')")

    def finish(db):
        db.add_events(key, len(LONG.events) - 2, LONG.events[-2:])
        db.end_trial(key, LONG, verdict("passed"))
        db.end_run("live", RunStatus.COMPLETE, now(), None)

    write(db, finish)
    release_run(lock)
    follow(page, ".badge.passed")
    assert page.evaluate("String(getSelection()).trim()") == "look(n=11)"
    assert step.locator("details[open] > summary:focus").count() == 1
    assert step.bounding_box()["y"] == pytest.approx(before, abs=2)
    assert (page.locator(".now").count(), page.locator("mark").count()) == (0, 2)
    statuses = []
    page.on("response", lambda response: statuses.append(response.status))
    wait_until(lambda: page.clock.fast_forward(1000) or 304 in statuses)


def test_a_lost_connection_shows_until_the_viewer_is_back(db, page):
    page.clock.install()
    with served(db) as url:
        page.goto(f"{url}/runs/desk")
    follow(page, "#lost:visible")
    assert not serious_faults(page)
    with served(db, port=int(url.rpartition(":")[2])):
        follow(page, "#lost[hidden]")
        page.goto("about:blank")
    page.errors[:] = [error for error in page.errors if "Failed to load" not in error]


def test_what_a_trace_shows_is_found_and_marked(url, page):
    for field, typed, marked in (
        ("q", 'reservation_id="XEWRD9"', ['reservation_id="XEWRD9"'] * 2),
        ("tool", "cancel", ["cancel_reservation"]),
        ("q", '"seats": [ { "row": 7 }', ['"seats": [ { "row": 7 }']),
        ("q", "北京", ["\\u5317\\u4eac"]),
        ("q", "cancelled now, grosse", ["cancelled", "now, Große"]),
    ):
        page.goto(f"{url}/runs/desk")
        page.fill(f"[name={field}]", typed)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        with page.expect_navigation():
            page.click("#trials .stop")
        marks = page.locator("mark:visible")
        assert [" ".join(text.split()) for text in marks.all_inner_texts()] == marked
        assert 0 < marks.first.bounding_box()["y"] < 900


def test_the_first_difference_has_both_sides(url, page):
    for task, texts in {
        "call": ("area(side=2)", "It is four."),
        "extra": ("refund()", "No refund."),
    }.items():
        page.goto(f"{url}/diff?a=desk&b=other&task={task}")
        sides = page.locator(".divergence > :not(.across)").all_inner_texts()
        assert [text in side for text, side in zip(texts, sides, strict=True)] == [True, True]


def test_a_label_shows_on_its_trial_and_its_run_and_is_a_filter(db, url, page):
    add_labels(db, "desk", {"long": "fail"}, note="It <b>cancelled</b>.", step=27)
    page.goto(f"{url}/runs/desk")
    for choice, tasks in (("none", ["extra", "call"]), ("pass", []), ("fail", ["long"])):
        with page.expect_navigation():
            page.select_option("[name=label]", choice)
        assert page.locator("#trials .stop").all_inner_texts() == tasks
    shown = r"fail at step 27\s+It <b>cancelled</b>."
    assert re.search(shown, page.inner_text("td.label"))
    assert not serious_faults(page)
    page.click("#trials .stop")
    assert re.search(shown, page.inner_text(".given-label"))
    assert "faulty step" in page.inner_text("#step-27")


def test_each_judges_reply_stands_under_its_name_and_replaced_ones_are_marked(here, provider, page):
    def judges(*rubrics):
        named = zip(("manners", "facts"), rubrics, strict=True)
        scorers = [{"judge": {"name": name, "rubric": rubric}} for name, rubric in named]
        here.suite(models={"judge": here.endpoint}, scorers=scorers)

    def reply(verdict):
        return say(json.dumps({"reason": "The same words.", "verdict": verdict}))

    provider.sequence(say("5"), reply("pass"), say("No idea."), reply("fail"), reply("pass"))
    judges("Polite?", "True?")
    evals.run(progress=False)
    judges("Very polite?", "True?")
    evals.score(progress=False)
    with served(here.db) as url:
        page.goto(f"{url}/runs/last/trial?task=t1")
        page.click("text=What the judges wrote")
        shown = page.locator(".judge-reply").all_inner_texts()
        requests = page.locator("#requests a").all_inner_texts()
        assert not serious_faults(page)
        page.goto("about:blank")
    words = [re.findall("manners|facts|replaced|pass|fail|No idea", text) for text in shown]
    assert words == [
        ["manners", "fail"],
        ["facts", "pass"],
        ["manners", "replaced", "pass"],
        ["facts", "replaced", "No idea"],
    ]
    assert requests == ["step 1", "manners (replaced)", "facts (replaced)", "manners", "facts"]


def test_arrow_keys_move_through_a_filters_list_and_enter_applies_it(url, page):
    page.goto(f"{url}/runs/desk")
    page.focus("[name=status]")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    assert page.input_value(":focus") == "failed" and "Enter" in page.inner_text(".pending")
    assert page.url == f"{url}/runs/desk"
    with page.expect_navigation(url="**status=failed**"):
        page.keyboard.press("Enter")


def test_every_count_is_on_a_phones_screen(url, page):
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("/runs/desk", "/runs/desk/diagnosis"):
        page.goto(url + path)
        edges = page.eval_on_selector_all(
            ".stacked td", "all => all.map(one => one.getBoundingClientRect().right)"
        )
        assert edges and max(edges) <= 360
    assert not serious_faults(page)


def test_the_address_of_a_step_can_be_shared(url, page):
    page.goto(f"{url}/runs/desk/trial?task=long")
    page.click("text=Go to step 27")
    shared = page.url
    assert shared.endswith("task=long#step-27")
    page.goto("about:blank")
    page.goto(shared)
    assert 0 <= page.locator("#step-27").bounding_box()["y"] < 900
    page.keyboard.press("j")
    assert step_in_focus(page) == 28
