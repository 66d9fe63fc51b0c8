"""The search index."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "index_scopes",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
    )
    op.create_table(
        "index_entries",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("scope_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("ref", sa.Integer(), nullable=False),
        sa.Column("group_id", sa.Integer(), nullable=False),
        sa.Column("speaker", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("tells_time", sa.Boolean(), nullable=False),
        sa.Column("withheld", sa.Boolean(), nullable=False),
        sa.Column("embedded_by", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("entries_by_ref", "index_entries", ["kind", "ref"], unique=True)
    op.create_index("entries_by_group", "index_entries", ["group_id", "kind", "ref"])
    op.create_index("entries_by_time", "index_entries", ["scope_id", "at", "length"])
    op.create_index("entries_to_embed", "index_entries", ["embedded_by"])
    op.create_table(
        "index_postings",
        sa.Column("scope_id", sa.Integer(), primary_key=True),
        sa.Column("term", sa.Text(), primary_key=True),
        sa.Column("entry_id", sa.Integer(), primary_key=True),
        sa.Column("times", sa.Integer(), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "index_vectors",
        sa.Column("scope_id", sa.Integer(), primary_key=True),
        sa.Column("entry_id", sa.Integer(), primary_key=True),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sqlite_with_rowid=False,
    )
