"""Cached and thinking tokens in usage, and erasures and post-processing that resume."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("usage", sa.Column("cached_tokens", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("usage", sa.Column("thinking_tokens", sa.Integer(), nullable=False, server_default="0"))
    op.create_table(
        "erasures",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("last_conversation_id", sa.Integer(), nullable=False),
        sa.Column("last_turn_id", sa.Integer(), nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.Column("requested_at", sa.Double(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "index_removals",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("scope_id", sa.Integer(), nullable=False),
        sa.Column("first_entry_id", sa.Integer(), nullable=False),
        sa.Column("last_entry_id", sa.Integer(), nullable=False),
        sqlite_autoincrement=True,
    )
    in_group = sa.text("substr(scope, 1, 6) = 'group:'")
    op.create_index(
        "group_turns_by_asker", "turns", ["asker", "scope"], sqlite_where=in_group, postgresql_where=in_group
    )
    op.create_index("ix_facts_author", "facts", ["author"])
    op.create_index("ix_documents_author", "documents", ["author"])
    op.add_column("turns", sa.Column("post_processed", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("turns", sa.Column("claims", sa.JSON(), nullable=False, server_default="[]"))
    op.create_index("ix_turns_post_processed", "turns", ["post_processed"])
    op.create_table(
        "data_tables",
        sa.Column("document_id", sa.Integer(), sa.ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("info", sa.JSON(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "turn_files",
        sa.Column("turn_id", sa.Integer(), sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.add_column("documents", sa.Column("page_count", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("documents", sa.Column("unread", sa.Text(), nullable=False, server_default=""))
    op.add_column("documents", sa.Column("index_from", sa.Integer()))
    op.create_index("ix_documents_index_from", "documents", ["index_from"])
    op.create_table(
        "document_uses",
        sa.Column("document_id", sa.Integer(), sa.ForeignKey("documents.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("turn_id", sa.Integer(), sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    )
    op.create_index("ix_document_uses_turn_id", "document_uses", ["turn_id"])
    op.create_table(
        "schedules",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("chat", sa.BigInteger(), nullable=False),
        sa.Column("topic", sa.BigInteger()),
        sa.Column("message", sa.BigInteger(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("speaker", sa.Text(), nullable=False),
        sa.Column("username", sa.Text(), nullable=False),
        sa.Column("language", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("zone", sa.Text(), nullable=False),
        sa.Column("wall_time", sa.DateTime(), nullable=False),
        sa.Column("next_at", sa.Double(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("needs_tap", sa.Boolean(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("turn_id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("report_id", sa.Integer(), nullable=False),
        sa.Column("seen", sa.JSON(), nullable=False),
        sa.Column("saved_at", sa.Double(), nullable=False),
        sqlite_autoincrement=True,
    )
    for column in ("scope", "owner", "turn_id"):
        op.create_index(f"ix_schedules_{column}", "schedules", [column])
    op.create_index("schedules_by_key", "schedules", ["key"], unique=True)
    op.create_index("schedules_by_time", "schedules", ["status", "next_at"])
    # Every entry so far has the terms of release 0.1.0.
    op.add_column("index_entries", sa.Column("outdated", sa.Boolean(), nullable=False, server_default=sa.true()))
    outdated = sa.text("outdated")
    op.create_index(
        "entries_to_upgrade", "index_entries", ["scope_id", "id"], sqlite_where=outdated, postgresql_where=outdated
    )
    op.add_column("facts", sa.Column("is_instruction", sa.Boolean(), nullable=False, server_default=sa.false()))
