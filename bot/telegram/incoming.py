"""Reads an update once, into the few things that we act on."""

import re
from dataclasses import dataclass
from typing import Any

from telegram import Message, Update, User

from bot.slash import Slash, parse_slash
from memory.records import Attachment

# The library knows nothing of the Stop button's update, so it has to be asked for by name.
STOPPED = "stopped_message_generation"
UPDATE_KINDS = ["message", "callback_query", "my_chat_member", STOPPED]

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
    quoted: str = ""
    """What the message replies to or forwards."""
    reply_to: int = 0
    forwarded: bool = False
    attachment: Attachment | None = None
    album: str = ""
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
    def place(self) -> str:
        return f"{self.chat}:{self.topic or 0}"

    @property
    def scope(self) -> str:
        return f"group:{self.chat}" if self.in_group else f"user:{self.user.id}"


def read_update(update: Update, me: User) -> Incoming | None:
    """None for what needs no reaction: edits, other bots and service messages."""
    if stopped := update.api_kwargs.get(STOPPED):
        # Drafts exist only in private chats, where the chat's id is the user's.
        chat = stopped["chat"]
        user = User(chat["id"], chat.get("first_name", ""), is_bot=False, username=chat.get("username"))
        return Incoming(user.id, stopped.get("message_thread_id"), user, slash=Slash("stop", "", ""))
    if (press := update.callback_query) and press.message:
        topic = _topic(press.message) if isinstance(press.message, Message) else None
        chat_id, message_id = press.message.chat.id, press.message.message_id
        return Incoming(chat_id, topic, press.from_user, message_id, press_id=press.id, press_data=press.data or "")
    if change := update.my_chat_member:
        joined = change.old_chat_member.status in _OUTSIDE and change.new_chat_member.status not in _OUTSIDE
        return (
            Incoming(change.chat.id, None, change.from_user, joined=True)
            if joined and change.chat.type in _GROUPS
            else None
        )
    message = update.message
    if message is None or message.from_user is None or message.from_user.is_bot:
        return None
    text = _text(message)
    if not text and not message.effective_attachment:
        return None
    return _read_message(message, message.from_user, text, me)


def _read_message(message: Message, user: User, text: str, me: User) -> Incoming:
    replied = message.reply_to_message
    # In a topic, every message counts as a reply to the one that opened the topic.
    if replied and replied.forum_topic_created:
        replied = None
    mention = re.compile(rf"(?<!\w){re.escape(me.name)}\b[,:]? ?", re.I | re.A)
    forwarded = message.forward_origin is not None
    leading = mention.match(text)
    slash = None if forwarded else parse_slash(text[leading.end() :] if leading else text)
    if slash:
        addressed = slash.addressee in ("", me.name.lower()[1:])
    else:
        mentioned = not forwarded and mention.search(text)
        addressed = message.chat_id > 0 or bool(mentioned or (replied and replied.from_user == me))
    quoted = message.quote.text if message.quote else _text(replied) if replied else ""
    # A sticker in reply to a message is no question about it. A bare mention is.
    quoted = quoted if text or _attachment(message, forwarded) else ""
    # To ask about someone's picture or voice note, people reply to it.
    about = _attachment(replied, forwarded=True) if replied and replied.from_user != me and text else None
    return Incoming(
        message.chat_id,
        _topic(message),
        user,
        message.message_id,
        message.date.timestamp(),
        text="" if forwarded else mention.sub("", text, count=1).strip() if message.chat_id < 0 else text,
        quoted=text if forwarded else quoted,
        reply_to=replied.message_id if replied else 0,
        forwarded=forwarded,
        attachment=_attachment(message, forwarded) or (about if about and about.kind != "document" else None),
        album=message.media_group_id or "",
        slash=slash,
        addressed=addressed,
        chat_title=message.chat.title or "",
    )


def read_upgrade(update: Update) -> tuple[int, int] | None:
    """A group's old and new id, if the update says that it has become a supergroup."""
    if (message := update.message) and (message.migrate_to_chat_id or message.migrate_from_chat_id):
        return message.migrate_from_chat_id or message.chat_id, message.migrate_to_chat_id or message.chat_id
    return None


def _attachment(message: Message, forwarded: bool) -> Attachment | None:
    if message.photo:
        return Attachment("photo", message.photo[-1].file_id, "photo.jpg", message.photo[-1].file_size or 0)
    if sound := message.voice or message.audio or message.video_note:
        # Servers tell the format by the name.
        name = getattr(sound, "file_name", None) or ("voice.ogg" if message.voice else "note.mp4")
        seconds = int(sound.to_dict()["duration"])
        return Attachment("voice", sound.file_id, name, sound.file_size or 0, seconds, forwarded or bool(message.audio))
    # An animation comes with a document too, for the sake of old clients.
    if (file := message.document) and not message.animation:
        is_photo = file.mime_type in ("image/jpeg", "image/png", "image/webp")
        return Attachment("photo" if is_photo else "document", file.file_id, file.file_name or "", file.file_size or 0)
    return None


def _topic(message: Message) -> int | None:
    # Reply threads in ordinary groups have a thread id too, but are no topics.
    return message.message_thread_id if message.is_topic_message else None


def _text(message: Message) -> str:
    return message.text or message.caption or _flatten(message.api_kwargs.get("rich_message")).strip()


def _flatten(node: Any, inline: bool = False) -> str:
    """The words of a rich message. Inside "text" everything runs on; elsewhere each block, item or row is a line."""
    if isinstance(node, list | tuple):
        return ("" if inline else "\n").join(_flatten(item, inline) for item in node)
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    if "cells" in node:
        return "\n".join(" | ".join(_flatten(cell) for cell in row) for row in node["cells"])
    keys = ("summary", "text", "expression", "alternative_text", "blocks", "items", "caption", "credit")
    words = "\n".join(_flatten(node[key], key not in ("blocks", "items")) for key in keys if node.get(key))
    return f"{words} ({node['url']})" if node.get("url", words) != words else words
