"""What a reply cost, from the table that ships in genai-prices. Nothing is fetched."""

import re

from tyke.core import parts
from tyke.core.errors import Problem, UsageError
from tyke.core.messages import Usage

FREE = ("local", "ollama")
VENDORS = {"gemini": "google", "openai-responses": "openai"}  # ours: theirs
# The table is slow to import, and has nothing on what people serve on their own machines.
UNLISTED = (
    r"(?i)(config|lm-?studio|vllm|llama\.?-?cpp):"
    r"|openai(-responses)?:(?!gpt-(?!oss)|o\d|chatgpt|ft:)"
)


def price(model_name: str, usage: Usage) -> float | None:
    """US dollars for a `provider:name`; None if unknown."""
    provider, _, model = model_name.partition(":")
    if provider == "ollama" and model.endswith((":cloud", "-cloud")):  # it only passes them on
        return None
    if provider in FREE:
        return 0.0
    if re.match(UNLISTED, model_name):
        return None
    try:
        import genai_prices
    except ImportError:  # a slim install, or an exported agent
        return None

    tokens = genai_prices.Usage(
        input_tokens=max(usage.input, usage.cached + usage.cache_written),
        output_tokens=usage.output,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.cache_written,
    )
    try:
        cost = genai_prices.calc_price(tokens, model, provider_id=VENDORS.get(provider, provider))
    except LookupError:
        return None
    # The table has an empty entry both for a free model and for one whose price it lacks.
    if cost.model_price == genai_prices.types.ModelPrice() and not model.endswith(":free"):
        return None
    return float(cost.total_price)


def require(model_name: str) -> None:
    """Refuses a model whose cost `--max-cost` could not count."""
    if price(model_name, Usage(1, 1)) is None:
        if not re.match(UNLISTED, model_name):
            parts.require("genai_prices")
        cause = f"The price of {model_name} is unknown. "
        raise UsageError(Problem(cause, "Drop --max-cost.", "command"))
