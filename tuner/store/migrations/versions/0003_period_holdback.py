"""Each period has its own holdback, and a review can be early.

A stored program goes on as it did: its periods get the holdback they had, and the new settings are off.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

OFF = {"holdback_redraw": False, "pull_in": False, "early_review": False}
OLD_KINDS = {"review_ready", "guardrail", "sample_ratio", "bucket_mismatch", "late_data"}
NEW_KINDS = ["pull_in", "holdback"]

program = sa.table(
    "program", sa.column("id"), sa.column("salt"), sa.column("settings", sa.JSON), sa.column("last_file", sa.JSON)
)
period = sa.table("period", sa.column("id"), sa.column("program_id"), sa.column("body", sa.JSON))
webhook = sa.table("webhook", sa.column("id"), sa.column("kinds", sa.JSON))


def upgrade() -> None:
    op.alter_column("program", "holdback_salt", new_column_name="salt")
    op.add_column("review", sa.Column("early", sa.String(), nullable=True))
    connection = op.get_bind()
    for row in connection.execute(sa.select(program)).all():
        share = row.settings["holdback"]
        # The last file may spell out the old default of 0. A file without the line would then read as an edit.
        file = {field: value for field, value in row.last_file.items() if field != "holdback" or value or share}
        connection.execute(
            sa.update(program).where(program.c.id == row.id).values(settings=row.settings | OFF, last_file=file)
        )
        held = {"holdback": {"share": share, "salt": row.salt}, "holdback_redraw": False}
        for one in connection.execute(sa.select(period).where(period.c.program_id == row.id)).all():
            connection.execute(sa.update(period).where(period.c.id == one.id).values(body=one.body | held))
    for hook in connection.execute(sa.select(webhook)).all():
        if set(hook.kinds) == OLD_KINDS:  # it asked for every event
            connection.execute(sa.update(webhook).where(webhook.c.id == hook.id).values(kinds=hook.kinds + NEW_KINDS))
