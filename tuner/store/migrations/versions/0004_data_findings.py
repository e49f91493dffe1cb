"""A program lists its excluded units and the alerts that were accepted."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("excluded_units", "accepted"):
        op.add_column("program", sa.Column(name, sa.JSON(), nullable=False, server_default="[]"))
