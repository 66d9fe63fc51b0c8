"""This module reads an update once, into the few things that we act on."""

import re
import zlib
from dataclasses import dataclass, field, replace
from typing import Any

from telegram import Bot, Message, Update, User

from bot.slash import Slash, parse_slash
from bot.telegram.intake.content import (
    ENVELOPE,
    Quote,
    describe_unread,
    is_service,
    join_lines,
    read_content,
    read_forward,
    read_reply,
)
from bot.telegram.rendering.richtext import RichText, utf16_length
from memory.turn_records import Attachment, Unread

# The library knows nothing of the Stop button's update, so it has to be asked for by name.
STOPPED = "stopped_message_generation"
UPDATE_KINDS = ["message", "edited_message", "callback_query", "my_chat_member", STOPPED]

RawUpdate = dict[str, Any]

_OUTSIDE = ("left", "kicked")

KEPT_ALBUMS = 200


@dataclass(frozen=True)
class Incoming:
    """An Incoming is a message, an edit or a button press, as the handlers see it."""

    chat: int
    topic: int | None
    user: User
    message_id: int = 0
    """For a button press, this is the message that has the button."""
    date: float = 0
    text: str = ""
    length: int = 0
    """The length of the text as it was typed, in Telegram's units."""
    checksum: int = 0
    """Tells whether an edit has changed anything."""
    quoted: str = ""
    """The words that the message replies to or forwards, or that a pressed button stands under."""
    context: str = ""
    """What the model is told beside the text: the quote with its author, a location or poll, and what was not read."""
    reply_to: int = 0
    forwarded: bool = False
    edited: bool = False
    attachments: tuple[Attachment, ...] = ()
    unread: tuple[Unread, ...] = ()
    album: str = ""
    replied_album: str = ""
    draft_id: int = 0
    """The id of the draft whose Stop button was pressed."""
    slash: Slash | None = None
    press_id: str = ""
    press_data: str = ""
    addressed: bool = True
    """Whether it is meant for the bot, which most talk in a group is not."""
    chat_title: str = ""
    joined: bool = False
    """Whether the sender has just added the bot to this group, or unblocked it."""
    names_topic: bool = False
    """Whether this only says that the sender has given a name to a topic of their private chat."""

    @property
    def in_group(self) -> bool:
        return self.chat < 0

    @property
    def is_anonymous(self) -> bool:
        """The sender is anonymous if they post as a group or a channel, for which `user` then stands."""
        return self.user.id < 0

    @property
    def chat_key(self) -> str:
        return f"{self.chat}:{self.topic or 0}"

    @property
    def memory_owner(self) -> str:
        return f"group:{self.chat}" if self.in_group else f"user:{self.user.id}"


def parse_update(raw: RawUpdate, bot: Bot) -> Update:
    """Parse an update. If Telegram is ahead of the library, a message keeps its text and the rest is unread."""
    try:
        return Update.de_json(raw, bot)
    except (TypeError, KeyError, ValueError):
        kept = {name: value for name, value in raw["message"].items() if name in {"from", "caption", *ENVELOPE}}
        # A caption with no file that we know is how a newer kind of message looks.
        kept.setdefault("caption", raw["message"].get("text"))
        return Update.de_json(raw | {"message": kept}, bot)


def read_update(update: Update, me: User) -> Incoming | None:
    """Read an update, or return None for one that needs no reaction, such as a bot's or a service message."""
    if stopped := update.api_kwargs.get(STOPPED):
        # Drafts exist only in private chats, where the chat's id is the user's.
        chat = stopped["chat"]
        user = User(chat["id"], chat.get("first_name", ""), is_bot=False, username=chat.get("username"))
        topic, stop = stopped.get("message_thread_id"), Slash("stop", "", "")
        # Telegram's docs call the draft's id an integer, but it arrives as text.
        return Incoming(user.id, topic, user, slash=stop, draft_id=int(stopped["draft_id"]))
    if (press := update.callback_query) and press.message:
        topic = _read_topic(press.message) if isinstance(press.message, Message) else None
        chat_id, message_id = press.message.chat.id, press.message.message_id
        shown, data = getattr(press.message, "text", None) or "", press.data or ""
        return Incoming(chat_id, topic, press.from_user, message_id, quoted=shown, press_id=press.id, press_data=data)
    if change := update.my_chat_member:
        joined = change.old_chat_member.status in _OUTSIDE and change.new_chat_member.status not in _OUTSIDE
        if not joined or change.chat.type == "channel":
            return None
        return Incoming(change.chat.id, None, change.from_user, addressed=change.chat.id < 0, joined=True)
    message = update.message or update.edited_message
    if message and message.from_user and message.from_user.id == message.chat_id and _names_topic(message):
        return Incoming(
            message.chat_id, message.message_thread_id, message.from_user, addressed=False, names_topic=True
        )
    if message is None or message.is_automatic_forward or is_service(message):
        return None
    if group := message.sender_chat:
        # Its `from_user` is a stand-in that all such senders share, in every group.
        user = User(group.id, message.author_signature or group.title or "", is_bot=False)
    elif message.from_user and not message.from_user.is_bot:
        user = message.from_user
    else:
        return None
    return replace(_read_message(message, user, me), edited=update.message is None)


def _read_message(message: Message, user: User, me: User) -> Incoming:
    content, replied = read_content(message), message.reply_to_message
    # In a topic, every message counts as a reply to the one that opened the topic.
    if replied and replied.forum_topic_created:
        replied = None
    forwarded = message.forward_origin is not None
    text = "" if forwarded else content.words
    mention = re.compile(rf"(?<!\w){re.escape(me.name)}\b[,:]? ?", re.I | re.A)
    leading = mention.match(text)
    if slash := parse_slash(text[leading.end() :] if leading else text):
        addressed = slash.addressee in ("", me.name.lower()[1:])
    else:
        addressed = message.chat_id > 0 or bool(mention.search(text) or (replied and replied.from_user == me))
    own = Quote(context=content.extras, file=content.file, unread=content.unread)
    if forwarded:
        quotes = [read_forward(message, content, user, me)]
    elif text or content.file or content.unread is None or message.media_group_id:
        quotes = [read_reply(message, replied, user, me), own]
    else:  # A sticker in reply to a message is no question about it. A bare mention is.
        quotes = [Quote()]
    typed = message.text or message.caption or ""
    return Incoming(
        message.chat_id,
        _read_topic(message),
        user,
        message.message_id,
        message.date.timestamp(),
        text=mention.sub("", text, count=1).strip() if message.chat_id < 0 else text,
        length=0 if forwarded else utf16_length(RichText(typed).text),
        checksum=zlib.crc32(f"{text} {content.file and content.file.size}".encode(errors="replace")),
        quoted=quotes[0].words,
        context=join_lines(*(quote.context for quote in quotes)),
        reply_to=replied.message_id if replied else 0,
        forwarded=forwarded,
        attachments=tuple(quote.file for quote in quotes if quote.file),
        unread=tuple(dict.fromkeys(quote.unread for quote in quotes if quote.unread)),
        album=message.media_group_id or "",
        replied_album=(replied and replied.media_group_id) or "",
        slash=slash,
        addressed=addressed,
        chat_title=message.chat.title or "",
    )


def read_upgrade(update: Update) -> tuple[int, int] | None:
    """Return a group's old and new id, if the update says that it has become a supergroup."""
    if (message := update.message) and (message.migrate_to_chat_id or message.migrate_from_chat_id):
        return message.migrate_from_chat_id or message.chat_id, message.migrate_to_chat_id or message.chat_id
    return None


def read_departure(update: Update) -> tuple[str, str | None] | None:
    """Return a chat's memory owner and the member who has left it. The member is None if the bot itself is out."""
    change, message = update.my_chat_member, update.message
    if change and change.new_chat_member.status in _OUTSIDE:
        chat, member = change.chat.id, None
    elif message and message.left_chat_member:
        chat, member = message.chat_id, str(message.left_chat_member.id)
    else:
        return None
    return f"group:{chat}" if chat < 0 else f"user:{chat}", member


def _names_topic(message: Message) -> bool:
    created, edited = message.forum_topic_created, message.forum_topic_edited
    return bool((created and not created.is_name_implicit) or (edited and edited.name))


def _read_topic(message: Message) -> int | None:
    # Reply threads in ordinary groups have a thread id too, but are no topics.
    return message.message_thread_id if message.is_topic_message else None


@dataclass
class Albums:
    """Albums keeps the latest albums, since the message that asks about one may come after its other items.

    They are only in memory: most albums in a group are not meant for the bot, and nothing of those is stored.
    """

    _items: dict[tuple[int, str], dict[int, Incoming]] = field(default_factory=dict)

    def complete(self, incoming: Incoming) -> Incoming:
        """Return the message with the items that were passed over before it, and the album that it replies to."""
        earlier = self._add(incoming) if incoming.album else []
        if not incoming.addressed:
            return incoming
        if incoming.replied_album:
            items = self._items.get((incoming.chat, incoming.replied_album), {})
            incoming = _add_replied(incoming, list(items.values()))
        if any(item.addressed for item in earlier):  # They are in the question already.
            return incoming
        return _merge([*(replace(item, context=join_lines(item.context, item.text)) for item in earlier), incoming])

    def _add(self, incoming: Incoming) -> list[Incoming]:
        """Keep an item, and return those before it."""
        items = self._items.setdefault((incoming.chat, incoming.album), {})
        items[incoming.message_id] = incoming
        if len(self._items) > KEPT_ALBUMS:
            del self._items[next(iter(self._items))]
        return [item for item in items.values() if item.message_id < incoming.message_id]


def _add_replied(reply: Incoming, items: list[Incoming]) -> Incoming:
    """Add an album's items to a reply, which Telegram gives only one of. An album has at least two."""
    if len(items) < 2:
        context = join_lines(reply.context, describe_unread("album"))
        return replace(reply, context=context, unread=(*reply.unread, "album"))
    if any(item.message_id == reply.reply_to for item in items):
        # The reply names that item's file again, and perhaps by another id.
        reply = replace(reply, attachments=tuple(file for file in reply.attachments if not file.author))
    return _merge([*(_quote(item, reply) for item in items), reply])


def _quote(item: Incoming, reply: Incoming) -> Incoming:
    caption = item.text and f"{item.user.full_name}: {item.text}"
    return replace(item, context="" if item.message_id == reply.reply_to else join_lines(item.context, caption))


def _merge(messages: list[Incoming]) -> Incoming:
    """Return the last message, with the files and context of all."""
    return replace(
        messages[-1],
        attachments=tuple(dict.fromkeys(file for message in messages for file in message.attachments)),
        context=join_lines(*dict.fromkeys(message.context for message in messages)),
        unread=tuple(dict.fromkeys(kind for message in messages for kind in message.unread)),
    )
