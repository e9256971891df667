import json

import pytest

from experts.models import prices
from experts.models.endpoint import PROVIDERS
from experts.models.protocol import Reply, Usage


@pytest.fixture
def table(tmp_path, monkeypatch):
    costs = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}
    entries = {
        "big": costs
        | {
            "litellm_provider": "acme",
            "max_input_tokens": 900,
            "cache_read_input_token_cost": 1e-7,
            "cache_creation_input_token_cost": 1.25e-6,
            "input_cost_per_token_above_200k_tokens": 3e-6,
            "output_cost_per_token_above_200k_tokens": 6e-6,
            "inner": {"a": 1},
        },
        "newest": {"alias_of": "big"},
        "acme/zero": {"litellm_provider": "acme", "input_cost_per_token": 0, "output_cost_per_token": 0},
        "acme/tiers": {"litellm_provider": "acme", "tiered_pricing": [costs | {"range": [0, 1e6]}]},
    }
    (tmp_path / "table.json").write_text(json.dumps(entries))
    monkeypatch.setattr(prices, "table_path", lambda: tmp_path / "table.json")


def cost(name, input_tokens, **cached):
    return prices.look_up(name).cost(Reply({}, Usage(input_tokens=input_tokens, output_tokens=1000), **cached))


def test_cached_tokens_long_prompts_and_aliases(table):
    assert cost("acme/big", 1000) == cost("newest", 1000) == cost("acme/tiers", 1000) == pytest.approx(0.003)
    assert cost("big", 1000, cache_read_tokens=500, cache_write_tokens=400) == pytest.approx(0.00265)
    assert cost("big", 300_000) == pytest.approx(0.906)


@pytest.mark.parametrize("name", ["acme/big-9", "other/big", "acme/zero", "inner", "", "a.*"])
def test_no_price_is_guessed(table, name):
    assert cost(name, 1000) is None


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_default_model_is_in_the_installed_table(provider):
    facts = prices.look_up(PROVIDERS[provider].default_model)
    assert facts.provider == provider and facts.prices and facts.window and facts.calls_tools
