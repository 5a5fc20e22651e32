from functools import partial

import pytest

import evals
from tests.support.provider import say

run = partial(evals.run, progress=False)


@pytest.fixture
def commits(here, provider):
    here.agent(price={"input": 1, "output": 2})
    found = []
    for passing, tasks in [(4, 4), (2, 4), (2, 5)]:
        provider.respond = lambda seen, n=passing: say("ok" if int(seen.question) < n else "no")
        here.numbered_tasks(tasks)
        here.write(".gitignore", ".evals\n")
        here.commit()
        found.append(here.git("rev-parse", "HEAD"))
        run()
    return found


def test_a_trend_goes_by_commit_and_says_where_the_tasks_changed(commits, here):
    points = evals.trend().points
    assert points.git_commit.tolist() == commits
    assert points.pass_rate.tolist() == [1, 0.5, 0.4]
    assert points.interval[0] == pytest.approx([0.025**0.25, 1])
    assert points.cost_usd.tolist() == pytest.approx([0.00048, 0.00048, 0.0006])
    assert points.changes.tolist() == [[], [], ["1 task added"]]
    assert f"* {commits[2][:7]}" in here.evals("trend", "agent").out


def test_runs_that_are_no_fair_sample_are_left_out(commits):
    run(cache=True)
    run(failed_in="agent")
    evals.fork("agent", "t3", step=1, progress=False)
    evals.baseline(repeats=3, progress=False)
    evals.gate(progress=False)
    found = evals.trend().trend
    assert (found.name, len(found.points), sum(found.left_out.values())) == ("agent", 4, 3)
    assert evals.trend("agent/fork").points.empty


def test_the_charts_are_one_offline_page(commits, here, page):
    for _ in range(2):
        run(name="<img src=x>")
    evals.trend(output="trend.html")
    page.goto((here.path / "trend.html").as_uri())
    assert page.locator("h1").inner_text() == "Trend of <img src=x>"
    assert page.locator(".chart .point").count() == 4
    with pytest.raises(evals.InputError, match="must end in"):
        evals.trend(output="trend.png")
