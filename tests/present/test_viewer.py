import http.client
import re

import pytest

from tests.support.project import Project, wait_until
from tests.support.provider import Provider, call, say
from tests.support.viewer import served

ODD = "a/b?c#d <img src=x onerror=console.error(1)>"


def serve(project, *arguments):
    command = project.start("view", "--port", 0, *arguments)
    return wait_until(lambda: re.search(r"http://[\d.:]+", command.output))[0]


def status(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    connection.request(method, path, headers=headers)
    return connection.getresponse().status


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Two runs of 61 tasks. Model b picks the wrong tool on the odd one."""
    provider = Provider()
    project = Project(tmp_path_factory.mktemp("viewer"), provider)

    def respond(seen):
        if seen.question != ODD:
            return say(f"ok\nword{seen.question}")
        return say(ODD) if seen.turn else call("photo" if seen.body["model"] == "b" else "ping")

    project.tools("@tool\ndef ping(): ...\n@tool\ndef photo(): return b'\\x89PNG'")
    tasks = [{"id": f"t{n}", "input": f"{n}", "expected": "ok"} for n in range(60)]
    project.tasks(*tasks, {"id": ODD, "input": ODD, "expected_calls": ["ping"], "tags": ["odd"]})
    provider.respond = respond
    project.evals("run", "-m", "openai/a", "-m", "openai/b")
    provider.close()
    with served(project.db) as address:
        yield address


def test_from_the_runs_to_a_finding_and_its_request_by_keyboard(url, page):
    page.goto(url)
    for key, arrives in (("j", None), ("Enter", "**/runs/*"), ("n", "**page=2")):
        page.keyboard.press(key)
        if arrives:
            page.wait_for_url(arrives)
    assert page.locator("#trials tbody tr").count() == 11
    page.select_option("[name=status]", "failed")
    page.wait_for_url("**status=failed**")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.wait_for_url("**/trial?*")
    assert "called photo, expected ping" in page.inner_text("#step-1 .finding.primary")
    assert "100 tokens in, 10 out" in page.inner_text("#step-1 header")
    assert ODD in page.inner_text("#step-2")
    assert (page.locator(".lane").count(), page.locator("img").count()) == (3, 1)
    page.click("aside >> text=step 2")
    assert '"tool_call_id": "call_photo"' in page.inner_text("pre")
    page.keyboard.press("u")
    page.wait_for_url("**/trial?*")


def test_filters_and_search(url, page):
    for query, rows in {
        "tag=odd": [ODD],
        "tool=photo": [ODD],
        "finding=wrong_tool": [ODD],
        "q=OK+WORD17": ["t17"],
        "q=word17&tag=odd": [],
        "q=onerror%3Dconsole.error(": [ODD],
        "q=%22'*+onerror(": [],
    }.items():
        page.goto(f"{url}/runs/last?{query}")
        assert page.locator("#trials .stop").all_inner_texts() == rows
    page.click("text=Diagnosis")
    assert "photo is chosen in place of ping" in page.inner_text("main")


def test_a_comparison_leads_to_two_traces_side_by_side(url, page):
    page.goto(url)
    for box in page.locator("[type=checkbox]").all():
        box.check()
    page.click("button.primary")
    page.wait_for_selector(".chart .point")
    assert "b shows no clear difference from a" in page.inner_text(".verdict h3")
    page.select_option("[name=show]", "disagree")
    page.wait_for_url("**show=disagree**")
    page.click(".grid .worse")
    assert page.inner_text(".divergence .difference") == "ping → photo"


def test_a_running_trial_updates_live(project, provider, page):
    project.tools("""
        import os, time
        @tool
        def wait(name: str):
            while not os.path.exists(name): time.sleep(0.02)
    """)
    provider.script(call("wait", {"name": "one"}), call("wait", {"name": "two"}), say("5"))
    project.start("run")
    wait_until(lambda: provider.requests)
    with served(project.db) as url:
        page.goto(f"{url}/runs/last?q=what")
        page.click("#trials .stop")
        page.wait_for_selector('.now:has-text("Tool call 1"):has-text("one")')
        page.wait_for_selector("#counter:text-matches('[0-9] s')")
        project.write("one", "")
        page.wait_for_selector('.now:has-text("Tool call 2"):has-text("two")')
        project.write("two", "")
        page.wait_for_selector(".badge.passed")
        assert page.locator(".now").count() == 0
        page.goto("about:blank")


def test_the_viewer_is_read_only_and_checks_the_host(project):
    project.run()
    url = serve(project)
    assert url.startswith("http://127.0.0.1:")
    assert status(url, "/", Host="localhost:1") == 200
    assert status(url, "/", Host="127.0.0.1.example.com") == 403
    assert status(url, "/", "POST") == 405
    for path in (
        "/runs/nope",
        "/runs/last/trial?task=x",
        "/?page=x",
        "/static/..%2Freport.py",
        "/diff",
    ):
        assert status(url, path) == 404
    assert "Choose another" in project.refused("view", "--port", url.rpartition(":")[2])
