"""This module lists the hosted providers that askhop knows by their addresses."""

from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Provider:
    """A Provider is a hosted service, with what the first run offers of it."""

    name: str
    base_url: str
    key_variable: str
    model: str
    keys_url: str
    billing_url: str
    context_tokens: int = 0
    """The context of a model that genai-prices lacks. It is 0 where the provider's own list of models gives sizes."""
    image_model: str = ""


# The keys are the providers' ids in genai-prices.
PROVIDERS = {
    "openai": Provider(
        "OpenAI",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "gpt-6-luna",
        "https://platform.openai.com/api-keys",
        "https://platform.openai.com/settings/organization/billing",
        context_tokens=128_000,
        image_model="gpt-image-2.6-flare",
    ),
    "anthropic": Provider(
        "Anthropic (Claude)",
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        "claude-sonnet-5-6",
        "https://platform.claude.com/settings/keys",
        "https://platform.claude.com/settings/billing",
        context_tokens=200_000,
    ),
    "google": Provider(
        "Google (Gemini)",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "gemini-3.8-flash",
        "https://aistudio.google.com/apikey",
        "https://aistudio.google.com/billing",
        context_tokens=1_000_000,
    ),
    "openrouter": Provider(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "openai/gpt-6-luna",
        "https://openrouter.ai/settings/keys",
        "https://openrouter.ai/settings/credits",
    ),
    "deepseek": Provider(
        "DeepSeek",
        "https://api.deepseek.com/v1",
        "DEEPSEEK_API_KEY",
        "deepseek-flash",
        "https://platform.deepseek.com/api_keys",
        "https://platform.deepseek.com/top_up",
        context_tokens=128_000,
    ),
}


def identify_provider(url: str) -> str:
    """Return the key in `PROVIDERS` of the provider at an address, or "" for any other server."""
    return next((key for key, provider in PROVIDERS.items() if host_of(provider.base_url) == host_of(url)), "")


def host_of(url: str) -> str:
    """Return a server's host and port, without any password."""
    return urlsplit(url).netloc.rpartition("@")[2]
