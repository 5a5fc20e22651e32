import csv
import io
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support.provider import Failure, Tokens, call, say

HOSTILE = "=1+1 </script><img src=x onerror=console.error(1)><a href='//x.test'>|*b*"


def run_models(project, provider, passing, *arguments):
    """Each model passes the tasks below its number."""
    provider.respond = lambda s: say("ok" if int(s.question) < passing[s.body["model"]] else "no")
    return project.evals("run", *(f"--model=openai/{name}" for name in passing), *arguments)


def test_candidates_are_paired_with_the_first_run_and_holm_adjusted(project, provider):
    tasks = [
        {"id": f"t{n}", "input": f"{n}", "expected": "ok", "tags": ["ab"[n % 2]]} for n in range(20)
    ]
    project.tasks(*tasks)
    project.agent(price={"input": 1000, "output": 0})
    done = run_models(
        project, provider, {"a": 10, "b": 18, "c": 9}, "--set", "price={input: 1000, output: 0}"
    )
    assert "agent/b is better than agent/a by 40 points on 20 tasks" in done.out
    assert "too small to tell whether agent/c differs" in done.out
    document = project.evals("compare", "--json").json
    a, b, _ = document["runs"]
    better, same = document["comparisons"]
    assert (better["baseline"], better["candidate"], better["tasks"]) == (a["id"], b["id"], 20)
    assert (better["better"], better["worse"]) == ([f"t{n}" for n in range(10, 18)], [])
    assert better["difference"] == pytest.approx(0.4)
    assert 0 < better["interval"][0] < 0.4 < better["interval"][1]
    assert better["p_value"] == pytest.approx(2 * 2 * 0.5**8)
    assert better["tags"]["a"] == {"tasks": 10, "baseline": 0.5, "candidate": 0.9}
    assert (same["p_value"], same["worse"]) == (1, ["t9"])
    assert a["cost_per_solved_usd"] == pytest.approx(0.2)
    assert 0 < a["p50_ms"] <= a["p95_ms"]
    assert "not in the dataset" in project.evals("compare", "agent/c", "agent/b").out


def test_a_large_dataset_can_show_that_runs_are_close(project, provider):
    project.numbered_tasks(100)
    assert "no clear difference" in run_models(project, provider, {"a": 50, "b": 51}).out


def test_edited_and_unscored_tasks_and_other_scorers_are_reported(project, provider):
    project.numbered_tasks(3)
    provider.script(say("ok"))
    first = project.run()["id"]
    project.tasks(
        *({"id": f"t{n}", "input": f"{n}", "expected": "ok" if n else "x"} for n in range(3))
    )
    project.suite(scorers=["exact"])
    provider.respond = lambda seen: Failure(400) if seen.question == "1" else say("ok")
    project.run(code=3)
    [pair] = project.evals("compare", first, "last", "--json").json["comparisons"]
    assert (pair["tasks"], pair["edited"], pair["unpaired"], pair["scorers_differ"]) == (
        1,
        ["t0"],
        1,
        True,
    )


def test_a_batch_is_compared_within_each_dataset(project, provider):
    project.numbered_tasks(2)
    project.tasks({"input": "1", "expected": "ok"}, file="more.jsonl")
    run_models(project, provider, {"a": 1, "b": 2}, "-d", "tasks.jsonl", "-d", "more.jsonl")
    assert [pair["tasks"] for pair in project.evals("compare", "--json").json["comparisons"]] == [
        2,
        1,
    ]


@pytest.fixture
def hostile(project, provider):
    """Two runs that disagree on one task, with markup wherever text can stand."""
    project.tools(r"@tool" "\n" r"def photo(note: str): return [note, b'\x89PNG']")
    project.agent(name=HOSTILE)
    project.tasks(
        {"id": HOSTILE, "input": HOSTILE, "expected": "b-wins", "tags": [HOSTILE]},
        {"id": "same", "input": "plain", "expected": "wins"},
    )
    provider.respond = lambda seen: (
        say(f"{HOSTILE}\x00\x1b\uffff {seen.body['model']}-wins", tokens=Tokens(200))
        if seen.turn
        else call("photo", {"note": HOSTILE})
    )
    project.evals("run", "-m", "openai/a", "-m", "openai/b", "--junit", "junit.xml")
    return project


def test_text_stays_text_in_markdown_csv_and_xml(hostile):
    hostile.evals("report", "-o", "r.md")
    html = MarkdownIt("gfm-like", {"linkify": False}).render((hostile.path / "r.md").read_text())
    assert "<table>" in html
    assert not any(tag in html for tag in ("<img", "<a ", "<em>", "</script"))
    assert "|*b*/a" in html
    hostile.evals("report", "-o", "r.csv")
    rows = list(csv.DictReader(io.StringIO((hostile.path / "r.csv").read_text("utf-8-sig"))))
    assert len(rows) == 4
    assert all(row["output"].startswith("'=1+1") and row["steps"] == "2" for row in rows)
    [failed] = ElementTree.parse(hostile.path / "junit.xml").findall(".//testcase[failure]")
    assert failed.get("name") == HOSTILE


def test_the_report_draws_filters_and_opens_a_trace_offline(hostile, page):
    path = hostile.path / hostile.evals("report", "--json").json["path"]
    assert path.parent.name == "reports"
    page.goto(path.as_uri())
    assert "too small to tell" in page.inner_text(".verdict h3")
    page.wait_for_selector(".chart .point")
    assert [chart.locator(".point").count() for chart in page.locator(".chart").all()] == [2]
    page.wait_for_selector(".grid tbody tr")
    assert page.locator(".grid tbody tr").count() == 2
    page.select_option("[name=show]", "disagree")
    assert page.locator(".grid tbody tr").count() == 1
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
    assert [url for url in page.urls if not url.startswith("data:")] == [path.as_uri()]


def test_the_report_pages_through_many_tasks(project, provider, page):
    project.numbered_tasks(160)
    run_models(project, provider, {"a": 5, "b": 155}, "--concurrency", 64)
    project.evals("report", "-o", "big.html")
    page.goto((project.path / "big.html").as_uri())
    page.wait_for_selector(".grid tbody tr")
    page.select_option("[name=show]", "disagree")
    assert page.inner_text("[role=status]") == "150 of 160 tasks"
    page.click("text=Show more")
    assert page.locator(".grid tbody tr").count() == 150


def test_a_reports_format_must_be_known(project):
    project.run()
    assert ".html, .md, .csv" in project.refused("report", "-o", "r.pdf")
