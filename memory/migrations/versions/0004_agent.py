"""Cached and thinking tokens in usage."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("usage", sa.Column("cached_tokens", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("usage", sa.Column("thinking_tokens", sa.Integer(), nullable=False, server_default="0"))
