"""The report and the viewer in Chromium, on one batch of runs that both must show alike."""

import json
import re
import signal
from functools import cache
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

import evals
from tests.present.material import DEAR, STEADY, UNPRICED, run_matrix
from tests.support.browser import page_in, serious_faults
from tests.support.project import Project, wait_until
from tests.support.provider import Failure, Provider, say

expect.set_options(timeout=20_000)

TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    provider = Provider()
    project = Project(tmp_path_factory.mktemp("pages"), provider)
    ids = {run["name"].removeprefix("support-desk/"): run["id"] for run in run_matrix(project)}
    server = project.start("view", "--port", 0, "--review")
    viewer = wait_until(lambda: re.search(r"http://[\d.:]+", server.output))[0]

    @cache
    def pages(*runs):
        path = evals.report(*runs, output=project.path / f"{'-'.join(runs)}.html", db=project.db)
        query = "&".join(f"run={id}" for id in runs)
        return {"report": path.as_uri(), "viewer": f"{viewer}/compare?{query}"}

    yield SimpleNamespace(
        project=project, ids=ids, viewer=viewer, pages=pages, matrix=pages(*ids.values())
    )
    project.close()
    provider.close()


@pytest.fixture(scope="module")
def page(browser):
    """One for all, since a page that has compiled plotly loads the next much sooner."""
    with page_in(browser) as opened:
        yield opened


@pytest.fixture(scope="module")
def static_page(browser):
    """For what the templates write. It runs no script, and so does not wait for plotly."""
    opened = browser.new_page(java_script_enabled=False)
    yield opened
    opened.close()


@pytest.fixture(scope="module", params=["report", "viewer"])
def address(request, made):
    return made.matrix[request.param]


@pytest.fixture
def matrix(address, page):
    """The report starts afresh when what follows its # does."""
    page.set_viewport_size({"width": 1280, "height": 900})
    page.goto(f"{address}#" if page.url.startswith(f"{address}#") else address)
    page.wait_for_selector("#tasks-2 tbody tr")
    return page


def found(page):
    return page.locator("#tasks-1 [role=status]")


def test_the_first_screen_ranks_the_runs_and_says_what_differs(matrix):
    part = matrix.locator("#dataset-1")
    assert f"Best pass rate: {STEADY}/brief, at 100%" in part.locator(".lead").inner_text()
    assert part.locator(".differences dt").all_inner_texts() == ["model", "prompt"]
    assert "Never refund an order" in part.locator(".lines .added").inner_text()
    assert part.locator(".differences dl").bounding_box()["y"] < 900

    # Two datasets with no ids: a section each, with its own questions and its own front.
    assert "40 tasks" in matrix.inner_text("header")
    for number, question in ((1, "is the order to refund"), (2, "plus one?")):
        rows = matrix.locator(f"#tasks-{number} tbody th").all_inner_texts()
        assert len(rows) == 20
        assert all(question in row for row in rows[1:])
        assert matrix.locator(f"#tasks-{number} thead .key").count() == 6

    # A third of the dear model's trials are errors, which would make it the cheapest if free.
    chart = part.locator("figure").first
    traces = json.loads(chart.locator(".chart").get_attribute("data-figure"))["data"][1:]
    points = {trace["hovertext"].partition(": ")[0]: trace for trace in traces}
    dear = points[f"{DEAR}/brief"]
    assert dear["x"] == pytest.approx([(3900 * 4 + 30 * 16) / 1e6])
    assert [name for name, p in points.items() if p["marker"]["symbol"] == "diamond"] == [
        f"{STEADY}/brief"
    ]
    expect(chart.locator(".annotation-text", has_text="(20 errors)")).to_have_count(2)
    row = part.locator(".ranking tr", has_text=f"{DEAR}/brief")
    assert row.locator(".figure").all_inner_texts() == ["$0.0161", "3.0", "9/40", "20"]

    # One model has no price.
    caption = chart.locator("figcaption").inner_text()
    assert caption.startswith("Quality against cost")
    assert f"for unknown cost: {UNPRICED}/brief, {UNPRICED}/rules." in caption

    # The second dataset's trials have one step, so there is no growth to chart.
    assert matrix.locator("#dataset-2 figure h3").all_inner_texts() == ["Quality against cost"]


def test_errors_show_beside_a_pass_and_each_filter_finds_its_tasks_under_a_sticky_header(matrix):
    cell = matrix.locator("#tasks-1 tbody tr").first.locator("td").nth(2)
    assert sorted(cell.locator(".trial").all_inner_texts()) == ["!", "!", "✓"]
    for show, tasks in (("errored", 7), ("flaky", 1), ("better", 0), ("worse", 16)):
        matrix.select_option("#tasks-1 [name=show]", show)
        expect(found(matrix)).to_have_text(f"{tasks} of 20 tasks")
        assert f"show={show}" in matrix.url
        matrix.wait_for_load_state()
    expect(matrix.locator("#tasks-2 tbody tr")).to_have_count(20)
    matrix.set_viewport_size({"width": 1280, "height": 400})
    matrix.locator("#tasks-1 tbody tr").last.scroll_into_view_if_needed()
    expect(matrix.locator("#tasks-1 tbody tr").first).not_to_be_in_viewport()
    expect(matrix.locator("#tasks-1 thead th").last).to_be_in_viewport()


def test_two_clicks_lead_from_a_verdict_to_a_pass_beside_a_failure(matrix):
    matrix.click("#dataset-1 .verdict >> text=5 tasks worse")
    expect(found(matrix)).to_have_text("5 of 20 tasks")
    matrix.locator("#tasks-1 .worse").first.click()
    expect(matrix.locator(".sides .names .badge")).to_contain_text(["passed", "failed"])


def test_a_cause_and_a_confused_pair_lead_to_their_trials(matrix):
    for link in ("15", "cancel_order in place of refund"):
        row = matrix.locator("#dataset-1 .causes > .scroll tr", has_text=f"{STEADY}/rules")
        row.get_by_role("link", name=link, exact=True).click()
        expect(matrix.get_by_role("status").first).to_have_text(
            re.compile("15 trials in 5 of 20 tasks|15 of 60 trials")
        )
        matrix.go_back()


def test_search_finds_the_very_characters_and_marks_them(matrix):
    """The first lies past an input's 160th character, and the rest in a tool's result."""
    for typed, task, marked in (
        ("#w123", "1", "#W123"),
        ("2024-05-20", "4", "2024-05-20"),
        ("已经", "4", "已经"),
        ("เงิน", "4", "เงิน"),
        ("20. fragile", "4", "20. fragile"),
    ):
        matrix.fill("#tasks-1 [name=q]", typed)
        matrix.keyboard.press("Enter")
        expect(matrix.locator("#tasks-1 mark")).to_have_text([marked])
        assert matrix.locator("#tasks-1 tbody b").all_inner_texts() == [task]
        assert found(matrix).inner_text().endswith("1 of 20 tasks")


def test_back_and_forward_keep_the_report_in_step_with_its_url(made, page):
    page.goto(made.pages(made.ids[f"{UNPRICED}/brief/refunds"])["report"])
    page.select_option("#tasks-1 [name=show]", "flaky")
    page.click("#tasks-1 .trial.failed")
    page.click("#trace-tabs .passed >> nth=0")
    expect(page.locator("dialog .badge").first).to_contain_text("passed")
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator("#tasks-1 .trial.failed").first).to_be_focused()
    for move, show, rows in ((page.go_back, "", 20), (page.go_forward, "flaky", 1)):
        move()
        expect(page.locator("#tasks-1 tbody tr")).to_have_count(rows)
        assert page.input_value("#tasks-1 [name=show]") == show
    page.go_forward()
    page.reload()
    expect(page.locator("#trace-title")).to_have_text("Task 7")
    page.keyboard.press("Escape")
    page.wait_for_url(re.compile("show=flaky$"))


def test_an_interval_agrees_with_its_sentence(made, static_page):
    """Five tasks of 20 got better and none worse, where a t interval alone is +4.9 to +50."""
    for url in made.pages(*(made.ids[f"{STEADY}/{p}/sums"] for p in ("rules", "brief"))).values():
        static_page.goto(url)
        verdict = static_page.inner_text(".verdict h3")
        assert "too small to tell" in verdict
        assert re.search(r"interval -[\d.]+ to \+\d+, p = 0.062", verdict)
        loss = re.search(r"to \+(\d+), p", verdict)[1]
        lead = static_page.inner_text(".lead")
        assert f"rules may be as good, or up to {loss} points worse. More tasks would" in lead


def test_runs_with_no_task_in_common_are_not_compared(made, static_page):
    runs = made.ids[f"{STEADY}/brief/sums"], made.ids[f"{STEADY}/rules/refunds"]
    for url in made.pages(*runs).values():
        static_page.goto(url)
        assert "Not compared" in static_page.inner_text(".notice")
        assert static_page.locator(".part").count() == 2
        assert static_page.locator(".verdict").count() == 0
        assert "→" not in static_page.inner_text("main")


def test_an_interrupted_run_says_how_to_resume_and_a_dead_one_why(made, page):
    project, provider = made.project, made.project.provider
    arguments = ["run", "-a", "agent.yaml", "-d", "sums.jsonl", "--limit", 2, "--repeats", 1]
    provider.respond = lambda seen: Failure(400, "No such deployment.")
    dead = project.evals(*arguments, "--name", "dead", "--json", code=3).run["id"]
    before = len(provider.requests)
    provider.script(say("1", delay=60))
    command = project.start(*arguments, "--name", "cut")
    wait_until(lambda: len(provider.requests) > before)
    command.signal(signal.SIGKILL)
    command.wait()
    [cut] = (row["id"] for row in project.rows("SELECT id FROM runs WHERE name = 'cut'"))
    for url in (f"{made.viewer}/runs/{cut}", *made.pages(dead, cut).values()):
        page.goto(url)
        expect(page.locator("tbody .running").first).to_contain_text("interrupted")
        text = page.inner_text("main")
        assert f"cut was interrupted. To go on: evals resume {cut}" in text
    assert re.search("dead\\s+has no verdict.*No such deployment", text)


def test_every_page_is_accessible_and_fits_its_window(made, page):
    old, new = (made.ids[f"{model}/brief/refunds"] for model in (STEADY, DEAR))
    pair, run = made.pages(old, new), f"{made.viewer}/runs/{new}"
    db, trend = made.project.db, made.project.path / "trend.html"
    evals.label(new, "2", "fail", db=db)
    evals.trend(new, output=trend, db=db)
    faults = []
    for url, ready in {
        f"{pair['report']}#q=order+to": "mark",
        made.viewer: ".runs",
        f"{pair['report']}#run={new}&task=17&repeat=1": "dialog .trace",
        pair["viewer"]: ".point",
        f"{run}?q=cancel": "mark",
        f"{run}/diagnosis": "table",
        f"{run}/trial?task=17": ".trace",
        f"{run}/request?task=17&call=2": "main",
        f"{run}/judges": "main",
        f"{made.viewer}/diff?a={old}&b={new}&task=17": ".sides",
        f"{made.viewer}/review?run={new}": "#label",
        trend.as_uri(): ".point",
    }.items():
        page.goto(url)
        page.wait_for_selector(ready)
        for scheme, width in (("dark", 390), ("light", 1280)):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 900})
            page.evaluate(TWO_FRAMES)
            faults += [f"{url}, {scheme}: {fault}" for fault in serious_faults(page)]
            assert page.evaluate("document.documentElement.scrollWidth") <= width, url
    assert not faults, "\n".join(faults)


def test_past_the_drawn_traces_a_report_holds_the_passes_as_text(here, page, monkeypatch):
    monkeypatch.setattr("evals.present.html.report.MOST_DRAWN", 1)
    here.numbered_tasks(2)
    here.provider.respond = lambda seen: say("ok, <b>zebra</b>" if seen.last == "0" else "no")
    evals.run().report(path := here.path / "report.html")
    page.goto(path.as_uri())
    page.click("#tasks-1 .trial.failed")
    expect(page.locator("#trace-body .step").last).to_contain_text("no")
    page.keyboard.press("Escape")
    page.fill("#tasks-1 [name=q]", "zebra")
    page.click("#tasks-1 .hit")
    expect(page.locator("#trace-body")).to_contain_text("holds this trace as plain text")
    expect(page.locator("#trace-body pre")).to_contain_text("ok, <b>zebra</b>")
