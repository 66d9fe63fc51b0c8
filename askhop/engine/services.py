"""The services are the open parts of one process that every turn shares."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from askhop.models import Model
from askhop.models.client import ModelClient
from askhop.models.embeddings import Embedder
from askhop.models.fallback import FallbackModel
from askhop.models.quota import Quota, QuotaModel
from askhop.runtime.background import Background
from askhop.settings import Settings
from memory import people, usage
from memory.database import Database
from memory.usage import Spent

Charge = Callable[[Spent], Awaitable[None]]


@dataclass
class Services:
    """Services hold the settings, the database and the models."""

    settings: Settings
    database: Database
    model: ModelClient
    other_models: dict[str, ModelClient]
    embedder: Embedder | None
    background: Background
    additions: Mapping[str, Sequence[str]]
    """The entries of the operator's files of examples, by their setting's name."""

    blind_models: set[str] = field(default_factory=set)
    """The models that have turned out not to see, by their keys in the settings."""
    on_daily_limit: Callable[[str, int], None] | None = None
    """A channel that can reach the owner sets this. See `Quota.on_limit`."""

    locks: WeakValueDictionary[object, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    def lock_for(self, *key: object) -> asyncio.Lock:
        """Return this process's lock for a key. It lasts for as long as anyone holds it or waits for it."""
        return self.locks.setdefault(key, asyncio.Lock())

    async def is_owner(self, person: str, username: str = "") -> bool:
        """Say whether a person is the first whom the settings list, or has used the owner's invitation."""
        first = next((entry for entry in self.settings.telegram.allowed_users if entry != "*"), None)
        if first in (person, f"@{username.lower()}"):
            return True
        async with self.database.read() as db:
            return await people.get_role(db, person) == "owner"

    def quota(self, asker: str, charge: Charge | None = None) -> Quota:
        """Return an asker's daily quota. With no `charge`, each call's usage is stored at once."""

        async def store(spent: Spent) -> None:
            async with self.database.write(f"user:{asker}") as db:
                await usage.add(db, asker, spent)

        return Quota(self.database, self.settings.limits, asker, charge or store, self.on_daily_limit)

    def model_for(self, asker: str, choice: str, charge: Charge | None = None) -> Model:
        """Return the model that `choice` names in the settings, or else the main one, with the others behind it."""
        models = dict.fromkeys([self.other_models.get(choice, self.model), self.model, *self.other_models.values()])
        return FallbackModel([QuotaModel(client, self.quota(asker, charge)) for client in models])
