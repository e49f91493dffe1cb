"""Each program keeps the file that was last applied to it.

No earlier file was kept, so an existing program gets itself as it stands, with the weights that learned ones replaced.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

program = sa.table(
    "program", sa.column("id"), *(sa.column(name, sa.JSON) for name in ("settings", "parameters", "last_file"))
)
review = sa.table("review", sa.column("id"), sa.column("program_id"), sa.column("outlook", sa.JSON))


def upgrade() -> None:
    op.add_column("program", sa.Column("last_file", sa.JSON(), nullable=False, server_default="{}"))
    connection = op.get_bind()
    for row in connection.execute(sa.select(program)).all():
        newest_first = sa.select(review.c.outlook).where(review.c.program_id == row.id).order_by(review.c.id.desc())
        metrics = {one["name"]: one for one in row.settings["metrics"]}
        for outlook in connection.scalars(newest_first).all():
            if (outlook.get("weights") or {}).get("applied"):
                _unlearn(metrics, outlook["weights"]["weights"])
        parameters = [
            {"value": one["start"]} | {key: one[key] for key in ("name", "min", "max", "scale", "integer", "group")}
            for one in row.parameters
        ]
        file = row.settings | {"metrics": list(metrics.values()), "parameters": parameters}
        connection.execute(sa.update(program).where(program.c.id == row.id).values(last_file=file))


def _unlearn(metrics: dict[str, Any], weights: list[dict[str, Any]]) -> None:
    for one in weights:
        metric = metrics.get(one["metric"])
        if metric and metric["weight"] == one["new"]:
            metric["weight"] = one["old"]
            if [value for value in metric.values() if value] == ["active_days"]:  # the review itself listed it
                del metrics["active_days"]
