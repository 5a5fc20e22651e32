from evals.config.migration import upgrade_spec, upgrade_task
from evals.core.stored_spec import StoredSpec
from evals.util import jsontext
from evals.util.imports import file_digest


def test_a_file_that_format_1_recorded_with_windows_line_endings_is_unchanged(tmp_path):
    tools = tmp_path / "tools.py"
    tools.write_bytes(b"a = 1\r\n")
    source = {"suite": None, "agent": "a.yaml", "changes": [], "dataset": "data/t.csv"}
    digests = {"tools.py": jsontext.digest(tools.read_bytes().hex())}
    stored = {"folder": str(tmp_path), "named_files": digests, "source": source}

    spec = StoredSpec(**upgrade_spec(stored))
    assert (spec.files, spec.has_all_files) == ({"tools.py": file_digest(tools)}, False)
    assert spec.dataset_folder.name == "data"
    tools.write_bytes(b"a = 2\r\n")
    assert StoredSpec(**upgrade_spec(stored)).files != {"tools.py": file_digest(tools)}


def test_a_stored_task_loses_only_the_metadata_that_repeats_its_keys():
    metadata = {"choices": ["x", "y"], "mocks": None, "note": 1}
    task = upgrade_task({"input": "q", "choices": ["x", "y"], "metadata": metadata})
    assert task["metadata"] == {"mocks": None, "note": 1}
