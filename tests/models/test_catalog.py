import pytest

from evals.models.catalog import Listing


def test_a_model_is_found_under_its_own_provider_only():
    assert Listing("openai/gpt-4o-mini").price().input == pytest.approx(0.15)
    assert not Listing("anthropic/gpt-4o-mini").is_listed


@pytest.mark.parametrize("name", ["search_context_cost_per_query", "fallback_generalizations"])
def test_other_keys_of_the_list_are_no_models(name):
    assert not Listing(name).is_listed
