"""Reads from the database what an export holds."""

import asyncio
from collections.abc import Mapping
from datetime import tzinfo

from askhop.locales.catalogue import Catalogue
from bot.export import Form, export
from memory import conversations, documents, facts, notes, turns
from memory.conversations import Conversation
from memory.database import Database


async def export_stored(
    database: Database,
    what: Conversation | str | None,
    form: Form,
    titles: Mapping[str, str],
    say: Catalogue,
    zone: tzinfo | None = None,
) -> bytes:
    """`what` is one conversation, a scope with its facts, notes and documents, or None for everyone's conversations."""
    told, learnt, files = [], [], []
    async with database.read() as db:
        chosen = [what] if isinstance(what, Conversation) else (await conversations.recent(db, what))[::-1]
        entries = [(conversation, await turns.of_conversation(db, conversation.id)) for conversation in chosen]
        if isinstance(what, str):
            told = [fact.text for fact in await facts.known(db, what)]
            learnt = [f"{note.topic}: {note.text}" for note in await notes.of_scope(db, what)]
            for document in await documents.of_scope(db, what):
                files.append(
                    (document.name, "\n\n".join(part.text for part in await documents.contents(db, document.id)))
                )
    return await asyncio.to_thread(
        export, entries, form, titles, say, facts=told, notes=learnt, documents=files, zone=zone
    )
