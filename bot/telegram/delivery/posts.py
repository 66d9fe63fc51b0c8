"""What a message is to hold, before it is sent."""

from dataclasses import dataclass

from telegram import InlineKeyboardButton, InlineKeyboardMarkup, ReplyParameters

from askhop.core.records import File
from bot.telegram.rendering.richtext import RichText
from bot.telegram.rendering.splitting import split

Button = tuple[str, str]
"""A label, and the data that a press sends back."""
Keyboard = tuple[tuple[Button, ...], ...]


@dataclass(frozen=True)
class Post:
    """One message's worth of content."""

    body: RichText
    keyboard: Keyboard = ()
    silent: bool = False
    reply_to: int | None = None
    file: File | None = None
    """It is sent in place of the body, which then only says that Telegram refused it."""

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
    """A text of any length. Its first part notifies and replies, and its last has the buttons."""
    parts = split(body)
    return [
        Post(part, keyboard if i == len(parts) - 1 else (), silent or i > 0, None if i else reply_to)
        for i, part in enumerate(parts)
    ]
