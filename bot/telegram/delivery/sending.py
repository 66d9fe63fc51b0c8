"""This module sends messages to one chat or topic, and deals with each way in which Telegram refuses one."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import IO, TypeVar, cast

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, InputFile, LinkPreviewOptions, ReplyParameters
from telegram.error import (
    BadRequest,
    ChatMigrated,
    EndPointNotFound,
    Forbidden,
    InvalidToken,
    RetryAfter,
    TelegramError,
)

from askhop.core.records import File
from askhop.runtime.backoff import backoff_delays
from bot.telegram.delivery.pacing import Pacer
from bot.telegram.rendering.blocks import to_rich_message
from bot.telegram.rendering.richtext import RichText
from bot.telegram.rendering.splitting import split

Button = tuple[str, str]
"""A Button is a label, and the data that a press sends back."""
Keyboard = tuple[tuple[Button, ...], ...]

log = logging.getLogger(__name__)

T = TypeVar("T")
_GONE = re.compile("chat not found|rights|forbidden|restricted|topic_closed|peer_id|deactivated", re.I)
_PHOTO_SIGNATURES = b"\x89PNG", b"\xff\xd8\xff"
MAX_PHOTO_BYTES = 10**7
_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)


@dataclass(frozen=True)
class Post:
    """A Post is the content of one message, before it is sent."""

    body: RichText
    keyboard: Keyboard = ()
    silent: bool = False
    reply_to: int | None = None
    file: File | None = None
    """The file is sent in place of the body, which then only says that Telegram refused it."""

    @property
    def markup(self) -> InlineKeyboardMarkup | None:
        rows = [
            [InlineKeyboardButton(label, callback_data=data) for label, data in row] for row in self.keyboard if row
        ]
        return InlineKeyboardMarkup(rows) if rows else None

    @property
    def reply(self) -> ReplyParameters | None:
        return ReplyParameters(self.reply_to, allow_sending_without_reply=True) if self.reply_to else None


def split_into_posts(
    body: RichText, keyboard: Keyboard = (), *, silent: bool = False, reply_to: int | None = None
) -> list[Post]:
    """Split a text of any length into posts. The first notifies and replies, and the last has the buttons."""
    parts = split(body)
    return [
        Post(part, keyboard if i == len(parts) - 1 else (), silent or i > 0, None if i else reply_to)
        for i, part in enumerate(parts)
    ]


class ChatGone(Exception):
    """ChatGone means that nothing more can be sent to a chat: the bot was blocked, removed or muted."""


@dataclass
class Chat:
    bot: Bot
    pacer: Pacer
    id: int
    topic: int | None = None

    async def paced(self, request: Callable[[], Awaitable[T]]) -> T:
        """Make one request when the limits allow, and again until it gets through."""
        delays = backoff_delays(longest=15)
        while True:
            try:
                async with self.pacer.sending(self.id):
                    try:
                        return await request()
                    except RetryAfter as error:
                        self.pacer.hold(self.id, seconds_to_wait(error))
            except ChatMigrated as error:
                self.id = error.new_chat_id
            except (Forbidden, BadRequest) as error:
                if self.topic and "thread not found" in error.message.lower():
                    self.topic = None
                elif isinstance(error, Forbidden) or _GONE.search(error.message):
                    raise ChatGone(error.message) from None
                else:
                    raise
            except TelegramError as error:
                log.warning("Telegram cannot be reached (%s); trying again", type(error).__name__)
                await asyncio.sleep(next(delays))

    async def post(self, post: Post) -> int:
        return await self.paced(lambda: self.send(post))

    async def send(self, post: Post) -> int:
        """Send a post now. Like `edit` and `delete`, this must be called through `paced`."""
        if post.file and (message_id := await self._send_file(post.file)):
            return message_id
        if message_id := await self._send_rich(post):
            return message_id
        try:
            message = await self.bot.send_message(
                self.id,
                post.body.text,
                entities=post.body.entities(),
                message_thread_id=self.topic,
                disable_notification=post.silent,
                link_preview_options=_NO_PREVIEW,
                reply_markup=post.markup,
                reply_parameters=post.reply,
            )
        except BadRequest as error:
            if plainer := _simplify_formatting(post, error):
                return await self.send(plainer)
            raise
        return message.message_id

    async def _send_rich(self, post: Post) -> int | None:
        """Send a post with its tables and formulas drawn. Return None if it has none, or the server refuses it."""
        if not (rich := to_rich_message(post.body)):
            return None
        fields = {
            "chat_id": self.id,
            "rich_message": rich,
            "message_thread_id": self.topic,
            "disable_notification": post.silent,
            "reply_markup": post.markup,
            "reply_parameters": post.reply,
        }
        try:
            return int((await self.bot.do_api_request("sendRichMessage", fields))["message_id"])
        except (BadRequest, EndPointNotFound) as error:
            log.warning("Telegram refused a rich message (%s), so it goes as an ordinary one", error)
            return None

    async def _edit_rich(self, message_id: int, post: Post) -> bool:
        if not (rich := to_rich_message(post.body)):
            return False
        no_text = cast(str, None)  # The library still requires one, and leaves None out.
        try:
            await self.bot.edit_message_text(
                no_text, self.id, message_id, reply_markup=post.markup, api_kwargs={"rich_message": rich}
            )
        except BadRequest as error:
            return "not modified" in error.message.lower()
        return True

    async def _send_file(self, file: File) -> int | None:
        """Send a file. A picture goes as a photo, unless its shape is refused or the group allows only documents."""
        is_photo = file.data.startswith(_PHOTO_SIGNATURES) and len(file.data) <= MAX_PHOTO_BYTES
        ways = (self.bot.send_photo, self.bot.send_document) if is_photo else (self.bot.send_document,)
        for send in ways:
            try:
                upload = InputFile(file.data, file.name)
                sent = await send(
                    self.id, upload, message_thread_id=self.topic, disable_notification=True, write_timeout=300
                )
                return sent.message_id
            except BadRequest as error:
                if "thread not found" in error.message.lower():
                    raise
                log.warning("Telegram refused a file (%s)", error)
        return None

    async def edit(self, message_id: int, post: Post) -> bool:
        """Edit a message, and return whether that worked. The message may have been deleted."""
        if post.file:
            return True  # A file never changes. This one was sent before a restart.
        if await self._edit_rich(message_id, post):
            return True
        try:
            await self.bot.edit_message_text(
                post.body.text,
                self.id,
                message_id,
                entities=post.body.entities(),
                link_preview_options=_NO_PREVIEW,
                reply_markup=post.markup,
            )
        except BadRequest as error:
            if "not modified" not in error.message.lower():
                plainer = _simplify_formatting(post, error)
                return plainer is not None and await self.edit(message_id, plainer)
        return True

    async def delete(self, message_id: int) -> None:
        with suppress(BadRequest):
            await self.bot.delete_message(self.id, message_id)

    async def upload(self, name: str, file: IO[bytes], caption: Post) -> None:
        file.flush()  # The request's length is that of the file on disk.
        await self.paced(
            lambda: self.bot.send_document(
                self.id,
                InputFile(file, name, read_file_handle=False),
                caption.body.text,
                message_thread_id=self.topic,
                reply_markup=caption.markup,
                write_timeout=300,
            )
        )

    async def draft(self, draft_id: int, body: RichText) -> bool:
        """Show text that vanishes by itself, with a Stop button. Return whether this chat takes drafts."""
        try:
            await self._preview(
                lambda: self.bot.send_message_draft(
                    self.id,
                    draft_id,
                    body.text,
                    entities=body.entities(),
                    message_thread_id=self.topic,
                    api_kwargs={"can_stop": True},
                )
            )
        except (BadRequest, InvalidToken):  # The library reads an unknown method's 404 as a bad token.
            return False
        return True

    async def typing(self) -> None:
        with suppress(BadRequest, InvalidToken):
            await self._preview(lambda: self.bot.send_chat_action(self.id, "typing", message_thread_id=self.topic))

    async def _preview(self, request: Callable[[], Awaitable[object]]) -> None:
        async with self.pacer.previewing(self.id) as allowed:
            try:
                if allowed:
                    await request()
            except RetryAfter as error:
                self.pacer.hold(self.id, seconds_to_wait(error))
            except Forbidden as error:
                raise ChatGone(error.message) from None
            except (BadRequest, InvalidToken):
                raise
            except TelegramError:
                log.debug("A preview was lost")


def seconds_to_wait(error: RetryAfter) -> float:
    return error.retry_after.total_seconds() if isinstance(error.retry_after, timedelta) else error.retry_after


def _simplify_formatting(post: Post, error: BadRequest) -> Post | None:
    """Return the post without the part that Telegram refused, since the words matter more."""
    reason = error.message.lower()
    if post.reply_to and "replied" in reason:
        return replace(post, reply_to=None)
    if post.body.spans and any(word in reason for word in ("entit", "url", "link")):
        log.warning("Telegram refused a message's formatting, so it goes as plain text")
        return replace(post, body=RichText(post.body.text))
    return None
