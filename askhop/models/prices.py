"""This module prices a model call, from the tables that genai-prices ships. Nothing is fetched."""

from contextlib import suppress

from askhop.core.model import Usage
from askhop.settings import ModelSettings
from memory.usage import Spent

USUAL_CACHE_PRICE = 0.1
"""Where a model's prices are unknown, a cached token counts as this share of a plain one."""


def price_call(settings: ModelSettings, used: Usage) -> Spent:
    """Return what a call has spent. Reads and writes of the cache count by their price against plain input."""
    tokens = used.input_tokens + used.output_tokens
    cost, counted = 0.0, 0
    if not settings.local:
        input_cost, output_cost = _price_tokens(settings, used)
        counted_input = float(used.input_tokens)
        if used.cached_tokens or used.cache_write_tokens:
            plain_cost, _ = _price_tokens(settings, Usage(used.input_tokens))
            usual_saving = min(used.cached_tokens, used.input_tokens) * (1 - USUAL_CACHE_PRICE)
            counted_input = counted_input * input_cost / plain_cost if plain_cost else counted_input - usual_saving
        cost, counted = input_cost + output_cost, round(counted_input) + used.output_tokens
        if settings.input_price or settings.output_price:
            cost = (counted_input * settings.input_price + used.output_tokens * settings.output_price) / 1e6
    return Spent(
        settings.name, tokens, cost, used.cached_tokens, used.thinking_tokens, used.cache_write_tokens, tokens - counted
    )


def look_up_price(model: str, url: str, **units: float) -> tuple[float, float]:
    """Return the dollars for the input and the output of a call, or zeros if its price is unknown.

    The `units` have genai-prices' names. Behind an unknown address, such as a proxy's, the model's name decides,
    unless it has a tag as Ollama's names do.
    """
    from genai_prices import Usage, calc_price

    for address in (url,) if ":" in model else (url, None):
        with suppress(LookupError, ValueError):
            price = calc_price(Usage(**units), model, provider_api_url=address)
            return float(price.input_price), float(price.output_price)
    return 0, 0


def _price_tokens(settings: ModelSettings, used: Usage) -> tuple[float, float]:
    # The library refuses parts that exceed their whole, and a server's figures may.
    reads = min(used.cached_tokens, used.input_tokens)
    return look_up_price(
        settings.name,
        settings.base_url,
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        cache_read_tokens=reads,
        cache_write_tokens=min(used.cache_write_tokens, used.input_tokens - reads),
    )
