import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.util.jsondiff import patch_between, patched
from tests.support.strategies import json_objects


@given(json_objects, json_objects)
def test_changes_turn_one_state_into_the_other_and_leave_it_untouched(before, after):
    original = copy.deepcopy(before)
    result = patched(before, patch_between(before, after))
    assert json.dumps(result, sort_keys=True) == json.dumps(after, sort_keys=True)
    assert before == original


def test_appending_to_a_long_list_is_one_small_change():
    log = list(range(1000))
    assert list(patch_between({"log": log}, {"log": [*log, "x"]})) == [
        {"op": "add", "path": "/log/-", "value": "x"}
    ]


@given(*[st.lists(st.sampled_from([0, 1, True, 1.0, "a", [0]]), max_size=7)] * 2)
def test_any_change_of_a_list_comes_back(before, after):
    result = patched({"x": before}, patch_between({"x": before}, {"x": after}))
    assert json.dumps(result["x"]) == json.dumps(after)


@pytest.mark.parametrize(
    "change",
    [
        lambda items: items[1:],
        lambda items: items[:-1],
        lambda items: items[:500] + items[501:],
        lambda items: ["x", *items],
        lambda items: [*items[1:], "x"],
    ],
)
def test_a_long_lists_change_at_one_place_is_small(change):
    log = list(range(1000))
    assert len(json.dumps(list(patch_between({"log": log}, {"log": change(log)})))) < 100


def test_a_key_may_be_replaced_before_it_was_added():
    assert patched({}, [{"op": "replace", "path": "/title", "value": "x"}]) == {"title": "x"}


@pytest.mark.parametrize("path", ["/absent/x", "/log/5", "/log/x/y", "/log/-/y", "/n/x", "/n/x/y"])
@pytest.mark.parametrize("op", ["add", "replace", "remove"])
def test_an_operation_that_does_not_fit_is_a_lookup_error(op, path):
    with pytest.raises(LookupError):
        patched({"log": [1], "n": 1}, [{"op": op, "path": path, "value": 0}])
