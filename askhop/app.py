"""The agent behind every front. A front stores a question as a turn, then asks for that turn's answer."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from askhop.extensions import Extensions, load_extensions
from askhop.locales.catalogue import Catalogue, Failure
from askhop.models import Model
from askhop.models.client import ModelClient
from askhop.models.embeddings import Embedder, open_embedder
from askhop.models.fallback import FallbackModel
from askhop.models.quota import DailyLimit, Quota, QuotaModel
from askhop.remembering.facts import Learnt, learn
from askhop.remembering.search import MemorySearch
from askhop.remembering.summary import summarize
from askhop.runtime.background import Background
from askhop.runtime.storage import open_storage
from askhop.settings import Settings
from askhop.tools import open_tools
from askhop.tools.tool import Tool, ToolContext
from askhop.turns import runner
from askhop.turns.compare import comparison
from askhop.turns.context import TurnContext, open_context
from askhop.turns.journal import Journal
from askhop.turns.result import Result, Sink
from memory import calls, index, turns, usage
from memory.database import Database, StorageError
from memory.turns import Turn
from memory.usage import Spent
from strategies.context import Strategy

MAX_RESTARTS = 3


@dataclass
class App:
    settings: Settings
    database: Database
    model: ModelClient
    other_models: dict[str, ModelClient]
    tools: Callable[[ToolContext], list[Tool]]
    extensions: Extensions
    embedder: Embedder | None
    background: Background
    _quarantine: asyncio.Lock = field(default_factory=asyncio.Lock)
    _tidying: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    @property
    def strategies(self) -> dict[str, Strategy]:
        return self.extensions.strategies

    @property
    def titles(self) -> dict[str, str]:
        return {name: strategy.title for name, strategy in self.strategies.items()}

    def strategy(self, name: str) -> Strategy:
        """Forgives case, hyphens and underscores: "Self-Ask" is selfask."""
        if found := self.find_strategy(name):
            return found
        raise Failure("unknown_strategy", name=name, known=", ".join(self.strategies))

    def find_strategy(self, name: str) -> Strategy | None:
        return next((s for s in self.strategies.values() if _plain(s.name) == _plain(name)), None)

    def quota(self, asker: str) -> Quota:
        async def charge(spent: Spent) -> None:
            async with self.database.write() as db:
                await usage.add(db, asker, spent)

        return Quota(self.database, self.settings.limits, asker, charge)

    def model_for(self, asker: str, choice: str) -> Model:
        """`choice` is a key of the settings' [models]. Any other stands for the main model."""
        models = dict.fromkeys([self.other_models.get(choice, self.model), self.model, *self.other_models.values()])
        return FallbackModel([QuotaModel(client, self.quota(asker)) for client in models])

    async def answer(self, turn: Turn, sink: Sink, show: Callable[[Result], None] = lambda _: None) -> Result:
        """Run a pending turn and store its result. After a crash, call it again: finished calls are not repeated.

        `show` gets the result while it is being stored, unless the turn was stopped.
        """
        if turn.status != "pending":
            show(result := Result.of(turn))
            return result
        if turn.attempts > MAX_RESTARTS:
            result = Result("failed", turn.strategy, error=Catalogue(turn.language)("error.gave_up"))
        else:
            async with self.quarantine(turn):
                result = await self._attempt(turn, sink)
        async with self.database.write() as db:
            # Meanwhile its group may have moved, a fact in it been forgotten, or another process have ended it.
            stored = await turns.get(db, turn.id)
            if not stored or stored.status != "pending":
                if not stored or stored.delivered:
                    return Result("stopped", turn.strategy)
                show(result := Result.of(stored))
                return result
            show(result)
            await turns.change(db, turn.id, **vars(result))
            await index.add(db, [index.entry_of(replace(stored, answer=result.answer))])
            if stored.withheld or result.error:
                await index.withhold(db, "turn", [turn.id])
            for replaced in () if result.error else turn.options.replaces:
                await turns.change(db, replaced, superseded=True)
        return result

    def quarantine(self, turn: Turn) -> AbstractAsyncContextManager[object]:
        """Turns that were there at two crashes run one at a time, so that only the guilty one is given up."""
        return self._quarantine if turn.attempts >= 2 else nullcontext()

    async def tidy(self, turn: Turn) -> None:
        """Bring the summary and the vectors up to date. Call it once the answer is sent, and do not wait for it."""
        async with self._tidying.setdefault(turn.scope, asyncio.Lock()):
            with suppress(DailyLimit):
                await summarize(
                    self.database, self.model_for(turn.asker, turn.model), turn, self.settings.budget.tokens
                )
        if self.embedder:
            await self.embedder.catch_up(self.database)

    async def learn(self, turn: Turn) -> list[Learnt]:
        # In order, so that a later fact replaces an earlier one.
        async with self._tidying.setdefault(turn.scope, asyncio.Lock()):
            with suppress(DailyLimit):
                return await learn(self.database, self.model_for(turn.asker, turn.model), turn)
        return []

    async def _attempt(self, turn: Turn, sink: Sink) -> Result:
        async with self.database.write() as db:
            await turns.change(db, turn.id, attempts=turn.attempts + 1)
            journal = Journal(self.database, turn, await calls.load(db, turn.id))
        model, search = self.model_for(turn.asker, turn.model), MemorySearch(self.database, self.embedder, turn)
        ctx = await open_context(turn, model, self.tools, self.extensions, search, journal, self.settings, sink)
        try:
            return await runner.run(self._strategy_of(ctx), ctx)
        except (asyncio.CancelledError, StorageError):
            # A stop or a shutdown is no crash. Keep the work so far, and leave the status to whoever stopped us.
            work = dict(vars(runner.so_far(ctx, "pending")))
            del work["status"]
            with suppress(StorageError):
                async with self.database.write() as db:
                    if (stored := await turns.get(db, turn.id)) and stored.status in ("pending", "stopped"):
                        await turns.change(db, turn.id, attempts=turn.attempts, **work)
            raise

    def _strategy_of(self, ctx: TurnContext) -> Strategy:
        # The operator may have removed a strategy since the question was accepted.
        default = self.strategy(self.settings.chat.strategy)
        if compared := ctx.turn.options.compared:
            return comparison([self.strategies.get(name, default) for name in compared], ctx, self.settings.budget)
        return self.strategies.get(ctx.turn.strategy, default)


@asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    extensions = load_extensions(settings)
    async with AsyncExitStack() as stack:
        models = {}
        for key, model in {"": settings.model, **settings.models}.items():
            models[key] = ModelClient(model, settings.key_variable(model.base_url, model.api_key_variable))
            await stack.enter_async_context(models[key].client)
        database = await stack.enter_async_context(open_storage(settings))
        tools = await stack.enter_async_context(open_tools(settings))
        embedder = await stack.enter_async_context(open_embedder(settings))
        background = await stack.enter_async_context(aclosing(Background()))
        app = App(settings, database, models.pop(""), models, tools, extensions, embedder, background)
        if not app.find_strategy(settings.chat.strategy):
            cause = Catalogue()("setting.strategy", known=", ".join(app.strategies))
            raise Failure("setting", key="chat.strategy", cause=cause)
        yield app


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
