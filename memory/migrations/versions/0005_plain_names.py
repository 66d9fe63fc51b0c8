"""This migration gives columns plain names, and each document the digest of its file."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_OWNED = "conversations", "turns", "notes", "facts", "documents", "erasures", "schedules"
_COLUMNS = [
    *((table, "scope", "memory_owner") for table in _OWNED),
    *((f"index_{table}", "scope_id", "owner_id") for table in ("entries", "postings", "vectors", "removals")),
    ("conversations", "place", "chat_key"),
    ("conversations", "chain", "thread_id"),
    ("turns", "place", "chat_key"),
    ("turns", "withheld", "hidden_from_model"),
    ("index_entries", "withheld", "hidden_from_model"),
    ("schedules", "needs_tap", "needs_confirmation"),
]
_INDEXES = [
    ("conversations", "conversations_by_place", "conversations_by_chat", ["chat_key", "current"]),
    ("conversations", "conversations_by_scope", "conversations_by_owner", ["memory_owner", "updated_at"]),
    ("conversations", "ix_conversations_chain", "ix_conversations_thread_id", ["thread_id"]),
    ("notes", "notes_by_scope", "notes_by_owner", ["memory_owner", "kind"]),
    *((t, f"ix_{t}_scope", f"ix_{t}_memory_owner", ["memory_owner"]) for t in ("facts", "documents", "schedules")),
]


def upgrade() -> None:
    op.rename_table("index_scopes", "index_owners")
    for table, old, new in _COLUMNS:
        op.alter_column(table, old, new_column_name=new)
    for table, old, new, columns in _INDEXES:
        op.drop_index(old, table)
        op.create_index(new, table, columns)
    op.add_column("documents", sa.Column("digest", sa.Text(), nullable=False, server_default=""))
