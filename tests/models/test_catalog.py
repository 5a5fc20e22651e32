import json

from evals.models import catalog


def test_an_entry_read_alone_is_that_of_the_whole_list():
    whole = json.loads(catalog._list_text())
    names = [name for name, entry in whole.items() if "litellm_provider" in entry][::40]
    assert len(names) > 50
    assert [catalog._listed(name) for name in names] == [whole[name] for name in names]


def test_a_key_within_an_entry_is_no_model():
    assert '"search_context_cost_per_query": {' in catalog._list_text()
    assert not catalog.Listing("search_context_cost_per_query").is_listed
