"""A feature's face is its commands, buttons and views in Telegram. This module defines what a face works with."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import cast
from zoneinfo import ZoneInfo

from telegram import Bot

from askhop.core.context import Strategy
from askhop.core.translator import Translator
from askhop.engine.application import App
from askhop.engine.feature import Announcement
from askhop.engine.queues import Queue
from askhop.engine.result import Result
from askhop.settings import DisplayMode
from bot.telegram.delivery.display import Style
from bot.telegram.delivery.pacing import Pacer
from bot.telegram.delivery.sending import Button, Chat, Keyboard, Post, split_into_posts
from bot.telegram.intake.incoming import Incoming
from bot.telegram.rendering.richtext import RichText, join
from memory import preferences
from memory.database import Connection
from memory.turns import Turn


@dataclass
class Request:
    """A Request is one update, inside the transaction that records it.

    Handlers change the database at once. All else waits for the commit, and does not hold up the next update.
    """

    incoming: Incoming
    db: Connection
    app: App
    queue: Queue
    chat: Chat
    faces: Sequence["Face"]
    preferences: dict[str, str]
    roles: dict[str, str]
    """These are the roles that are stored for the sender's id, their @username and this chat."""
    is_admin: bool
    """Whether the sender may stop and delete what belongs to others in this chat."""
    undelivered: list[Turn] = field(default_factory=list)
    """These turns of this chat's memory owner, and of the sender anywhere, were open when the update came."""
    submitted: list[Turn] = field(default_factory=list)
    stopped: list[int] = field(default_factory=list)
    effects: list[Callable[[], Awaitable[object]]] = field(default_factory=list)
    toast: str = ""
    """This is shown briefly to someone who pressed a button."""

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
        """The sender's time zone is None if they have chosen none, which stands for this machine's."""
        return ZoneInfo(self.zone_name) if self.zone_name else None

    def day(self, timestamp: float) -> str:
        return datetime.fromtimestamp(timestamp, self.zone).date().isoformat()

    @property
    def strategy(self) -> str:
        """This is the name of the strategy that answers the sender's plain messages in this chat."""
        return self.app.default_strategy(self.preferences.get(f"strategy@{self.incoming.memory_owner}", "")).name

    @property
    def display(self) -> DisplayMode:
        settings, chosen = self.app.settings.telegram, self.preferences.get(f"display@{self.incoming.memory_owner}")
        return cast(DisplayMode, chosen or (settings.group_display if self.incoming.in_group else settings.display))

    @property
    def tables(self) -> str:
        """This says how tables and formulas are shown: "plain" or "rich"."""
        return self.preferences.get(f"tables@{self.incoming.memory_owner}", "plain")

    async def prefer(self, name: str, value: str) -> None:
        self.preferences[name] = value
        await preferences.save(self.db, self.asker, name, value)

    def later(self, effect: Callable[[], Awaitable[object]]) -> None:
        """Add an effect. Effects run in order after the commit, and may add others. They must not use `db`."""
        self.effects.append(effect)

    def reply(self, body: RichText | str, keyboard: Keyboard = ()) -> None:
        async def send() -> None:
            for post in split_into_posts(join("", [body]), keyboard):
                await self.chat.post(post)

        self.later(send)

    def show(self, body: RichText | str, keyboard: Keyboard = ()) -> None:
        """Show one page of a menu. A button press changes its own message, and a command gets a new one."""
        if not self.incoming.press_id:
            return self.reply(body, keyboard)
        post = Post(split_into_posts(join("", [body]))[0].body, keyboard)
        return self.later(lambda: self.chat.paced(lambda: self.chat.edit(self.incoming.message_id, post)))

    def tell(self, text: str) -> None:
        """Make a passing remark, as a toast after a button press or else as a message."""
        if self.incoming.press_id:
            self.toast = text
        else:
            self.reply(text)


Handler = Callable[[Request, str], Awaitable[None]]
"""A Handler gets the request, and the text after a command or the data after a button's name."""


@dataclass(frozen=True)
class Action:
    """An Action is what one command or button does, with what the dispatcher must know before it runs that."""

    run: Handler
    across_owners: bool = False
    """Whether it changes rows of others than the chat and the sender. No other writer runs meanwhile."""
    checks_admin: bool = False
    """Whether it reads `request.is_admin`. In a group that costs a call to Telegram, and is False without this."""
    for_owner: bool = False
    """Whether only the owner's menu and /help list the command. Its handler must still check who sent it."""
    replaceable: bool = False
    """Whether an operator's strategy may take the command's name."""
    reread: Callable[[Request, str], str] | None = None
    """For a command that asks a question, this finds the question in its text again after an edit."""
    strategy: str = ""
    """The strategy under which the command asks, if it has one. An edit cannot hand another turn to that strategy."""


@dataclass(frozen=True)
class Runtime:
    """A Runtime holds the parts of a running bot that a face needs for work of its own."""

    app: App
    bot: Bot
    pacer: Pacer
    queue: Queue
    beat: Callable[[], None] = lambda: None
    """Tells the health check that a round of periodic work went well."""


@dataclass(frozen=True, kw_only=True)
class Face:
    """A Face is all that one feature shows and does in Telegram.

    Every field is optional. Where several faces have a hook, they are called in the order of `features.FACES`.
    """

    commands: Mapping[str, Action] = field(default_factory=dict)
    buttons: Mapping[str, Action] = field(default_factory=dict)
    """A button's name is what its data has before the first colon."""

    set_up: Callable[[App, Bot], None] | None = None
    """Runs once in each process, before any turn does."""
    run_beside: Callable[[Runtime], AbstractAsyncContextManager[None]] | None = None
    """Keeps background work going for as long as the process takes turns."""

    intercept: Callable[[Request], Awaitable[bool]] | None = None
    """Sees each message and button press that is meant for the bot, and returns True if it has dealt with it."""
    on_edit: Callable[[Request, Turn, str], Awaitable[None]] | None = None
    """Takes back what a turn has set, before it is asked again in the new words that are given."""
    on_stop: Callable[[Connection, list[int]], Awaitable[None]] | None = None
    """Gets the ids of turns that are being stopped."""
    on_departure: Callable[[Connection, str | None, str | None], Awaitable[None]] | None = None
    """Gets a memory owner, and a person who is no longer served there. None stands for everywhere, or for everyone."""
    on_return: Callable[[Request], Awaitable[None]] | None = None
    """Runs when the bot has been added to a group, or unblocked in a private chat."""
    on_undeliverable: Callable[[Connection, Turn], Awaitable[bool]] | None = None
    """Gets a turn whose chat takes no more messages, and returns True if it has given the turn another place to go."""

    restyle: Callable[[Turn, Style], Style] | None = None
    """Changes how a turn's progress is shown."""
    abridge: Callable[[Result, Translator], Result] | None = None
    """Returns the part of a result that the chat should show."""
    offer: Callable[[App, Turn, Result], Keyboard] | None = None
    """Returns rows of buttons to go under an answer."""
    frame: Callable[[Turn, Post], Post] | None = None
    """Changes the rendered answer, with all its buttons, before it is split into messages."""
    confirm: Callable[[Connection, int, Translator], Awaitable[list[Post]]] | None = None
    """Returns the messages that confirm what the turn with this id has changed."""
    announce: Callable[[Announcement, Translator], Post | None] | None = None
    """Returns the message for an announcement, or None if it is of another feature's kind."""


def find_commands(faces: Iterable[Face], strategies: Mapping[str, Strategy]) -> dict[str, Action]:
    """Return the commands by name, without those whose names an operator's strategies have taken."""
    return {
        name: action
        for face in faces
        for name, action in face.commands.items()
        if not (action.replaceable and name in strategies)
    }


async def list_confirmations(faces: Iterable[Face], db: Connection, turn_id: int, translate: Translator) -> list[Post]:
    return [post for face in faces if face.confirm for post in await face.confirm(db, turn_id, translate)]


async def report_departure(faces: Iterable[Face], db: Connection, memory_owner: str | None, person: str | None) -> None:
    for face in faces:
        if face.on_departure:
            await face.on_departure(db, memory_owner, person)


def parse_id(text: str) -> int:
    """Read an id from button data, which anyone can forge. Anything else gives 0, which no row has."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else 0


def parse_ids(data: str, count: int) -> list[int]:
    """Read exactly `count` ids from data such as "12:3"."""
    return [parse_id(part) for part in [*data.split(":"), *[""] * count][:count]]


def make_page_buttons(data: str, page: int, has_more: bool) -> tuple[Button, ...]:
    """Return buttons to the pages before and after, whose data is `data` and a page number."""
    buttons = []
    if page > 0:
        buttons.append(("◀", f"{data}:{page - 1}"))
    if has_more:
        buttons.append(("▶", f"{data}:{page + 1}"))
    return tuple(buttons)
