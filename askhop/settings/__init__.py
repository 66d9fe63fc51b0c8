"""This package reads the settings, from config.toml and the environment."""

from askhop.settings.environment import get_environment, private_environment, secret
from askhop.settings.loading import load_settings, read_text
from askhop.settings.sections import (
    BudgetSettings,
    DisplayMode,
    EvidenceSettings,
    ExtendSettings,
    HttpSettings,
    LimitSettings,
    McpServer,
    MemorySettings,
    ModelSettings,
    ProviderName,
    ResearchSettings,
    SearchSettings,
    Settings,
    TelegramSettings,
)

__all__ = [
    "BudgetSettings",
    "DisplayMode",
    "EvidenceSettings",
    "ExtendSettings",
    "HttpSettings",
    "LimitSettings",
    "McpServer",
    "MemorySettings",
    "ModelSettings",
    "ProviderName",
    "ResearchSettings",
    "SearchSettings",
    "Settings",
    "TelegramSettings",
    "get_environment",
    "load_settings",
    "private_environment",
    "read_text",
    "secret",
]
