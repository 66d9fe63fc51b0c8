"""The agent behind every front. A front stores a question as a turn, then asks for that turn's answer."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from askhop import runner
from askhop.budget import Budget
from askhop.catalogue import Catalogue, Failure
from askhop.context import TurnContext
from askhop.extensions import Extensions, load_extensions
from askhop.journal import Journal
from askhop.language import language_of
from askhop.model import Model
from askhop.recollection import Recollection, recollect
from askhop.result import Result, Sink
from askhop.settings import Settings
from askhop.storage import open_storage
from askhop.tools import open_tools
from askhop.tools.choice import Toolkit
from askhop.tools.tool import Tool
from memory import calls, turns
from memory.database import Database, StorageError
from memory.turns import Turn
from strategies.context import Strategy

MAX_RESTARTS = 3


@dataclass
class Agent:
    settings: Settings
    database: Database
    model: Model
    tools: Callable[[str], list[Tool]]
    extensions: Extensions
    _quarantine: asyncio.Lock = field(default_factory=asyncio.Lock)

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

    async def answer(self, turn: Turn, sink: Sink) -> Result:
        """Run a pending turn and store its result. After a crash, call it again: finished calls are not repeated."""
        if turn.status != "pending":
            return Result.of(turn)
        if turn.attempts > MAX_RESTARTS:
            result = Result("failed", turn.strategy, error=Catalogue(turn.language)("error.gave_up"))
        else:
            # Turns that were there at two crashes run one at a time, so that only the guilty one is given up.
            async with self._quarantine if turn.attempts >= 2 else nullcontext():
                result = await self._attempt(turn, sink)
        async with self.database.write() as db:
            await turns.change(db, turn.id, **result.as_data())
        return result

    async def _attempt(self, turn: Turn, sink: Sink) -> Result:
        async with self.database.write() as db:
            await turns.change(db, turn.id, attempts=turn.attempts + 1)
            journal = Journal(self.database, turn, await calls.load(db, turn.id))
        tools = [*self.tools(language_of(turn.question)), *self.extensions.tools]
        toolkit = Toolkit(tools, self.settings.tools.timeout)
        budget = Budget(self.settings.budget)
        ctx = TurnContext(turn, self.model, toolkit, self.database, journal, budget, sink, self.extensions.additions)
        try:
            past = await journal.once(
                "memory", Recollection, lambda: recollect(self.database, turn, self.model.context)
            )
            ctx.history, ctx.recalled = past.history, past.recalled
            # The operator may have removed a strategy since the question was accepted.
            return await runner.run(
                self.strategies.get(turn.strategy) or self.strategy(self.settings.chat.strategy), ctx
            )
        except (asyncio.CancelledError, StorageError):
            # A stop or a shutdown is no crash. Keep the work so far, and leave the status to whoever stopped us.
            work = runner.so_far(ctx, "pending").as_data()
            del work["status"]
            with suppress(StorageError):
                async with self.database.write() as db:
                    await turns.change(db, turn.id, attempts=turn.attempts, **work)
            raise


@asynccontextmanager
async def open_agent(settings: Settings) -> AsyncIterator[Agent]:
    extensions = load_extensions(settings)
    model = Model(settings.model)
    async with model.client, open_storage(settings) as database, open_tools(settings) as tools:
        agent = Agent(settings, database, model, tools, extensions)
        if not agent.find_strategy(settings.chat.strategy):
            cause = Catalogue()("setting.strategy", known=", ".join(agent.strategies))
            raise Failure("setting", key="chat.strategy", cause=cause)
        yield agent


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
