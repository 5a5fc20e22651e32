import subprocess

from tests.support.needs import program


def test_init_copies_a_suite_that_loads_and_never_overwrites(project):
    project.write("new/agents/desk/brief.md", "Mine.")
    assert "kept   new/agents/desk/brief.md" in project.evals("init", "new").out
    endpoint = [f"--set={key}={value}" for key, value in project.endpoint.items()]
    runs = project.evals("run", "new", "--dry-run", "--json", *endpoint).json["runs"]
    assert [run["tasks"] for run in runs] == [8, 8]
    assert runs[0]["agent"]["prompt"] == "Mine."


def test_the_workflow_passes_actionlint(project):
    assert "evals baseline" in project.evals("init", "--ci").out
    assert not (project.path / "agents").exists()
    workflow = project.path / ".github/workflows/evals.yml"
    assert "evals gate" in workflow.read_text()
    subprocess.run([program("actionlint"), workflow], check=True)


def test_an_unknown_example_is_refused(project):
    assert 'Did you mean "desk"?' in project.refused("init", "--example", "dsk")


def test_an_example_beside_another_suite_gets_a_suite_file_of_its_own(project):
    assert "evals run evals-inbox.yaml" in project.evals("init", "--example", "inbox").out
    assert "agents/inbox/" in (project.path / "evals-inbox.yaml").read_text()
    assert "agents/inbox/" not in (project.path / "evals.yaml").read_text()
