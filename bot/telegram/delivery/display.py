"""Keeps a turn's messages in step with its progress.

Events only change what the chat should show. Each time the rate limits allow a request, we make the first change that
is still needed, so stale states are skipped and the answer never is.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from telegram.error import BadRequest

from askhop.locales.catalogue import Catalogue
from askhop.settings import Display as Mode
from bot.telegram.delivery.chat import Chat, Post, posts
from bot.telegram.rendering.markdown import render
from bot.telegram.rendering.richtext import RichText, join, styled
from bot.telegram.rendering.splitting import split
from bot.telegram.rendering.views import step_view
from strategies.records import Source, Step

log = logging.getLogger(__name__)

OWN_MESSAGES = 4
# A typing sign lasts 5 seconds and a draft 30.
TYPING_SECONDS, DRAFT_SECONDS = 4.5, 15
GROUP_FRAME_TICKS = 5

Slot = tuple[str, int]
"""A message's role, "steps" or "answer", and its position among those of that role."""


@dataclass(frozen=True)
class Style:
    mode: Mode
    drafts: bool
    say: Catalogue


class Display:
    def __init__(
        self,
        chat: Chat,
        style: Style,
        question_id: int,
        posted: dict[Slot, int],
        record: Callable[[Slot, int | None], Awaitable[None]],
    ) -> None:
        """`posted` has the messages of an earlier run of this turn, and `record` is told of each new one."""
        self._chat, self._style, self._question_id = chat, style, question_id
        self._posted, self._record = posted, record
        self._shown: dict[Slot, Post] = {}
        self._steps: dict[int, RichText] = {}
        self._own_messages = OWN_MESSAGES
        self._preview = ""
        self._answer: list[Post] | None = None
        self._finished = False
        self._changed = asyncio.Event()

    def step(self, step: Step, sources: Sequence[Source]) -> None:
        self._steps[step.number] = step_view(step, sources, self._style.say)
        self._changed.set()

    def preview(self, text: str, *, tentative: bool = False) -> None:
        self._preview = text
        if not text and self._answer:
            self._answer = []
            self._changed.set()

    def finish(self, answer: list[Post]) -> None:
        self._answer, self._finished = answer, True
        self._changed.set()

    async def deliver(self) -> None:
        """Returns once the answer given to `finish` is in the chat."""
        while True:
            self._changed.clear()
            if self._next_change():
                try:
                    await self._chat.paced(lambda: _seen_through(self._apply_next_change()))
                except BadRequest as error:
                    if self._style.mode == "off":
                        raise
                    log.warning("Telegram refused a message (%s), so only the answer is shown", error)
                    self._style = replace(self._style, mode="off")
            elif self._finished:
                return
            else:
                await self._changed.wait()

    async def animate(self) -> None:
        """Stream the answer, or show that work goes on, until cancelled. Any of this may be dropped."""
        tick = max(self._chat.pacer.interval, 0.05)
        drafts = self._style.drafts and self._chat.id > 0
        shown, due = "", 0.0
        await asyncio.sleep(tick / 3)  # A quick answer needs no preview.
        while True:
            text, ticks = self._preview, 1
            if (text != shown or time.monotonic() > due) and not self._chat.pacer.pressed(self._chat.id):
                shown, parts = text, split(render(text))
                due = time.monotonic() + (DRAFT_SECONDS if parts else TYPING_SECONDS)
                if not parts:
                    await self._chat.typing()
                elif not (drafts := drafts and await self._chat.draft(self._question_id, parts[-1])) and self._preview:
                    self._answer = [Post(parts[0], reply_to=self._question_id)]
                    self._changed.set()
                    ticks = 1 if self._chat.id > 0 else GROUP_FRAME_TICKS
            await asyncio.sleep(tick * ticks)

    def _next_change(self) -> tuple[Slot, Post | None] | None:
        """The first message that differs from what it should be, and its content: None if it should go."""
        for role, wanted in (("steps", self._step_posts()), ("answer", self._answer or [])):
            for position, post in enumerate(wanted):
                if self._shown.get((role, position)) != post:
                    return (role, position), post
            # While a turn is run again after a restart, its old messages are not surplus.
            if self._finished or (role == "answer" and self._answer == []):
                for slot in self._posted:
                    if slot[0] == role and slot[1] >= len(wanted):
                        return slot, None
        return None

    async def _apply_next_change(self) -> None:
        if not (change := self._next_change()):
            return
        slot, post = change
        if post is None:
            await self._chat.delete(self._posted[slot])
            await self._forget(slot)
        elif slot not in self._posted:
            self._posted[slot] = await self._chat.send(post)
            self._shown[slot] = post
            await self._record(slot, self._posted[slot])
        # A step that someone deleted stays deleted. An answer is sent again.
        elif await self._chat.edit(self._posted[slot], post) or slot[0] == "steps":
            self._shown[slot] = post
        else:
            await self._forget(slot)

    async def _forget(self, slot: Slot) -> None:
        del self._posted[slot]
        self._shown.pop(slot, None)
        await self._record(slot, None)

    def _step_posts(self) -> list[Post]:
        steps = list(self._steps.values())
        if self._style.mode == "off" or not steps:
            return []
        if self._style.mode == "compact":
            whole = join("\n\n", steps)
            if self._finished:
                return posts(styled(whole, "expandable_blockquote"), silent=True)
            # A live message is a kind of preview: under pressure it stays as it is.
            if self._chat.pacer.pressed(self._chat.id):
                return []
            return posts(whole, silent=True)[-1:]
        if self._chat.pacer.pressed(self._chat.id, load=1):
            # Merge the steps that have no message yet.
            self._own_messages = min(self._own_messages, sum(role == "steps" for role, _ in self._posted))
        bodies = [*steps[: self._own_messages], join("\n\n", steps[self._own_messages :])]
        return [post for body in bodies for post in posts(body, silent=True)]


async def _seen_through(request: Coroutine[Any, Any, None]) -> None:
    """A stop or a shutdown gives a request on its way a moment to be recorded, or a restart would repeat it."""
    task = asyncio.ensure_future(request)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(Exception):
            await asyncio.wait_for(task, 2)
        raise
