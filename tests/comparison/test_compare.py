import csv
import io
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import evals
from tests.present.material import HOSTILE, run_with_markup
from tests.support.provider import Failure, say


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
    project.numbered_tasks(50)
    assert "no clear difference" in run_models(project, provider, {"a": 25, "b": 26}).out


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


def test_text_stays_text_in_markdown_csv_and_xml(here):
    run_with_markup(here).report("r.md")
    html = MarkdownIt("gfm-like", {"linkify": False}).render((here.path / "r.md").read_text())
    assert "<table>" in html
    assert not any(tag in html for tag in ("<img", "<a ", "<em>", "</script"))
    assert "|*b*/a" in html
    evals.report(output="r.csv")
    rows = list(csv.DictReader(io.StringIO((here.path / "r.csv").read_text("utf-8-sig"))))
    assert len(rows) == 4
    assert all(row["output"].startswith("'=1+1") and row["steps"] == "2" for row in rows)
    [failed] = ElementTree.parse(here.path / "junit.xml").findall(".//testcase[failure]")
    assert failed.get("name") == HOSTILE


def test_a_reports_format_must_be_known(here):
    with pytest.raises(evals.InputError, match=r"\.html, \.md, \.csv"):
        evals.run().report("r.pdf")
