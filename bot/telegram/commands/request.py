"""What a handler works with: one update, inside the transaction that records it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import cast
from zoneinfo import ZoneInfo

from askhop.core.translator import Translator
from askhop.engine.application import App
from askhop.engine.queues import Queue
from askhop.settings import DisplayMode
from bot.telegram.delivery.chat import Chat
from bot.telegram.delivery.posts import Button, Keyboard, Post, split_into_posts
from bot.telegram.rendering.richtext import RichText, join
from bot.telegram.updates.incoming import Incoming
from memory import preferences
from memory.database import Connection
from memory.turns import Turn


@dataclass
class Request:
    """Handlers change the database at once. All else waits for the commit, and does not hold up the next update."""

    incoming: Incoming
    db: Connection
    app: App
    queue: Queue
    chat: Chat
    preferences: dict[str, str]
    roles: dict[str, str]
    """Those stored for the sender's id, their @username and this chat."""
    is_admin: bool
    """Whether the sender may stop and delete what belongs to others in this chat."""
    undelivered: list[Turn] = field(default_factory=list)
    """The turns of this scope, and the sender's anywhere, that were open when the update came."""
    submitted: list[Turn] = field(default_factory=list)
    stopped: list[int] = field(default_factory=list)
    effects: list[Callable[[], Awaitable[object]]] = field(default_factory=list)
    toast: str = ""
    """Shown briefly to someone who pressed a button."""

    @property
    def asker(self) -> str:
        return str(self.incoming.user.id)

    @property
    def undelivered_here(self) -> list[Turn]:
        return [turn for turn in self.undelivered if turn.chat_key == self.incoming.chat_key and not turn.is_reminder]

    @property
    def language(self) -> str:
        return self.preferences.get("language") or self.incoming.user.language_code or "en"

    @property
    def translate(self) -> Translator:
        return Translator(self.language)

    @property
    def zone_name(self) -> str:
        return self.preferences.get("timezone", "")

    @property
    def zone(self) -> tzinfo | None:
        """None stands for this machine's time zone."""
        return ZoneInfo(self.zone_name) if self.zone_name else None

    def day(self, timestamp: float) -> str:
        return datetime.fromtimestamp(timestamp, self.zone).date().isoformat()

    @property
    def strategy(self) -> str:
        """This person's strategy in this chat."""
        return self.app.default_strategy(self.preferences.get(f"strategy@{self.incoming.memory_owner}", "")).name

    @property
    def display(self) -> DisplayMode:
        settings, chosen = self.app.settings.telegram, self.preferences.get(f"display@{self.incoming.memory_owner}")
        return cast(DisplayMode, chosen or (settings.group_display if self.incoming.in_group else settings.display))

    @property
    def tables(self) -> str:
        """How tables and formulas are shown: "plain" or "rich"."""
        return self.preferences.get(f"tables@{self.incoming.memory_owner}", "plain")

    async def prefer(self, name: str, value: str) -> None:
        self.preferences[name] = value
        await preferences.save(self.db, self.asker, name, value)

    def later(self, effect: Callable[[], Awaitable[object]]) -> None:
        """Effects run in order after the commit, and may add others. They must not use `db`."""
        self.effects.append(effect)

    def reply(self, body: RichText | str, keyboard: Keyboard = ()) -> None:
        async def send() -> None:
            for post in split_into_posts(join("", [body]), keyboard):
                await self.chat.post(post)

        self.later(send)

    def show(self, body: RichText | str, keyboard: Keyboard = ()) -> None:
        """One page of a menu: a button press changes its own message, and a command gets a new one."""
        if not self.incoming.press_id:
            return self.reply(body, keyboard)
        post = Post(split_into_posts(join("", [body]))[0].body, keyboard)
        return self.later(lambda: self.chat.paced(lambda: self.chat.edit(self.incoming.message_id, post)))

    def tell(self, text: str) -> None:
        """A passing remark: a toast after a button press, or else a message."""
        if self.incoming.press_id:
            self.toast = text
        else:
            self.reply(text)


Handler = Callable[[Request, str], Awaitable[None]]
"""It gets the text after a command, or the data after a button's name."""


def parse_id(text: str) -> int:
    """An id from button data, which anyone can forge. No row has the id 0."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else 0


def parse_ids(data: str, count: int) -> list[int]:
    """Exactly so many numbers from data such as "12:3"."""
    return [parse_id(part) for part in [*data.split(":"), *[""] * count][:count]]


def make_page_buttons(data: str, page: int, has_more: bool) -> tuple[Button, ...]:
    """Buttons to the pages before and after, whose data is `data` and a page number."""
    back, forth = ("◀", f"{data}:{page - 1}"), ("▶", f"{data}:{page + 1}")
    return (back,) * (page > 0) + (forth,) * has_more
