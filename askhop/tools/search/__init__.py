"""The `search` and `wikipedia` tools, and the providers behind them."""

from askhop.tools.search.chain import ProviderChain, build_providers
from askhop.tools.search.tools import build_search_tools
from askhop.tools.search.wikipedia import Wikipedia

__all__ = ["ProviderChain", "Wikipedia", "build_providers", "build_search_tools"]
