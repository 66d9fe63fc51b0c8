"""Reads an update once, into the few things that we act on."""

import re
import zlib
from dataclasses import dataclass, replace
from typing import Any

from telegram import Bot, Message, Update, User

from bot.slash import Slash, parse_slash
from bot.telegram.rendering.richtext import RichText, utf16_length
from bot.telegram.updates.content import ENVELOPE, is_service, join_lines, read_content
from bot.telegram.updates.quotes import Quote, read_forward, read_reply
from memory.turn_records import Attachment, Unread

# The library knows nothing of the Stop button's update, so it has to be asked for by name.
STOPPED = "stopped_message_generation"
UPDATE_KINDS = ["message", "edited_message", "callback_query", "my_chat_member", STOPPED]

RawUpdate = dict[str, Any]

_OUTSIDE, _GROUPS = ("left", "kicked"), ("group", "supergroup")


@dataclass(frozen=True)
class Incoming:
    chat: int
    topic: int | None
    user: User
    message_id: int = 0
    """For a button press, the message that has the button."""
    date: float = 0
    text: str = ""
    length: int = 0
    """Of the text as it was typed, in Telegram's units."""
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
    """Of the draft whose Stop button was pressed."""
    slash: Slash | None = None
    press_id: str = ""
    press_data: str = ""
    addressed: bool = True
    """False for talk in a group that is not meant for the bot."""
    chat_title: str = ""
    joined: bool = False
    """The sender has added the bot to this group."""

    @property
    def in_group(self) -> bool:
        return self.chat < 0

    @property
    def is_anonymous(self) -> bool:
        """An anonymous admin, or someone who posts as a channel. `user` then stands for that group or channel."""
        return self.user.id < 0

    @property
    def chat_key(self) -> str:
        return f"{self.chat}:{self.topic or 0}"

    @property
    def memory_owner(self) -> str:
        return f"group:{self.chat}" if self.in_group else f"user:{self.user.id}"


def parse_update(raw: RawUpdate, bot: Bot) -> Update:
    """Telegram may be ahead of the library. Then a message keeps its text, and the rest counts as unread."""
    try:
        return Update.de_json(raw, bot)
    except (TypeError, KeyError, ValueError):
        kept = {name: value for name, value in raw["message"].items() if name in {"from", "caption", *ENVELOPE}}
        # A caption with no file that we know is how a newer kind of message looks.
        kept.setdefault("caption", raw["message"].get("text"))
        return Update.de_json(raw | {"message": kept}, bot)


def read_update(update: Update, me: User) -> Incoming | None:
    """None for what needs no reaction: other bots, and service messages."""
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
        return (
            Incoming(change.chat.id, None, change.from_user, joined=True)
            if joined and change.chat.type in _GROUPS
            else None
        )
    message = update.message or update.edited_message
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
    """A group's old and new id, if the update says that it has become a supergroup."""
    if (message := update.message) and (message.migrate_to_chat_id or message.migrate_from_chat_id):
        return message.migrate_from_chat_id or message.chat_id, message.migrate_to_chat_id or message.chat_id
    return None


def _read_topic(message: Message) -> int | None:
    # Reply threads in ordinary groups have a thread id too, but are no topics.
    return message.message_thread_id if message.is_topic_message else None
