"""Makes a turn durable: each call's result is stored, and given back when the turn is run again."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from askhop.core.model import Reply
from askhop.engine.interrupt import Interrupt
from memory import calls, usage
from memory.database import Connection, Database, StorageError
from memory.turns import Turn
from memory.usage import Spent

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_path: ContextVar[tuple[int, ...]] = ContextVar("path", default=())


async def _do_nothing(_: Connection) -> None:
    pass


class Journal:
    """One run's calls and what they cost. A result and its charge always share a commit."""

    def __init__(
        self,
        database: Database,
        turn: Turn,
        stored: dict[calls.Key, Any],
        on_progress: Callable[[Connection], Awaitable[None]] = _do_nothing,
    ) -> None:
        """`on_progress` runs in each transaction that stores a new result in mid-turn."""
        self._database, self._turn, self._stored, self._on_progress = database, turn, stored, on_progress
        self.interrupt = Interrupt()
        """It holds back no stored result, so that a replay gets as far as the run did."""
        self._seen: Counter[str] = Counter()
        self._unsaved: dict[calls.Key, Any] = {}
        self._charges: list[Spent] = []
        self._is_due = False
        self._lock = asyncio.Lock()
        self._saving: asyncio.Task[None] | None = None

    async def run_or_replay(
        self,
        request: object,
        kind: type[T],
        call: Callable[[], Awaitable[T]],
        *,
        defer_write: bool = False,
        may_end_turn: Callable[[T], bool] = lambda _: False,
        interruptible: bool = True,
    ) -> T:
        """Results are found by the request and not by their order, so parallel branches get their own back.

        `defer_write` is for a call that matters only to later ones: it is stored along with the next of those.
        A result that `may_end_turn` is left to the finishing commit, unless the turn first waits for something else.
        """
        request = (path, request) if (path := _path.get()) else request
        digest = hashlib.sha256(repr(request).encode()).hexdigest()[:32]
        key = digest, self._seen[digest]
        self._seen[digest] += 1
        adapter: TypeAdapter[T] = _adapter(kind)
        if key in self._stored:
            return adapter.validate_python(_upgrade_reply(self._stored[key]) if kind is Reply else self._stored[key])
        await self._save()
        async with self.interrupt.guard() if interruptible else nullcontext():
            result = await call()
        self._unsaved[key] = adapter.dump_python(result, mode="json")
        if defer_write:
            return result
        self._is_due = True
        if may_end_turn(result):
            self._saving = asyncio.create_task(self._save_unless_storage_fails())
        else:
            await self._save()
        return result

    @contextmanager
    def under(self, step_number: int) -> Iterator[None]:
        """This task's calls belong to a step. So branches that make the same request never swap their results."""
        outer = _path.set((*_path.get(), step_number))
        try:
            yield
        finally:
            _path.reset(outer)

    async def charge(self, spent: Spent) -> None:
        self._charges.append(spent)

    async def commit(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Run `work` in one transaction with all that is not stored yet."""
        async with self._lock:
            return await self._commit(work)

    async def _save(self) -> None:
        async with self._lock:
            if self._is_due:
                await self._commit(self._on_progress)

    async def _save_unless_storage_fails(self) -> None:
        with suppress(StorageError):  # The turn's next commit tries again, and raises it.
            await self._save()

    async def _commit(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        results, charges, turn = self._unsaved, self._charges, self._turn
        self._unsaved, self._charges, self._is_due = {}, [], False

        async def write(db: Connection) -> T:
            if results:
                await calls.save(db, turn.id, results)
            # The asker's turns in other scopes share these rows, so all take them in one order.
            for spent in sorted(charges, key=lambda spent: spent.model):
                await usage.add(db, turn.asker, spent)
            return await work(db)

        try:
            # A stop must not leave it open whether these were stored.
            return await asyncio.shield(self._database.run_write(turn.memory_owner, write))
        except StorageError:
            self._unsaved, self._charges, self._is_due = results | self._unsaved, charges + self._charges, True
            raise


def _upgrade_reply(stored: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1.0 stored a reply's tokens beside its text, and `used_fallback_model` as "stand_in"."""
    if "usage" in stored:
        return stored
    tokens = {name: stored[name] for name in ("input_tokens", "output_tokens")}
    return stored | {"usage": tokens, "used_fallback_model": stored.get("stand_in", False)}
