"""The display keeps a turn's messages in step with its progress.

Events only change what the chat should show. Each time the rate limits allow a request, we make the first change that
is still needed, so stale states are skipped and the answer never is.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from telegram.error import BadRequest

from askhop.core.records import File, Source, Step
from askhop.core.translator import Translator
from askhop.settings import DisplayMode
from bot.telegram.delivery.sending import Chat, Keyboard, Post, split_into_posts
from bot.telegram.rendering.phone_layout import render
from bot.telegram.rendering.richtext import RichText, join, styled
from bot.telegram.rendering.splitting import MAX_LENGTH, split
from bot.telegram.rendering.views import render_step

log = logging.getLogger(__name__)

LEADING_STEPS = 4
"""A round that starts among so many first steps gets a message. Later ones join the last message."""
GRACE_SECONDS = 2
# A typing sign lasts 5 seconds and a draft 30.
TYPING_SECONDS, DRAFT_SECONDS = 4.5, 15
GROUP_FRAME_TICKS = 5
# Tentative text that is longer than this is seldom a remark before a tool call, and is worth a silent message.
REMARK_LENGTH = 200
# Markdown for a full message, with room to spare. A preview renders no more, however long the answer grows.
PREVIEW_LENGTH = 2 * MAX_LENGTH

MessageSlot = tuple[str, int]
"""A MessageSlot is a message's role, such as "steps" or "answer", and its position among those of that role."""
StepView = Callable[[Step, Sequence[Source], Translator], RichText]
"""A StepView renders a step, given the turn's sources. A step that it renders as nothing is not shown."""


@dataclass(frozen=True)
class Style:
    """A Style says how one turn's progress is shown."""

    mode: DisplayMode
    drafts: bool
    translate: Translator
    controls: Keyboard = ()
    """If there are any, the turn has one live message from its start, with these buttons."""
    animated: bool = True
    """Whether the chat shows previews of the answer, and the typing sign."""
    step_views: Mapping[str, StepView] = field(default_factory=dict)
    """These replace the usual view of a step, by its kind."""


class Display:
    def __init__(
        self,
        chat: Chat,
        style: Style,
        question_id: int,
        posted: dict[MessageSlot, int],
        record: Callable[[MessageSlot, int | None], Awaitable[None]],
    ) -> None:
        """`posted` has the messages of an earlier run of this turn, and `record` is told of each new one."""
        self._chat, self._style, self._question_id = chat, style, question_id
        self._posted, self._record = posted, record
        self._shown: dict[MessageSlot, Post] = {}
        self._steps: dict[int, RichText] = {}
        self._round_starts: set[int] = set()
        self._most_messages = LEADING_STEPS
        self._unrecorded: dict[MessageSlot, int | None] = {}
        self._preview, self._is_tentative = "", False
        self._silent_preview: list[Post] = []
        self._answer: list[Post] | None = None
        self._files: list[Post] = []
        self._confirmations: list[Post] = []
        self._requests: dict[str, list[Post]] = {}
        self._finished = False
        self._changed = asyncio.Event()

    def step(self, step: Step, sources: Sequence[Source]) -> None:
        if not (step.joins_previous or step.number in self._steps):
            self._round_starts.add(step.number)
        view = self._style.step_views.get(step.kind, render_step)
        if shown := view(step, sources, self._style.translate):
            self._steps[step.number] = shown
            self._changed.set()

    def preview(self, text: str, *, tentative: bool = False) -> None:
        self._preview, self._is_tentative = text, tentative
        if not text and (self._answer or self._silent_preview):
            self._answer, self._silent_preview = [], []
            self._changed.set()

    def request(self, request_id: int, posts: list[Post]) -> None:
        """Show a request for approval. Each has a role of its own, so that a later run leaves it as it was answered."""
        self._requests[f"request {request_id}"] = posts

    def finish(self, answer: list[Post], files: Sequence[File] = (), confirmations: Sequence[Post] = ()) -> None:
        translate, self._confirmations = self._style.translate, list(confirmations)
        self._files = [Post(RichText(translate("answer.file_refused", name=file.name)), file=file) for file in files]
        self._answer, self._silent_preview, self._finished = answer, [], True
        self._changed.set()

    async def deliver(self) -> None:
        """Make each change that is needed, and return once the answer given to `finish` is in the chat."""
        while True:
            self._changed.clear()
            if self._next_change():
                try:
                    await self._make_next_change()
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
        await asyncio.sleep(max(tick / 3, 0.1))  # A quick answer needs no preview.
        while self._style.animated:
            text, ticks = self._preview, 1
            if (text != shown or time.monotonic() > due) and not self._chat.pacer.pressed(self._chat.id):
                shown, parts = text, _render_preview(_take_tail(text)) if drafts else []
                if parts and (drafts := await self._chat.draft(self._question_id, parts[-1])):
                    due = time.monotonic() + DRAFT_SECONDS
                elif not drafts and self._post_preview():
                    due, ticks = time.monotonic() + DRAFT_SECONDS, 1 if self._chat.id > 0 else GROUP_FRAME_TICKS
                elif not text or time.monotonic() > due:
                    due = time.monotonic() + TYPING_SECONDS
                    await self._chat.typing()
            await asyncio.sleep(tick * ticks)

    def _post_preview(self) -> bool:
        """Show the preview as a message, where there are no drafts. Return whether there was one to show."""
        parts = _render_preview(self._preview[:PREVIEW_LENGTH])
        if not parts or (self._is_tentative and len(self._preview) <= REMARK_LENGTH):
            return False
        post = Post(parts[0], reply_to=self._question_id)
        # An edit does not notify. So the answer is sent as a new message, and the silent preview is deleted.
        if self._is_tentative:
            self._silent_preview = [replace(post, silent=True)]
        else:
            self._answer, self._silent_preview = [post], []
        self._changed.set()
        return True

    def _next_change(self) -> tuple[MessageSlot, Post | None] | None:
        """Return the first message that is not as it should be, with its content or with None if it should go."""
        roles = {
            "steps": self._step_posts(),
            "file": self._files,
            "answer": self._answer or [],
            "confirmation": self._confirmations,
            **self._requests,
            "preview": self._silent_preview,
        }
        for role, wanted in roles.items():
            for position, post in enumerate(wanted):
                if self._shown.get((role, position)) != post:
                    return (role, position), post
            # While a turn is run again after a restart, its old messages are not surplus.
            if self._finished or (role == "answer" and self._answer == []) or role == "preview":
                for slot in self._posted:
                    if slot[0] == role and slot[1] >= len(wanted):
                        return slot, None
        return None

    async def _make_next_change(self) -> None:
        """Make one change, and record it only after leaving the rate limiter, for which other chats wait."""
        try:
            await self._chat.paced(lambda: _run_uninterrupted(self._apply_next_change()))
        except asyncio.CancelledError:
            with suppress(Exception):
                await asyncio.wait_for(self._record_changes(), GRACE_SECONDS)
            raise
        await _run_uninterrupted(self._record_changes())

    async def _record_changes(self) -> None:
        while self._unrecorded:
            await self._record(*self._unrecorded.popitem())

    async def _apply_next_change(self) -> None:
        if not (change := self._next_change()):
            return
        slot, post = change
        if post is None:
            await self._chat.delete(self._posted[slot])
            self._forget(slot)
        elif slot not in self._posted:
            self._posted[slot] = await self._chat.send(post)
            self._shown[slot] = post
            self._unrecorded[slot] = self._posted[slot]
        # A step that someone deleted stays deleted. An answer is sent again.
        elif await self._chat.edit(self._posted[slot], post) or slot[0] == "steps":
            self._shown[slot] = post
        else:
            self._forget(slot)

    def _forget(self, slot: MessageSlot) -> None:
        del self._posted[slot]
        self._shown.pop(slot, None)
        self._unrecorded[slot] = None

    def _step_posts(self) -> list[Post]:
        steps = list(self._steps.values())
        if self._style.controls and not (steps or self._finished):
            steps = [RichText(self._style.translate("long_job.working"))]
        if self._style.mode == "off" or not steps:
            return []
        if self._style.mode == "compact":
            whole = join("\n" if self._style.controls else "\n\n", steps)
            if self._finished:
                return split_into_posts(styled(whole, "expandable_blockquote"), silent=True)
            # A live message is a kind of preview: under pressure it stays as it is.
            if self._chat.pacer.pressed(self._chat.id):
                return []
            return split_into_posts(whole, self._style.controls, silent=True)[-1:]
        if self._chat.pacer.pressed(self._chat.id, load=1):
            # Merge the rounds that have no message yet.
            self._most_messages = min(self._most_messages, 1 + sum(role == "steps" for role, _ in self._posted))
        messages: list[list[RichText]] = []
        for position, (before, number) in enumerate(pairwise([0, *self._steps])):
            # The round's own first step may be one that is not shown.
            is_new_round = any(before < start <= number for start in self._round_starts)
            if not messages or (is_new_round and position < LEADING_STEPS and len(messages) < self._most_messages):
                messages.append([])
            messages[-1].append(self._steps[number])
        return [post for shown in messages for post in split_into_posts(join("\n\n", shown), silent=True)]


def _render_preview(text: str) -> list[RichText]:
    """Render a preview. It is not yet checked for made-up addresses, so no link is hidden behind words."""
    body = render(text)
    return split(RichText(body.text, tuple(span for span in body.spans if span.style != "text_link")))


def _take_tail(text: str) -> str:
    """Return the end of a long text, from the start of a line and inside the code block that it stands in."""
    if (start := len(text) - PREVIEW_LENGTH) <= 0:
        return text
    start = text.find("\n", start, start + MAX_LENGTH) + 1 or start
    is_in_code = text.count("```", 0, start) % 2
    return f"```\n{text[start:]}" if is_in_code else text[start:]


async def _run_uninterrupted(request: Coroutine[Any, Any, None]) -> None:
    """Run a request so that a stop or a shutdown gives it a moment to end. Otherwise a restart would repeat it."""
    task = asyncio.ensure_future(request)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(Exception):
            await asyncio.wait_for(task, GRACE_SECONDS)
        raise
