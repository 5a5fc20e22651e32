"""The report and the viewer in Chromium, on one batch of runs that both must show alike."""

import asyncio
import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

import evals
from evals.present.html.templating import asset
from tests.present.material import DEAR, HOSTILE, STEADY, UNPRICED, run_matrix, run_with_markup
from tests.present.ten_runs import store_runs
from tests.support.browser import page_in, serious_faults
from tests.support.project import Project, wait_until
from tests.support.provider import Failure, Provider, call, say

expect.set_options(timeout=20_000)

TEN = [f"r{number}" for number in range(10)]
NO_PLOTLY = "window.Plotly = { react: () => new Promise(() => {}) };"
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    provider = Provider()
    project = Project(tmp_path_factory.mktemp("pages"), provider)
    ids = {run["name"].removeprefix("support-desk/"): run["id"] for run in run_matrix(project)}
    server = project.start("view", "--port", 0, "--review")
    viewer = wait_until(lambda: re.search(r"http://[\d.:]+", server.output))[0]

    with ThreadPoolExecutor() as thread:  # the browser's event loop has this one
        thread.submit(asyncio.run, store_runs(project.db, 120)).result()

    @cache
    def report(*runs):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("evals.present.html.report.MOST_DRAWN", 60)
            path = project.path / f"{'-'.join(runs)}.html"
            return evals.report(*runs, output=path, db=project.db)

    @cache
    def pages(*runs, charts=False):
        path = report(*runs)
        if not charts:
            text = path.read_text().replace(asset("plotly.js"), NO_PLOTLY)
            path = project.write(f"plain-{path.name}", text.encode())
        query = "&".join(f"run={id}" for id in runs)
        return {"report": path.as_uri(), "viewer": f"{viewer}/compare?{query}"}

    yield SimpleNamespace(project=project, ids=ids, viewer=viewer, pages=pages)
    project.close()
    provider.close()


@pytest.fixture(scope="module")
def chart_page(browser):
    """One for all, since a page that has compiled plotly loads the next much sooner."""
    with page_in(browser) as opened:
        yield opened


@pytest.fixture(scope="module")
def page(browser):
    """It draws no chart, which is most of what loading a comparison costs."""
    with page_in(browser) as opened:
        opened.route(
            "**/plotly.js",
            lambda route: route.fulfill(body=NO_PLOTLY, content_type="text/javascript"),
        )
        yield opened


@pytest.fixture(scope="module")
def static_page(browser):
    """For what the templates write. It runs no script, and so does not wait for plotly."""
    opened = browser.new_page(java_script_enabled=False)
    yield opened
    opened.close()


@pytest.fixture(scope="module", params=["report", "viewer"])
def address(request, made):
    return made.pages(*made.ids.values())[request.param]


@pytest.fixture
def matrix(address, page):
    """The report starts afresh when what follows its # does."""
    page.set_viewport_size({"width": 1280, "height": 900})
    page.goto(f"{address}#" if page.url.startswith(f"{address}#") else address)
    page.wait_for_selector("#tasks-2 tbody tr")
    return page


def found(page):
    return page.locator("#tasks-1 [role=status]")


@pytest.mark.parametrize("kind", ["report", "viewer"])
def test_each_dataset_has_its_choice_its_chart_and_what_differs(made, chart_page, kind):
    matrix = chart_page
    matrix.set_viewport_size({"width": 1280, "height": 900})
    matrix.goto(made.pages(*made.ids.values(), charts=True)[kind])
    matrix.wait_for_selector("#tasks-2 tbody tr")
    part = matrix.locator("#dataset-1")
    assert f"Ship support-desk/{STEADY}/brief/refunds." in part.locator(".decision").inner_text()
    assert part.locator(".differences dt").all_inner_texts() == ["model", "prompt"]
    assert "Never refund an order" in part.locator(".lines .added").inner_text()

    # Two datasets with no ids: a section each, with its own questions and its own front.
    assert "40 tasks" in matrix.inner_text("header")
    for number, question in ((1, "is the order to refund"), (2, "plus one?")):
        rows = matrix.locator(f"#tasks-{number} tbody th").all_inner_texts()
        assert len(rows) == 20
        assert all(question in row for row in rows[1:])
        assert matrix.locator(f"#tasks-{number} thead .key").count() == 6

    # A third of the dear model's trials are errors, which cost nothing and keep it off the front.
    chart = part.locator("figure").first
    traces = json.loads(chart.locator(".chart").get_attribute("data-figure"))["data"][1:]
    points = {trace["hovertext"].partition(": ")[0]: trace for trace in traces}
    dear = points[f"{DEAR}/brief"]
    assert dear["x"] == pytest.approx([(3900 * 4 + 30 * 16) / 1000 * 40 / 60])
    assert [name for name, p in points.items() if p["marker"]["symbol"] == "diamond"] == [
        f"{STEADY}/brief"
    ]
    expect(chart.locator(".annotation-text", has_text="(20 errors)")).to_have_count(2)
    row = part.locator(".ranking tr", has_text=f"{DEAR}/brief")
    assert re.search(r"too many errors.*\$10.72.*9/40\s+20", row.inner_text(), re.DOTALL)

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
    matrix.click("#dataset-1 >> text=Each run against the first")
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
    searches = [
        ("#w123", "1", "#W123"),
        ("已经", "4", "已经"),
        ("2024-05-20", "4", "2024-05-20"),
        ("เงิน", "4", "เงิน"),
        ("20. fragile", "4", "20. fragile"),
    ]
    if matrix.url.startswith("http"):  # each loads a page, and the store's search has its own tests
        del searches[2:]
    for typed, task, marked in searches:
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


def test_every_page_is_accessible_and_fits_its_window(made, chart_page):
    page = chart_page
    old, new = (made.ids[f"{model}/brief/refunds"] for model in (STEADY, DEAR))
    pair, run = made.pages(old, new, charts=True), f"{made.viewer}/runs/{new}"
    behind_a_dialog = made.pages(old, new)["report"]  # its charts would be inert
    db, trend = made.project.db, made.project.path / "trend.html"
    evals.label(new, "2", "fail", db=db)
    evals.trend(new, output=trend, db=db)
    faults = []
    page.goto("about:blank")  # or the last test's charts are drawn again for each change
    # Pages that share their styles take turns at the themes, as axe is slow.
    dark_phone, light_desktop = ("dark", 390), ("light", 1280)
    for url, ready, (scheme, width) in (
        (f"{behind_a_dialog}#run={new}&task=17&repeat=1", "dialog .trace", light_desktop),
        (f"{pair['viewer']}&show=worse", ".point", light_desktop),
        (made.viewer, ".runs", light_desktop),
        (f"{run}/judges", "main", light_desktop),
        (f"{run}?q=cancel", "mark", dark_phone),
        (f"{run}/diagnosis", "table", dark_phone),
        (f"{run}/trial?task=17", ".trace", dark_phone),
        (f"{run}/request?task=17&call=2", "main", dark_phone),
        (f"{made.viewer}/diff?a={old}&b={new}&task=17", ".sides", dark_phone),
        (f"{made.viewer}/review?run={new}", "#label", dark_phone),
        (f"{pair['report']}#q=15+is", "mark", dark_phone),
        (trend.as_uri(), ".point", dark_phone),
    ):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(url)
        page.wait_for_selector(ready)
        page.evaluate(TWO_FRAMES)
        faults += [f"{url}, {scheme}: {fault}" for fault in serious_faults(page)]
        assert page.evaluate("document.documentElement.scrollWidth") <= width, url
    page.emulate_media(color_scheme="light")
    page.set_viewport_size({"width": 1280, "height": 900})
    assert not faults, "\n".join(faults)


def test_a_failure_that_is_not_drawn_still_has_what_was_expected_and_why(here, page, monkeypatch):
    monkeypatch.setattr("evals.present.html.report.MOST_DRAWN", 1)
    monkeypatch.setattr("evals.present.html.report._BUNDLE_CHARACTERS", 0)
    here.numbered_tasks(2, expected="<i>okapi</i>")
    here.provider.script(say("<b>zebra</b>"))
    results = evals.run()
    [reason] = set(results.scores.reason)
    for limit, notice in ((10**6, "holds this trace as plain text"), (1, "leaves this trace out")):
        monkeypatch.setattr("evals.present.html.report.MAX_TRACE_BYTES", limit)
        page.goto(results.report(here.path / f"{limit}.html").as_uri())
        page.click("#tasks-1 .trial.failed >> nth=1")
        expect(page.locator("#trace-body")).to_contain_text(notice)
        expect(page.locator("#trace-body dd")).to_contain_text(["1", "<i>okapi</i>", reason])
        assert page.locator("#trace-body pre", has_text="<b>zebra</b>").count() == (limit > 1)


def test_the_report_keeps_markup_as_text_and_works_offline(here, chart_page):
    page = chart_page
    path = run_with_markup(here).report().absolute()
    assert path.parent.name == "reports"
    page.urls.clear()
    page.goto(path.as_uri())
    assert f"Best guess: ship {HOSTILE}/b." in page.inner_text(".decision")
    expect(page.locator(".chart .point")).to_have_count(2)
    expect(page.locator(".annotation-text", has_text="Best guess: b")).to_be_visible()
    page.select_option("[name=show]", "disagree")
    expect(page.locator(".grid tbody tr")).to_have_count(1)
    page.click(".grid .failed")
    page.wait_for_selector("dialog[open] .trace")
    assert HOSTILE in page.text_content("dialog .turn.model")
    assert page.locator("dialog img").count() == 1
    assert page.locator("a:not([href^='#']), img[src=x]").count() == 0
    page.click("#trace-tabs .passed")
    page.wait_for_selector("dialog .badge.passed")
    page.keyboard.press("Escape")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.click("#theme")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.click("#theme")
    assert [url for url in page.urls if not url.startswith("data:")] == [path.as_uri()]


def test_the_terminal_markdown_report_and_viewer_recommend_in_the_same_words(made, static_page):
    project = made.project
    printed = project.evals("compare", *TEN, env={"COLUMNS": "400"}).out
    lines = printed.partition("\n\n")[0].splitlines()
    assert lines[0] == "Ship desk/medium/rules."
    assert "desk/small/rules costs $2.16" in printed
    assert "p = " not in " ".join(lines)
    for url in made.pages(*TEN).values():
        static_page.goto(url)
        shown = static_page.inner_text(".decision")
        assert [line for line in lines if line not in shown] == []

    text = evals.report(*TEN, output=project.path / "ten.md", db=project.db).read_text()
    static_page.set_content(MarkdownIt("gfm-like", {"linkify": False}).render(text))
    assert static_page.locator("p").all_inner_texts()[: len(lines)] == lines
    assert static_page.locator("summary").last.inner_text() == "Methods"
    assert len(text.splitlines()) < 80


def test_a_wider_margin_names_what_gets_worse_and_leads_to_those_tasks(made, page):
    page.goto(f"{made.pages(*TEN)['viewer']}&margin=12")
    decision = page.inner_text(".decision")
    assert "Ship desk/small/rules." in decision
    lost = re.search(
        r"Against desk/medium/rules, it does worse on (\d+) .* fall: refunds", decision
    )
    page.click("text=See the tasks >> nth=0")
    expect(found(page)).to_have_text(f"{lost[1]} of 120 tasks")
    assert "Ship desk/small/rules." in page.inner_text(".decision")


@pytest.fixture
def ten(made, chart_page):
    """The report of ten runs. It stays loaded until a test changes its address."""
    url = made.pages(*TEN, charts=True)["report"]
    if chart_page.url != url:
        chart_page.goto("about:blank")
        chart_page.goto(url)
    return chart_page


def test_ten_runs_can_be_read_on_a_desktop_and_a_phone(ten):
    page = ten
    box, question = page.locator(".tasks .scroll"), page.locator(".grid tbody th").first
    cue = "box => getComputedStyle(box, '::before').content"
    for width, hides_columns in ((390, False), (900, True), (1280, False)):
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.locator(".decision")).to_be_in_viewport(ratio=1)
        expect(page.locator(".tasks .overflows")).to_have_count(int(hides_columns))
        assert ("more columns" in box.evaluate(cue)) == hides_columns
        assert question.evaluate("th => th.scrollWidth <= th.clientWidth && th.clientWidth > 280")
        label = page.locator(".annotation-text", has_text="Recommended: medium/rules")
        expect(label).to_be_visible()


def test_a_reload_keeps_the_filter_the_rows_and_the_place(ten):
    page = ten  # a chart that is drawn late must not move the reader
    page.click("text=Each run against the first")
    page.fill("#tasks-1 [name=q]", "order")
    expect(found(page)).to_contain_text("trials in 120")
    page.click("text=Show more")
    row = page.locator(".grid tbody tr").nth(104)
    row.evaluate("row => row.scrollIntoView({block: 'center'})")
    top = row.bounding_box()["y"]
    page.reload()
    expect(row).to_be_in_viewport()
    assert row.bounding_box()["y"] == pytest.approx(top, abs=2)
    assert page.input_value("#tasks-1 [name=q]") == "order"


def test_a_report_of_the_first_four_runs_does_not_replace_that_of_six(made, here):
    runs = [id for name, id in made.ids.items() if name.endswith("sums")]
    paths = {n: evals.report(*runs[:n], db=made.project.db).absolute() for n in (6, 4)}
    for number, path in paths.items():
        assert f"<h1>Comparison of {number} runs</h1>" in path.read_text()


def test_two_datasets_of_one_name_are_told_apart_and_keep_their_filters(made, page):
    project = made.project
    for folder in ("sales", "support"):
        questions = ["shared", f"{folder} 1", f"{folder} 2"]
        project.tasks(
            *({"input": q, "expected": q} for q in questions), file=f"{folder}/tasks.jsonl"
        )
    project.provider.script(say("shared"))
    datasets = ["-d", "sales/tasks.jsonl", "-d", "support/tasks.jsonl", "--repeats", 1]
    runs = project.evals("run", "-a", "agent.yaml", *datasets, "--json").json["runs"]
    for url in made.pages(*(run["id"] for run in runs)).values():
        page.goto(url)
        expect(page.locator(".dataset")).to_contain_text(["sales/tasks", "support/tasks"])
        for part, typed in ((1, "sales 1"), (2, "support")):
            page.fill(f"#tasks-{part} [name=q]", typed)
            page.keyboard.press("Enter")
            page.wait_for_url(re.compile(f"part={part}"))
        page.reload()
        expect(page.locator(".tasks [role=status]")).to_contain_text(["1 of 3", "2 of 3"])


def test_a_count_of_calls_says_that_it_is_not_one_of_trials(here, static_page):
    here.tasks({"input": "Add.", "expected_calls": ["add"] * 3})
    here.provider.script(call("ping"), say("Done."))
    static_page.goto(evals.run().report().absolute().as_uri())
    static_page.click("text=Examples and tools")
    table = static_page.locator(".scroll", has_text="correct")
    assert table.locator(".count").all_inner_texts() == ["1", "2"]
    assert "count calls, not trials" in table.locator("+ p").inner_text()


def test_each_folder_of_bfcl_results_is_one_run_named_for_its_model(here, static_page):
    for category in ("irrelevance", "live_irrelevance"):
        asked = [[{"role": "user", "content": category}]]
        here.tasks(
            {"id": f"{category}_0", "question": asked, "function": []}, file=f"{category}.json"
        )
        for model in ("small", "large"):
            reply = {"id": f"{category}_0", "result": "No."}
            here.tasks(reply, file=f"result/{model}/non_live/{category}_result.json")
    evals.import_traces("result/small", "result/large")
    static_page.goto(evals.report().absolute().as_uri())
    assert static_page.locator(".ranking .named > :last-child").all_inner_texts() == [
        "small",
        "large",
    ]
    assert "2 tasks" in static_page.inner_text("header")
