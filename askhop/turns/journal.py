"""Makes a turn durable: each call's result is stored, and given back when the turn is run again."""

import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from memory import calls, turns
from memory.database import Database
from memory.turns import Turn

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Journal:
    def __init__(self, database: Database, turn: Turn, stored: dict[calls.Key, Any]) -> None:
        self._database, self._turn, self._stored = database, turn, stored
        self._seen: Counter[str] = Counter()
        self._unsaved: dict[calls.Key, Any] = {}

    async def run_or_replay(
        self, request: object, kind: type[T], call: Callable[[], Awaitable[T]], *, defer_write: bool = False
    ) -> T:
        """Results are found by the request and not by their order, so parallel branches get their own back.

        `defer_write` is for a call that matters only to later ones: it is stored along with the next of those.
        """
        digest = hashlib.sha256(repr(request).encode()).hexdigest()[:32]
        key = digest, self._seen[digest]
        self._seen[digest] += 1
        adapter: TypeAdapter[T] = _adapter(kind)
        if key in self._stored:
            return adapter.validate_python(self._stored[key])
        result = await call()
        self._unsaved[key] = adapter.dump_python(result, mode="json")
        if defer_write:
            return result
        unsaved, self._unsaved = self._unsaved, {}
        async with self._database.write() as db:
            await calls.save(db, self._turn.id, unsaved)
            if self._turn.attempts:
                # A turn that gets further each time is not what kills the process.
                await turns.change(db, self._turn.id, attempts=1)
        return result
