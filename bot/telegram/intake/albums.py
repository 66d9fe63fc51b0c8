"""Keeps the latest albums, since the message that asks about one may come after its other items."""

from dataclasses import dataclass, field, replace

from bot.telegram.content import join_lines
from bot.telegram.incoming import Incoming

KEPT = 200


@dataclass
class Albums:
    """In memory only: most albums in a group are not meant for the bot, and nothing of those is stored."""

    _items: dict[tuple[int, str], dict[int, Incoming]] = field(default_factory=dict)

    def complete(self, incoming: Incoming) -> Incoming:
        """The message, with the items that were passed over before it, or the rest of the album that it replies to."""
        others = []
        if incoming.album:
            items = self._items.setdefault((incoming.chat, incoming.album), {})
            earlier = [item for item in items.values() if item.message_id < incoming.message_id]
            others = [] if any(item.addressed for item in earlier) else earlier
            items[incoming.message_id] = incoming
            if len(self._items) > KEPT:
                del self._items[next(iter(self._items))]
        elif incoming.replied_album:
            others = list(self._items.get((incoming.chat, incoming.replied_album), {}).values())
        if not others or not incoming.addressed:
            return incoming
        # A reply names one item's file again, and perhaps by another id.
        own = (file for file in incoming.attachments if incoming.album or not file.author)
        notes = [join_lines(item.context, item.text) for item in others if item.message_id != incoming.reply_to]
        return replace(
            incoming,
            attachments=tuple(dict.fromkeys([*(file for item in others for file in item.attachments), *own])),
            context=join_lines(*dict.fromkeys([*notes, incoming.context])),
            unread=tuple(dict.fromkeys(kind for item in [*others, incoming] for kind in item.unread)),
        )
