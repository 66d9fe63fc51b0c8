"""This module defines the tables of the search index."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
    true,
)

metadata = MetaData()

# A query can use a partial index only if it has the index's condition word for word.
IS_STALE = text("stale")

memory_owners = Table(
    "index_owners",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
)

entries = Table(
    "index_entries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("owner_id", Integer, nullable=False),
    Column("kind", Text, nullable=False),
    Column("ref", Integer, nullable=False),
    Column("group_id", Integer, nullable=False),
    Column("speaker", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("length", Integer, nullable=False),
    Column("hidden_from_model", Boolean, nullable=False),
    Column("embedded_by", Text, nullable=False),
    # A migration that changes how text becomes terms sets this, and `indexing` files the entry anew.
    Column("stale", Boolean, nullable=False, server_default=true()),
    Index("stale_entries", "owner_id", "id", sqlite_where=IS_STALE, postgresql_where=IS_STALE),
    Index("entries_by_ref", "kind", "ref", unique=True),
    Index("entries_by_group", "group_id", "kind", "ref"),
    Index("entries_by_time", "owner_id", "at", "length"),
    Index("entries_to_embed", "embedded_by"),
    # A vector that arrives late must not land on an entry that has taken a removed one's id.
    sqlite_autoincrement=True,
)

# These two are stored in the order of their keys, so a query reads nothing of other owners.
postings = Table(
    "index_postings",
    metadata,
    Column("owner_id", Integer, primary_key=True),
    Column("term", Text, primary_key=True),
    Column("entry_id", Integer, primary_key=True),
    Column("times", Integer, nullable=False),
    Column("length", Integer, nullable=False),  # Repeating the entry's length saves BM25 a join.
    sqlite_with_rowid=False,
)

vectors = Table(
    "index_vectors",
    metadata,
    Column("owner_id", Integer, primary_key=True),
    Column("entry_id", Integer, primary_key=True),
    Column("model", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

# Each row is a range of removed entries, whose postings may still be there.
removals = Table(
    "index_removals",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("owner_id", Integer, nullable=False),
    Column("first_entry_id", Integer, nullable=False),
    Column("last_entry_id", Integer, nullable=False),
    sqlite_autoincrement=True,
)
