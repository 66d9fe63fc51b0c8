"""This module finds the notes that strategies kept from earlier questions."""

from askhop.core import ranking
from askhop.core.records import Note
from askhop.core.terms import terms
from memory import notes
from memory.database import Database

NOTES_FOUND = 3


async def find_notes(database: Database, memory_owner: str, kind: str, query: str, alike: bool) -> list[Note]:
    async with database.read() as db:
        stored = [note for note in await notes.of_owner(db, memory_owner) if note.kind == kind]
    best = ranking.sort_by_relevance(query, stored, lambda note: note.topic)
    best = [note for note in best if not alike or _is_alike(query, note.topic)]
    return [Note(note.topic, note.text) for note in best[:NOTES_FOUND]]


def _is_alike(question: str, other: str) -> bool:
    ours, theirs = set(terms(question)), set(terms(other))
    return 5 * len(ours & theirs) >= 2 * max(min(len(ours), len(theirs)), 1)
