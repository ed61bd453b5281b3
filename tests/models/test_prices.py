"""Prices come from genai-prices, which is imported only when it can know the answer."""

import re
import subprocess
import sys

import pytest

from tyke.core.messages import Usage
from tyke.models.catalog import CLOUDS, DEARER_ABOVE
from tyke.models.prices import price


@pytest.mark.parametrize("provider", CLOUDS)
def test_each_default_model_has_a_price_and_cached_tokens_cost_less(provider):
    name = f"{provider}:{CLOUDS[provider].models[0]}"
    assert 0 < price(name, Usage(1000, 10, cached=900)) < price(name, Usage(1000, 10))


def test_a_known_price():
    usage = Usage(input=10_000, output=1_000, cached=4_000, cache_written=2_000)
    dollars = (4_000 * 1 + 4_000 * 0.1 + 2_000 * 1.25 + 1_000 * 5) / 1e6
    assert price("anthropic:claude-haiku-4-5", usage) == pytest.approx(dollars)


@pytest.mark.parametrize(
    "name",
    [
        *("anthropic:claude-unheard-of", "mine:x", "openai:mock", ""),
        *("cerebras:qwen-3-coder-480b", "openrouter:google/lyria-3-pro-preview"),
        *("ollama:gpt-oss:120b-cloud", "ollama:glm-4.6:cloud"),
    ],
)
def test_an_unknown_price_is_none_and_not_zero(name):
    assert price(name, Usage(10, 10)) is None


def test_local_models_never_load_the_table():
    program = """
import sys
from tyke.core.messages import Usage
from tyke.models.prices import price
names = "local:a/b", "ollama:x", "openai:qwen3", "lmstudio:x"
print(*(price(name, Usage(1, 1)) for name in names), "genai_prices" in sys.modules)
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert said == "0.0 0.0 None None False\n"


def test_the_catalog_knows_where_each_current_model_gets_dearer():
    for provider, cloud in CLOUDS.items():
        for model in cloud.models:
            known = (n for start, n in DEARER_ABOVE.items() if re.match(start, model))
            most = next(known, 900_000)
            rates = [price(f"{provider}:{model}", Usage(n, 0)) / n for n in (10, most, 900_000)]
            assert rates[0] == pytest.approx(rates[1]), model
            assert most == 900_000 or rates[2] > rates[1] * 1.2, model
