"""The journal makes a turn durable: each call's result is stored, and given back when the turn is run again."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from askhop.core.translator import Failure
from memory import calls, usage
from memory.database import Connection, Database, StorageError
from memory.turns import Turn
from memory.usage import Spent

T = TypeVar("T")

KEY_VERSION = 2
"""Raise this when a stored result changes its shape. A turn that is pending then makes its calls once more."""

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_path: ContextVar[tuple[int, ...]] = ContextVar("path", default=())


async def _do_nothing(_: Connection) -> None:
    pass


class Interrupt:
    """An Interrupt makes a turn's calls fail, so that the turn goes on to answer from what it has."""

    def __init__(self) -> None:
        self.is_set = self._is_over = False
        self._calls: set[asyncio.Timeout] = set()

    def set(self) -> None:
        """Fail the calls that are under way, and new ones."""
        self.is_set = not self._is_over
        while self.is_set and self._calls:
            self._calls.pop().reschedule(0)

    def end(self) -> None:
        """Let calls through for the rest of the turn, which has begun to write its answer."""
        self.is_set, self._is_over = False, True

    @asynccontextmanager
    async def guard(self) -> AsyncIterator[None]:
        if self.is_set:
            raise Failure("interrupted")
        timeout = asyncio.timeout(None)
        try:
            async with timeout:
                self._calls.add(timeout)
                yield
        except TimeoutError:
            if timeout.expired():
                raise Failure("interrupted") from None
            raise
        finally:
            self._calls.discard(timeout)


class Journal:
    """A Journal holds one run's calls and what they cost. A result and its charge always share a commit."""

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
        """The interrupt holds back no stored result, so that a replay gets as far as the run did."""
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
        """Return a request's stored result, or else make the call and store its result.

        Results are found by the request and not by their order, so parallel branches get their own back.

        `defer_write` is for a call that matters only to later ones: it is stored along with the next of those.
        A result that `may_end_turn` is left to the finishing commit, unless the turn first waits for something else.
        """
        digest = make_digest(request)
        key = digest, self._seen[digest]
        self._seen[digest] += 1
        adapter: TypeAdapter[T] = _adapter(kind)
        if key in self._stored:
            return adapter.validate_python(self._stored[key])
        await self._save()
        async with self.interrupt.guard() if interruptible else nullcontext():
            result = await call()
        self._unsaved[key] = adapter.dump_python(result)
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
        """File this task's calls under a step, so that branches which make the same request never swap results."""
        outer = _path.set((*_path.get(), step_number))
        try:
            yield
        finally:
            _path.reset(outer)

    async def charge(self, spent: Spent) -> None:
        self._charges.append(spent)

    async def commit(self, work: Callable[[Connection], Awaitable[T]], *, with_results: bool = True) -> T:
        """Run `work` in one transaction with all that is not stored yet, or only with the charges."""
        async with self._lock:
            return await self._commit(work, with_results)

    async def _save(self) -> None:
        async with self._lock:
            if self._is_due:
                await self._commit(self._on_progress)

    async def _save_unless_storage_fails(self) -> None:
        with suppress(StorageError):  # The turn's next commit tries again, and raises it.
            await self._save()

    async def _commit(self, work: Callable[[Connection], Awaitable[T]], with_results: bool = True) -> T:
        results, charges, turn = self._unsaved, self._charges, self._turn
        self._unsaved, self._charges, self._is_due = {}, [], False

        async def write() -> T:
            async with self._database.write(turn.memory_owner) as db:
                if results and with_results:
                    await calls.save(db, turn.id, results)
                # The asker's turns in other scopes share these rows, so all take them in one order.
                for spent in sorted(charges, key=lambda spent: spent.model):
                    await usage.add(db, turn.asker, spent)
                return await work(db)

        try:
            # A stop must not leave it open whether these were stored.
            return await asyncio.shield(write())
        except StorageError:
            self._unsaved, self._charges, self._is_due = results | self._unsaved, charges + self._charges, True
            raise


def make_digest(request: object) -> str:
    """Return the key under which a request's result is stored. Only the request's values enter it."""
    values = json.dumps([KEY_VERSION, _path.get(), request], sort_keys=True, default=_to_json)
    return hashlib.sha256(values.encode()).hexdigest()[:32]


def _to_json(value: Any) -> object:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    return dict(value) if isinstance(value, Mapping) else str(value)
