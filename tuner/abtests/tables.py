"""The stored form of imported tests. Changing it needs a migration."""

from typing import Any

from sqlalchemy import JSON, UniqueConstraint
from sqlmodel import Field

from tuner.store.tables import Owned


class TestRow(Owned, table=True):
    """One ordinary A/B test that a team imported."""

    __tablename__ = "ab_test"
    __table_args__ = (UniqueConstraint("program_id", "name", name="one_test"),)
    name: str
    imported_at: str
    rows: list[dict[str, Any]] = Field(sa_type=JSON)
