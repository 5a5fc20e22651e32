import contextlib
import html
import http.client
import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe

import evals
from tests.support.provider import Failure, call, say
from tests.support.viewer import served

ODD = "a/b?c#d&e=\"<img src=x onerror=console.error(1)>'"


@pytest.fixture
def db(here, provider):
    """The judge passes t0 and the odd task, fails t2, and has no verdict on t3. t4 is in error."""

    def respond(seen):
        if seen.body["model"] == "judge":
            verdict = {"2": "fail", "3": "unsure"}.get(json.loads(seen.question)["input"], "pass")
            return say(json.dumps({"reason": "Its own reasons.", "verdict": verdict}))
        return Failure(400) if seen.question == "4" else say("Done") if seen.turn else call("ping")

    ids = ["t0", ODD, "t2", "t3", "t4"]
    here.tasks(*({"id": id, "input": f"{n}", "tags": [f"by{n % 2}"]} for n, id in enumerate(ids)))
    judge = {"rubric": "Polite?", "name": "manners"}
    here.suite(
        models={"judge": {**here.endpoint, "model": "openai/judge"}}, scorers=[{"judge": judge}]
    )
    provider.respond = respond
    with pytest.warns(evals.EvalsWarning):
        return evals.run(concurrency=1, progress=False).db


@pytest.fixture
def url(db):
    with served(db, review=True) as address:
        yield address


def ask(url, path, body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def stored(here):
    rows = here.rows("SELECT task_id, label, note, step FROM labels ORDER BY task_id")
    return [tuple(dict(row).values()) for row in rows]


def walk(url, query):
    """The tasks of a queue, in its order."""
    text, tasks = ask(url, f"/review?{query}")[1], []
    while found := re.search(r'data-trial="(.*?)"', text):
        tasks.append(json.loads(html.unescape(found[1]))["task"])
        text = ask(url, html.unescape(re.search(r'id="skip" href="(.*?)"', text)[1]))[1]
    return tasks


def test_a_write_needs_the_pages_own_origin_and_token(here, url):
    token = re.search(r'data-token="(.*?)"', ask(url, "/review")[1])[1]
    own = {"Origin": url, "X-Evals-Token": token}
    sent = {"run": "last", "task": "t0", "repeat": 1, "label": "fail"}
    for headers in (
        {"Origin": url},
        {"X-Evals-Token": token},
        own | {"X-Evals-Token": token[:-1]},
        own | {"X-Evals-Token": "é"},
        own | {"Origin": "null"},
        own | {"Origin": "http://127.0.0.1"},
        own | {"Origin": "http://elsewhere.test", "Host": "elsewhere.test"},
    ):
        assert ask(url, "/review", sent, **headers)[0] == 403
    for wrong in (
        {"label": "maybe"},
        {"task": "t9"},
        {"task": "t4"},
        {"step": 3},
        {"repeat": 2**70},
    ):
        assert ask(url, "/review", sent | wrong, **own)[0] == 400
    assert stored(here) == []
    assert ask(url, "/review", sent, **own)[0] == 204
    assert stored(here) == [("t0", "fail", None, None)]


def test_without_review_the_viewer_changes_nothing_and_links_to_no_review(here, db):
    sent = {"run": "last", "task": "t0", "repeat": 1, "label": "fail"}
    with served(db, review=False) as url:
        assert ask(url, "/review", sent, Origin=url)[0] == 405
        assert "evals view --review" in ask(url, "/review")[1]
        assert 'href="/review' not in ask(url, "/runs/last/judges")[1]
    assert stored(here) == []


def test_the_verdict_is_not_in_the_page_until_the_trial_is_labelled(url):
    for task in ("t0", "t2"):
        source = ask(url, f"/review?task={task}&labelled={task}")[1]
        assert not re.search("Its own reasons|manners|passed|failed", source)
        evals.label("last", task, "pass")
        assert "Its own reasons" in ask(url, f"/review?task={task}")[1]


def test_the_queue_is_a_filter_a_steady_sample_or_the_disagreements(url):
    assert walk(url, "") == ["t0", ODD, "t2", "t3"]
    assert walk(url, "tag=by0") == ["t0", "t2"]
    assert walk(url, "disagree=1") == []
    sample = walk(url, "sample=3")
    assert len(set(sample)) == 3 and walk(url, "sample=2") == sample[:2]
    assert len({tuple(walk(url, f"sample=1&seed={seed}")) for seed in range(5)}) > 1
    evals.label("last", sample[0], "fail")
    assert walk(url, "sample=3") == sample[1:]
    for task, label in {"t0": "fail", ODD: "pass", "t2": "pass", "t3": "fail"}.items():
        evals.label("last", task, label)
    assert walk(url, "disagree=1") == ["t0", "t2"]


def test_a_review_by_keyboard(here, url, page):
    def press(key, arrives):
        with page.expect_navigation(url=lambda url: "labelled=" in url or key in "zn"):
            page.keyboard.press(key)
        page.wait_for_load_state()
        assert arrives in page.inner_text("h1")

    page.goto(f"{url}/runs/last")
    page.click("#review-link")
    page.wait_for_url("**/review?*task=t0*")
    press("p", ODD)
    assert "manners agrees" in page.inner_text(".revealed")
    page.keyboard.press("c")
    page.keyboard.type("puff <b>\nnk")
    page.keyboard.press("Escape")
    page.focus('[data-step="2"]')
    page.keyboard.press("s")
    press("f", "t2")
    assert Axe().run(page).response["violations"] == []
    assert stored(here) == [(ODD, "fail", "puff <b>\nnk", 2), ("t0", "pass", None, None)]
    assert "manners passed it" in page.inner_text(".revealed")

    press("z", ODD)
    assert page.get_attribute(".faulty", "data-step") == "2"
    page.fill("[name=note]", "Second thoughts")
    page.keyboard.press("Escape")
    page.wait_for_selector("#saved:text('Stored')")
    assert stored(here)[0] == (ODD, "fail", "Second thoughts", 2)
    press("p", "t2")
    assert stored(here)[0] == (ODD, "pass", "Second thoughts", None)
    press("p", "t3")
    press("f", "Every trial in the queue is labelled")

    page.click("text=See how well")
    assert "manners agrees with 2 of 3 labels" in page.inner_text(".judge h2")
    assert "no verdict on 1 labelled trial" in page.inner_text(".judge")
    assert Axe().run(page).response["violations"] == []
    page.click(".disputes a")
    page.wait_for_url("**/trial?task=t2*")
