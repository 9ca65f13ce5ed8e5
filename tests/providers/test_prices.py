"""The arithmetic of prices, against genai-prices' own."""

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot

from routing_graph import Price
from routing_graph.cost import Tokens, price


@pytest.mark.filterwarnings("ignore:Unsupported price key")
@pytest.mark.parametrize("scale", [1, 100])  # below and above every long-context threshold
def test_every_listed_model_costs_what_the_library_says(scale):
    counts = [count * scale for count in (9_001, 503, 4_003, 2_011, 701)]
    names = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
    usage = Usage(**{f"{name}_tokens": count for name, count in zip(names, counts, strict=True)})
    compared = 0
    for provider in get_snapshot().providers:
        for model in (model.id for model in provider.models if model.is_match(model.id)):
            expected = calc_price(usage, model, provider_id=provider.id).total_price
            assert price(Tokens(*counts), provider.id, model) == pytest.approx(float(expected)), (provider.id, model)
            compared += 1
    assert compared > 1_000


def test_an_unknown_model_has_no_price():
    assert price(Tokens(10, 10), "openai", "a-model-of-our-own") is None


def test_an_own_price_falls_back_on_its_input_rate():
    tokens = Tokens(1_000_000, 100_000, cache_read=500_000, cache_write=300_000, cache_write_1h=100_000)
    assert price(tokens, "any", "any", Price(2, 10)) == pytest.approx(3)
    assert price(tokens, "any", "any", Price(2, 10, cache_read=0, cache_write=4)) == pytest.approx(0.4 + 1 + 1.2)
