"""This module reads what a Telegram message holds: its words, its file, what it quotes, and what we cannot read."""

import asyncio
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from telegram import (
    Bot,
    Chat,
    Checklist,
    Contact,
    ExternalReplyInfo,
    Location,
    Message,
    MessageEntity,
    MessageOrigin,
    Poll,
    User,
)
from telegram.error import BadRequest, Forbidden, InvalidToken, RetryAfter, TelegramError

from askhop.core.translator import Failure
from askhop.runtime.backoff import backoff_delays
from bot.telegram.delivery.sending import seconds_to_wait
from memory.turn_records import Attachment, Unread

# Each field of a message is in one of the five groups below. A test fails when the library gains another.

READ = {
    *("text", "entities", "caption", "caption_entities", "link_preview_options", "reply_markup", "rich_message"),
    *("photo", "voice", "audio", "video_note", "document"),
    *("reply_to_message", "external_reply", "quote", "reply_to_story"),
    *("reply_to_checklist_task_id", "reply_to_poll_option_id"),
}
DESCRIBED: dict[str, Callable[[Any], str]] = {
    "venue": lambda venue: f"[Place] {venue.title}, {venue.address}",
    "location": lambda location: _describe_location(location),
    "contact": lambda contact: _describe_contact(contact),
    "poll": lambda poll: _describe_poll(poll),
    "checklist": lambda checklist: _describe_checklist(checklist),
    "dice": lambda dice: f"[Dice] {dice.emoji} shows {dice.value}",
    "game": lambda game: f"[Game] {game.title}: {game.description}",
}
UNREAD: dict[str, Unread] = {
    **dict.fromkeys(("video", "animation", "live_photo"), "video"),
    "sticker": "sticker",
    **dict.fromkeys(("story", "paid_media", "invoice", "giveaway", "giveaway_winners", "passport_data"), "other"),
}
ENVELOPE = {
    *("message_id", "date", "edit_date", "chat", "from_user", "sender_chat", "sender_tag", "sender_boost_count"),
    *("author_signature", "forward_origin", "is_automatic_forward", "via_bot", "media_group_id", "is_from_offline"),
    *("message_thread_id", "is_topic_message", "direct_messages_topic", "has_protected_content", "effect_id"),
    *("has_media_spoiler", "show_caption_above_media", "is_paid_post", "paid_star_count", "suggested_post_info"),
    *("business_connection_id", "sender_business_bot", "guest_query_id", "guest_bot_caller_user"),
    *("guest_bot_caller_chat", "receiver_user", "ephemeral_message_id"),
}
"""These fields say who sent a message, where and how."""
SERVICE = {
    *("new_chat_members", "left_chat_member", "chat_owner_changed", "chat_owner_left", "new_chat_title"),
    *("new_chat_photo", "delete_chat_photo", "chat_background_set", "pinned_message", "boost_added"),
    *("group_chat_created", "supergroup_chat_created", "channel_chat_created", "managed_bot_created"),
    *("migrate_to_chat_id", "migrate_from_chat_id", "message_auto_delete_timer_changed", "proximity_alert_triggered"),
    *("forum_topic_created", "forum_topic_edited", "forum_topic_closed", "forum_topic_reopened"),
    *("general_forum_topic_hidden", "general_forum_topic_unhidden", "connected_website", "write_access_allowed"),
    *("video_chat_scheduled", "video_chat_started", "video_chat_ended", "video_chat_participants_invited"),
    *("successful_payment", "refunded_payment", "paid_message_price_changed", "direct_message_price_changed"),
    *("gift", "unique_gift", "gift_upgrade_sent", "giveaway_created", "giveaway_completed"),
    *("checklist_tasks_added", "checklist_tasks_done", "poll_option_added", "poll_option_deleted"),
    *("suggested_post_approved", "suggested_post_approval_failed", "suggested_post_declined", "suggested_post_paid"),
    *("suggested_post_refunded", "users_shared", "chat_shared", "web_app_data"),
    *("community_chat_added", "community_chat_removed", "community_chat_joined"),
}
"""Telegram reports an event with these, and nobody has asked anything."""

_UNSEEN: dict[Unread, str] = {
    "video": "a video",
    "video_note": "a moving picture, besides its sound,",
    "sticker": "a sticker",
    "album": "an album with a further part",
    "other": "something",
}
_PICTURES = ("image/jpeg", "image/png", "image/webp")
_SOUND_TYPES = {"mpeg": ".mp3", "mp3": ".mp3", "ogg": ".ogg", "opus": ".ogg", "wav": ".wav", "flac": ".flac"}
_SOUND_SUFFIXES = {*_SOUND_TYPES.values(), ".opus", ".oga", ".m4a"}
_MEDIA_BLOCKS = {"photo", "video", "animation", "audio", "voice_note", "document", "map"}

OWN_NAME = "Assistant"

MAX_MEGABYTES = 20
OUTAGE_SECONDS = 600


@dataclass(frozen=True)
class Content:
    words: str = ""
    """What was typed, with the addresses behind its links."""
    shared: str = ""
    """A location, poll or the like, put into words."""
    file: Attachment | None = None
    unread: Unread | None = None

    @property
    def extras(self) -> str:
        """The extras are what the model is told beside the words."""
        return join_lines(self.shared, self.unread and describe_unread(self.unread))


def describe_unread(kind: Unread) -> str:
    return f"[The message has {_UNSEEN[kind]} that you cannot see. It was not read.]"


def join_lines(*lines: str | None) -> str:
    return "\n".join(filter(None, lines))


def is_service(message: Message) -> bool:
    return any(getattr(message, name, None) or name in message.api_kwargs for name in SERVICE)


def read_content(message: Message | ExternalReplyInfo) -> Content:
    """Read a message, or the part that Telegram gives of one in another chat, which is all but the words."""
    shared = [describe(getattr(message, name)) for name, describe in DESCRIBED.items() if getattr(message, name)]
    unread = next((kind for name, kind in UNREAD.items() if getattr(message, name, None)), None)
    words, file, rich = "", _find_file(message), message.api_kwargs.get("rich_message")
    if isinstance(message, Message):
        words = spell_out(message.text or message.caption or "", message.entities or message.caption_entities)
        words = words or _flatten(rich).strip()
        shared += _list_links(message, words)
    if message.sticker and message.sticker.emoji:
        shared.append(f"[Sticker for {message.sticker.emoji}]")
    if message.document and not file:
        unread = "video"
    if message.video_note:
        unread = "video_note"
    # What has neither text nor anything that we know is of a newer kind.
    if _has_media(rich) or not (getattr(message, "text", None) or rich or file or unread or _is_described(message)):
        unread = "other"
    return Content(words, join_lines(*shared), file, unread)


def spell_out(text: str, entities: tuple[MessageEntity, ...]) -> str:
    """Write into the text what only its formatting says: a link's address, a date, what is quoted or struck out."""
    marks: list[tuple[int, str]] = []
    for entity in entities:
        end = entity.offset + entity.length
        if entity.type == "strikethrough":
            marks += [(entity.offset, "~~"), (end, "~~")]
        elif entity.type in ("blockquote", "expandable_blockquote"):
            marks += [(entity.offset, "“"), (end, "”")]
        elif entity.url:
            marks.append((end, f" ({entity.url})"))
        elif entity.unix_time:
            marks.append((end, f" ({entity.unix_time:%Y-%m-%d %H:%M} UTC)"))
    units = bytearray(text.encode("utf-16-le", "surrogatepass"))
    for position, mark in sorted(marks, reverse=True):
        units[2 * position : 2 * position] = mark.encode("utf-16-le")
    return units.decode("utf-16-le", "replace")


def _is_described(message: Message | ExternalReplyInfo) -> bool:
    return any(getattr(message, name) for name in DESCRIBED)


def _list_links(message: Message, words: str) -> Iterator[str]:
    """Yield the links of a message that are not in its text, but in its preview or on its buttons."""
    preview = message.link_preview_options
    if preview and isinstance(preview.url, str) and preview.url.partition("://")[2].rstrip("/") not in words:
        yield f"[Link] {preview.url}"
    for row in message.reply_markup.inline_keyboard if message.reply_markup else ():
        yield from (f"[Button] {button.text} ({button.url})" for button in row if button.url)


def _find_file(message: Message | ExternalReplyInfo) -> Attachment | None:
    if message.photo:
        return Attachment("photo", message.photo[-1].file_id, "photo.jpg", message.photo[-1].file_size or 0)
    file = message.voice or message.video_note or message.audio or message.document
    name, mime = getattr(file, "file_name", None) or "", getattr(file, "mime_type", None) or ""
    # An animation comes with a document too, for the sake of old clients.
    if not file or message.animation or (message.document and mime.startswith("video/")):
        return None
    if message.document and not (mime.startswith("audio/") or PurePosixPath(name).suffix.lower() in _SOUND_SUFFIXES):
        return Attachment("photo" if mime in _PICTURES else "document", file.file_id, name, file.file_size or 0)
    if not PurePosixPath(name).suffix:
        usual = ".ogg" if message.voice else ".mp4" if mime or message.video_note else ".mp3"
        name = "sound" + _SOUND_TYPES.get(mime.partition("/")[2].removeprefix("x-"), usual)
    seconds, is_recording = int(file.to_dict().get("duration", 0)), bool(message.audio or message.document)
    return Attachment("voice", file.file_id, name, file.file_size or 0, seconds, forwarded=is_recording)


def _describe_location(location: Location) -> str:
    kind = "Live location, as it was when sent" if location.live_period else "Location"
    return f"[{kind}] latitude {location.latitude}, longitude {location.longitude}"


def _describe_contact(contact: Contact) -> str:
    name = " ".join(filter(None, [contact.first_name, contact.last_name]))
    return join_lines(f"[Contact] {name}, {contact.phone_number}", contact.vcard)


def _describe_poll(poll: Poll) -> str:
    options = []
    for position, option in enumerate(poll.options):
        remark = ", the right answer" if position in poll.correct_option_ids else ""
        options.append(f"- {option.text} (votes: {option.voter_count}{remark})")
    return join_lines(f"[Poll] {poll.question}", poll.description, *options, poll.explanation)


def _describe_checklist(checklist: Checklist) -> str:
    done = [task.id for task in checklist.tasks if task.completed_by_user or task.completed_by_chat]
    tasks = (
        f"- [{'x' if task.id in done else ' '}] {spell_out(task.text, task.text_entities)}" for task in checklist.tasks
    )
    return join_lines(f"[Checklist] {checklist.title}", *tasks)


def _has_media(node: Any) -> bool:
    if isinstance(node, dict):
        return node.get("type") in _MEDIA_BLOCKS or _has_media(list(node.values()))
    return isinstance(node, list | tuple) and any(map(_has_media, node))


def _flatten(node: Any, inline: bool = False) -> str:
    """Return the words of a rich message. Inside "text" all runs on; elsewhere each block, item or row is a line."""
    if isinstance(node, list | tuple):
        return ("" if inline else "\n").join(_flatten(item, inline) for item in node)
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    if "cells" in node:
        rows = (" | ".join(_flatten(cell) for cell in row) for row in node["cells"])
        return join_lines(_flatten(node.get("caption"), inline=True), *rows)
    keys = ("summary", "text", "expression", "alternative_text", "blocks", "items", "caption", "credit")
    words = "\n".join(_flatten(node[key], key not in ("blocks", "items")) for key in keys if node.get(key))
    if node.get("has_checkbox") or "value" in node:
        return f"{node.get('label') if 'value' in node else '[x]' if node.get('is_checked') else '[ ]'} {words}"
    form = {"strikethrough": "~~{}~~", "superscript": "^({})", "subscript": "_({})"}.get(node.get("type", ""), "{}")
    return f"{words} ({node['url']})" if node.get("url", words) != words else form.format(words)


@dataclass(frozen=True)
class Quote:
    """A Quote is what a message forwards or replies to."""

    words: str = ""
    context: str = ""
    """The quote as the model gets it, under its author's name."""
    file: Attachment | None = None
    unread: Unread | None = None


def read_forward(message: Message, content: Content, sender: User, me: User) -> Quote:
    return _attribute(content, _name_author(message, sender, me))


def read_reply(message: Message, replied: Message | None, sender: User, me: User) -> Quote:
    if replied:
        content, author = read_content(replied), _name_author(replied, sender, me)
    elif elsewhere := message.external_reply:
        content, author = read_content(elsewhere), _name_origin(elsewhere.origin, sender, me)
    elif story := message.reply_to_story:
        content, author = Content(unread="other"), _name(story.chat, sender, me)
    else:
        return Quote()
    if replied and replied.from_user == me:
        # An address in a quote counts as one that the person wrote, and ours may be the model's invention.
        content = replace(content, words=replied.text or content.words)
        if replied.photo:  # A chart of ours, which must not fail the question on a model that cannot see.
            content = Content(unread="other")
    if part := message.quote:
        is_ours = replied and replied.from_user == me
        content = replace(content, words=part.text if is_ours else spell_out(part.text, part.entities or ()))
        if not replied and content.unread == "other":  # It only lacked these words.
            content = replace(content, unread=None)
    if item := replied and _find_item(message, replied):
        content = replace(content, shared=f"{content.shared}\n[The reply is to] {item}")
    return _attribute(content, author)


def _find_item(message: Message, replied: Message) -> str:
    """Return the task of a checklist, or the option of a poll, that the message replies to."""
    tasks, options = replied.checklist.tasks if replied.checklist else (), replied.poll.options if replied.poll else ()
    return join_lines(
        *(task.text for task in tasks if task.id == message.reply_to_checklist_task_id),
        *(option.text for option in options if option.persistent_id == (message.reply_to_poll_option_id or "")),
    )


def _attribute(content: Content, author: str) -> Quote:
    file = content.file and replace(content.file, forwarded=True, author=author)
    label = {"photo": "[A picture]", "voice": "", "document": f"[The file {file.name}]"}[file.kind] if file else ""
    said = join_lines(label, content.words, content.extras)
    return Quote(join_lines(content.words, content.shared), said and f"{author}: {said}", file, content.unread)


def _name_author(message: Message, sender: User, me: User) -> str:
    if message.forward_origin:
        return _name_origin(message.forward_origin, sender, me)
    return _sign(_name(message.sender_chat or message.from_user or message.chat, sender, me), message)


def _name_origin(origin: MessageOrigin, sender: User, me: User) -> str:
    author = next(filter(None, (getattr(origin, name, None) for name in ("sender_user", "sender_chat", "chat"))), None)
    return _sign(_name(author, sender, me), origin) if author else getattr(origin, "sender_user_name", "Someone")


def _name(author: User | Chat, sender: User, me: User) -> str:
    name = author.full_name if isinstance(author, User) else author.effective_name or "Someone"
    return OWN_NAME if author.id == me.id else f"{name} (me)" if author.id == sender.id else name


def _sign(name: str, post: Message | MessageOrigin) -> str:
    return f"{name} ({signature})" if (signature := getattr(post, "author_signature", None)) else name


async def download(bot: Bot, file: Attachment) -> bytes:
    """Fetch from Telegram a file that came with a question. An outage is waited out, as it is for sending."""
    if file.size > MAX_MEGABYTES * 2**20:
        raise Failure("document_large", name=file.name, megabytes=MAX_MEGABYTES)
    delays, deadline = backoff_delays(longest=15), time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return bytes(await (await bot.get_file(file.file_id)).download_as_bytearray(read_timeout=120))
        except TelegramError as error:
            if isinstance(error, BadRequest | Forbidden | InvalidToken) or time.monotonic() > deadline:
                raise Failure("download") from None
            await asyncio.sleep(seconds_to_wait(error) if isinstance(error, RetryAfter) else next(delays))
