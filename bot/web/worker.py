"""The web worker takes a question that was asked on the page to its stored answer, where the page finds it."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from askhop.core.records import Source, Step
from askhop.core.translator import Failure, Translator
from askhop.engine import lifecycle
from askhop.engine.application import App
from askhop.engine.feature import Announcement, Channel, Feature
from askhop.engine.post_processing import post_process
from askhop.engine.turn_context import TurnContext
from askhop.features.memory.operations import MemoryNotice
from askhop.runtime.backoff import backoff_delays
from bot.storage_faults import StorageFaults
from memory import turn_files, turns
from memory.database import StorageError
from memory.turn_records import Attachment
from memory.turns import Turn

log = logging.getLogger(__name__)

REMARK_SECONDS = 600

PAGE = (
    "You are writing to askhop's web page, which shows Markdown with wide tables, highlighted code and LaTeX formulas, "
    "at any length. People can attach files, photos and recordings. The page has no slash commands: its sidebar has "
    "past conversations, Memory and Usage, and the menu beside the text box has Research for a long report."
)
REMINDERS = "Reminders and scheduled answers arrive in the user's Telegram chat."
NO_REMINDERS = "You cannot set reminders here, since they need the Telegram bot."


class _Situation(Feature):
    async def add_to_prompt(self, ctx: TurnContext) -> None:
        if ctx.turn.origin.web:
            ctx.past.situation += [PAGE, REMINDERS if ctx.turn.origin.chat else NO_REMINDERS]


@dataclass
class Draft:
    """A Draft is the Progress of a running turn. It lives only in the process that runs the turn."""

    steps: dict[int, Step] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()
    text: str = ""

    def step(self, step: Step, sources: Sequence[Source]) -> None:
        self.steps[step.number], self.sources = step, tuple(sources)

    def preview(self, text: str, *, tentative: bool = False) -> None:
        self.text = text


class WebWorker:
    def __init__(self, app: App) -> None:
        self._app = app
        self.drafts: dict[int, Draft] = {}
        self.remarks: dict[int, str] = {}
        """What a turn's asker must be told and the database does not hold is kept here for a while, by turn."""
        app.features.append(_Situation())

    async def work(self, turn_id: int, started: Turn | None) -> None:
        delays, faults = backoff_delays(1), StorageFaults(self._app.database)
        while True:
            try:
                await self._answer(turn_id, started)
                return
            except StorageError as error:
                log.error("Turn %d waits for the database: %s", turn_id, error)
                if failure := await faults.diagnose(error):
                    await self._give_up(turn_id, failure)
                    return
            finally:
                self.drafts.pop(turn_id, None)
            started = None
            await asyncio.sleep(next(delays))

    def start_post_processing(self, turn: Turn) -> None:
        async def announce(notice: Announcement) -> None:
            if isinstance(notice, MemoryNotice) and notice.refused:
                self._remark(turn.id, replace(notice, saved=()).describe(Translator(turn.language)))

        if not turn.post_processed:
            self._app.background.start(post_process(self._app, turn, Channel(announce)))

    async def _answer(self, turn_id: int, started: Turn | None) -> None:
        app = self._app
        if not (turn := started or await self._load_turn(turn_id)) or turn.delivered:
            return
        draft = self.drafts[turn_id] = Draft()
        download = partial(self._load_upload, turn)
        result = await lifecycle.answer(app, turn, draft, started=bool(started), download=download, can_wait=True)
        log.info("Turn %d %s on the web page: %s, %d calls", turn_id, result.status, result.strategy, result.calls)
        if result.status == "waiting":
            await lifecycle.set_aside(app.database, turn)
        else:
            # The shared queue cancels any turn that it finds closed, perhaps before the commit returns.
            await asyncio.shield(app.background.start(self._close(turn)))

    async def _close(self, turn: Turn) -> None:
        for closed in await lifecycle.close_delivered(self._app.database, turn):
            self.start_post_processing(closed)

    async def _give_up(self, turn_id: int, failure: Failure) -> None:
        if turn := await self._load_turn(turn_id):
            self._remark(turn_id, failure.explain(Translator(turn.language)))
            async with self._app.database.write(turn.memory_owner) as db:
                await lifecycle.abandon(db, turn_id)

    def _remark(self, turn_id: int, text: str) -> None:
        self.remarks[turn_id] = text
        asyncio.get_running_loop().call_later(REMARK_SECONDS, self.remarks.pop, turn_id, "")

    async def _load_turn(self, turn_id: int) -> Turn | None:
        async with self._app.database.read() as db:
            return await turns.get(db, turn_id)

    async def _load_upload(self, turn: Turn, file: Attachment) -> bytes:
        async with self._app.database.read() as db:
            data = await turn_files.load_unread(db, turn, file.file_id)
        if data is None:
            raise Failure("upload_gone", name=file.name)
        return data
