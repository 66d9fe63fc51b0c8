"""Keeps the latest albums, since the message that asks about one may come after its other items."""

from dataclasses import dataclass, field, replace

from bot.telegram.updates.content import describe_unread, join_lines
from bot.telegram.updates.incoming import Incoming

KEPT = 200


@dataclass
class Albums:
    """In memory only: most albums in a group are not meant for the bot, and nothing of those is stored."""

    _items: dict[tuple[int, str], dict[int, Incoming]] = field(default_factory=dict)

    def complete(self, incoming: Incoming) -> Incoming:
        """The message, with the items that were passed over before it, and the rest of the album that it replies to."""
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
        if len(self._items) > KEPT:
            del self._items[next(iter(self._items))]
        return [item for item in items.values() if item.message_id < incoming.message_id]


def _add_replied(reply: Incoming, items: list[Incoming]) -> Incoming:
    """Telegram gives only the item that is replied to. An album has at least two."""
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
    """The last of them, with the files and context of all."""
    return replace(
        messages[-1],
        attachments=tuple(dict.fromkeys(file for message in messages for file in message.attachments)),
        context=join_lines(*dict.fromkeys(message.context for message in messages)),
        unread=tuple(dict.fromkeys(kind for message in messages for kind in message.unread)),
    )
