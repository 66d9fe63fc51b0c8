"""This module defines today's tables. migrations/ says how they got here, and docs/memory.md what they mean."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
    true,
)

metadata = MetaData()

# A query can use a partial index only if it has the index's condition word for word.
ASKED_IN_GROUP = text("substr(memory_owner, 1, 6) = 'group:'")

conversations = Table(
    "conversations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("memory_owner", Text, nullable=False),
    Column("chat_key", Text, nullable=False),
    Column("current", Boolean, nullable=False),
    Column("thread_id", Text, nullable=False, index=True),
    Column("title", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("summarized_through", Integer, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("titled_by", Text, nullable=False, server_default="", index=True),
    Column("titled_through", Integer, nullable=False, server_default="0"),
    Index("conversations_by_chat", "chat_key", "current"),
    Index("conversations_by_owner", "memory_owner", "updated_at"),
    # Buttons in old messages carry ids, so an id is never used twice.
    sqlite_autoincrement=True,
)

turns = Table(
    "turns",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("conversation_id", ForeignKey("conversations.id", ondelete="CASCADE"), nullable=False),
    Column("memory_owner", Text, nullable=False),
    Column("chat_key", Text, nullable=False),
    Column("asker", Text, nullable=False),
    Column("speaker", Text, nullable=False),
    Column("language", Text, nullable=False),
    Column("asked_at", Double, nullable=False),
    Column("day", Text, nullable=False),
    Column("question", Text, nullable=False),
    Column("quoted", Text, nullable=False),
    Column("strategy", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("options", JSON, nullable=False),
    Column("origin", JSON, nullable=False),
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("delivered", Boolean, nullable=False),
    Column("superseded", Boolean, nullable=False),
    Column("hidden_from_model", Boolean, nullable=False),
    Column("answer", Text, nullable=False),
    Column("route", Text, nullable=False),
    Column("error", Text, nullable=False),
    Column("steps", JSON, nullable=False),
    Column("sources", JSON, nullable=False),
    Column("notices", JSON, nullable=False),
    Column("calls", Integer, nullable=False),
    Column("input_tokens", Integer, nullable=False),
    Column("output_tokens", Integer, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("post_processed", Boolean, nullable=False, server_default=true(), index=True),
    Column("claims", JSON, nullable=False, server_default="[]"),
    Column("description", Text, nullable=False, server_default=""),
    Column("saw_erased_file", Boolean, nullable=False, server_default=false()),
    Column("recalled", JSON, nullable=False, server_default="[]"),
    Column("has_acted", Boolean, nullable=False, server_default=false()),
    Column("has_outside_text", Boolean, nullable=False, server_default=true()),
    Index("turns_by_conversation", "conversation_id", "id"),
    Index(
        "group_turns_by_asker", "asker", "memory_owner", sqlite_where=ASKED_IN_GROUP, postgresql_where=ASKED_IN_GROUP
    ),
    Index("turns_to_deliver", "delivered", "chat_key"),
    sqlite_autoincrement=True,
)

calls = Table(
    "calls",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("occurrence", Integer, primary_key=True),
    Column("result", JSON, nullable=False),
    Column("made_at", Double, nullable=False, index=True),
)

transcript = Table(
    "transcript",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("calls", JSON, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("has_acted", Boolean, nullable=False),
    Column("is_from_memory", Boolean, nullable=False, index=True),
    # This column is last, so that SQLite can read the others without it.
    Column("body", JSON, nullable=False),
)

effects = Table(
    "effects",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("question_id", Integer, nullable=False, index=True),
    Column("tool", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("occurrence", Integer, nullable=False),
    Column("state", Text, nullable=False, index=True),
    Column("made_at", Double, nullable=False),
    sqlite_autoincrement=True,
)

messages = Table(
    "messages",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("role", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("message_id", BigInteger, nullable=False, index=True),
)

updates = Table(
    "updates",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("received_at", Double, nullable=False),
)

people = Table(
    "people",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
)

invitations = Table(
    "invitations",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("made_at", Double, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("is_link", Boolean, nullable=False),
    Column("person", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("username", Text, nullable=False),
    Column("language", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

preferences = Table(
    "preferences",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

usage = Table(
    "usage",
    metadata,
    Column("day", Text, primary_key=True),
    Column("asker", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("tokens", Integer, nullable=False),
    Column("cost", Double, nullable=False),
    Column("cached_tokens", Integer, nullable=False, server_default="0"),
    Column("thinking_tokens", Integer, nullable=False, server_default="0"),
    Column("cache_write_tokens", Integer, nullable=False, server_default="0"),
    Column("discount_tokens", Integer, nullable=False, server_default="0"),
)

notes = Table(
    "notes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("memory_owner", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("saved_at", Double, nullable=False),
    Index("notes_by_owner", "memory_owner", "kind"),
    sqlite_autoincrement=True,
)

facts = Table(
    "facts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("memory_owner", Text, nullable=False, index=True),
    Column("author", Text, nullable=False, index=True),
    Column("text", Text, nullable=False),
    Column("turn_id", ForeignKey("turns.id", ondelete="SET NULL"), index=True),
    Column("replaced_by", Integer),
    Column("is_instruction", Boolean, nullable=False, server_default=false()),
    Column("saved_at", Double, nullable=False),
    sqlite_autoincrement=True,
)

attachments = Table(
    "attachments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("memory_owner", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("author", Text, nullable=False, index=True),
    Column("size", Integer, nullable=False),
    # SQLite reads through a row to reach a later column, so the bytes come last.
    Column("data", LargeBinary, nullable=False),
    # It is not unique, since a group that moves may meet its own files under its new id.
    Index("attachments_by_content", "memory_owner", "digest"),
    sqlite_autoincrement=True,
)

documents = Table(
    "documents",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("memory_owner", Text, nullable=False, index=True),
    Column("author", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("turn_id", ForeignKey("turns.id", ondelete="SET NULL"), index=True),
    Column("saved_at", Double, nullable=False),
    Column("page_count", Integer, nullable=False, server_default="0"),
    Column("unread", Text, nullable=False, server_default=""),
    Column("index_from", Integer, index=True),
    Column("digest", Text, nullable=False, server_default=""),
    Column("attachment_id", ForeignKey("attachments.id"), index=True),
    sqlite_autoincrement=True,
)

# Each row is a turn whose model was shown any of a document's text.
document_uses = Table(
    "document_uses",
    metadata,
    Column("document_id", ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True),
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True, index=True),
)

passages = Table(
    "passages",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("document_id", ForeignKey("documents.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("page", Integer, nullable=False),
    Column("text", Text, nullable=False),
    sqlite_autoincrement=True,
)

data_tables = Table(
    "data_tables",
    metadata,
    Column("document_id", ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("info", JSON, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

turn_files = Table(
    "turn_files",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("role", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("attachment_id", ForeignKey("attachments.id"), index=True),
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("memory_owner", Text, nullable=False),
    Column("person", Text, nullable=False),
    Column("last_conversation_id", Integer, nullable=False),
    Column("last_turn_id", Integer, nullable=False),
    Column("terms", Text, nullable=False),
    Column("told_since", Double, nullable=False, server_default="0"),
    Column("requested_at", Double, nullable=False),
    sqlite_autoincrement=True,
)

schedules = Table(
    "schedules",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False),
    Column("memory_owner", Text, nullable=False, index=True),
    Column("chat", BigInteger, nullable=False),
    Column("topic", BigInteger),
    Column("message", BigInteger, nullable=False),
    Column("owner", Text, nullable=False, index=True),
    Column("speaker", Text, nullable=False),
    Column("username", Text, nullable=False),
    Column("language", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("rule", Text, nullable=False),
    Column("zone", Text, nullable=False),
    Column("wall_time", DateTime, nullable=False),
    Column("next_at", Double, nullable=False),
    Column("status", Text, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("turn_id", Integer, nullable=False, index=True),
    Column("run_id", Integer, nullable=False),
    Column("report_id", Integer, nullable=False),
    Column("seen", JSON, nullable=False),
    Column("leap", JSON(none_as_null=True)),
    Column("saved_at", Double, nullable=False),
    Column("has_outside_text", Boolean, nullable=False, server_default=true()),
    Index("schedules_by_key", "key", unique=True),
    Index("schedules_by_time", "status", "next_at"),
    sqlite_autoincrement=True,
)
