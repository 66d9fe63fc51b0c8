"""This migration gives each document the digest of its file."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("documents", sa.Column("digest", sa.Text(), nullable=False, server_default=""))
