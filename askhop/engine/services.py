"""What every turn shares: the settings, the database, the models and the tools."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from askhop.core.context import Strategy
from askhop.core.tool import Tool, ToolContext
from askhop.core.translator import Failure
from askhop.extensions import Extensions
from askhop.models import Model
from askhop.models.client import ModelClient
from askhop.models.embeddings import Embedder
from askhop.models.fallback import FallbackModel
from askhop.models.quota import Quota, QuotaModel
from askhop.runtime.background import Background
from askhop.settings import Settings
from memory import usage
from memory.database import Database
from memory.search.indexing import finish_indexing
from memory.usage import Spent

Charge = Callable[[Spent], Awaitable[None]]


@dataclass
class Services:
    """The open parts of one process. `askhop.app.open_app` makes them."""

    settings: Settings
    database: Database
    model: ModelClient
    other_models: dict[str, ModelClient]
    tools: Callable[[ToolContext], list[Tool]]
    extensions: Extensions
    embedder: Embedder | None
    background: Background
    quarantine: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Turns that were there at two crashes run one at a time, so that only the guilty one is given up."""
    post_processing_locks: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)
    """By scope. Turns go in order, so that a later fact replaces an earlier one."""
    indexing_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    schedules_changed: asyncio.Event = field(default_factory=asyncio.Event)
    is_admin: Callable[[int, str], Awaitable[bool]] = field(default=lambda chat, person: asyncio.sleep(0, False))
    """Whether a person may change what is others' in a chat. A front that has groups sets it."""

    @property
    def strategies(self) -> dict[str, Strategy]:
        return self.extensions.strategies

    @property
    def titles(self) -> dict[str, str]:
        return {name: strategy.title for name, strategy in self.strategies.items()}

    def strategy(self, name: str) -> Strategy:
        """The strategy of this name, or a Failure that lists the known ones."""
        if found := self.find_strategy(name):
            return found
        raise Failure("unknown_strategy", name=name, known=", ".join(self.strategies))

    def find_strategy(self, name: str) -> Strategy | None:
        """Forgives case, hyphens and underscores: "Self-Ask" is selfask."""
        return next((s for s in self.strategies.values() if _normalize(s.name) == _normalize(name)), None)

    @property
    def possible_defaults(self) -> list[str]:
        """The names of the strategies that may answer a person's plain messages."""
        return [name for name, strategy in self.strategies.items() if strategy.can_be_default]

    def default_strategy(self, choice: str = "") -> Strategy:
        """The strategy for plain messages: a person's stored choice while it is allowed, or else the operator's."""
        return self.strategy(choice if choice in self.possible_defaults else self.settings.chat.strategy)

    def start_indexing(self, memory_owner: str | None = None) -> asyncio.Task[None]:
        """Index, in the background, what is left of a scope's documents or of everyone's."""
        return self.background.start(finish_indexing(self.database, self.indexing_lock, memory_owner))

    def quota(self, asker: str, charge: Charge | None = None) -> Quota:
        """With no `charge`, each call's usage is stored at once."""

        async def store(spent: Spent) -> None:
            await self.database.run_write(f"user:{asker}", lambda db: usage.add(db, asker, spent))

        return Quota(self.database, self.settings.limits, asker, charge or store)

    def model_for(self, asker: str, choice: str, charge: Charge | None = None) -> Model:
        """`choice` is a key of the settings' [models]. Any other stands for the main model."""
        models = dict.fromkeys([self.other_models.get(choice, self.model), self.model, *self.other_models.values()])
        return FallbackModel([QuotaModel(client, self.quota(asker, charge)) for client in models])


def _normalize(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
