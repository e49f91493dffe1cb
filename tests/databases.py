"""With TEST_DATABASE_URL set, each home of the tests gets a PostgreSQL schema of its own. Without it, SQLite."""

import os
import uuid
from pathlib import Path

import psycopg
from sqlalchemy import make_url

POSTGRES = os.environ.get("TEST_DATABASE_URL")
_schemas = {}


def database_for(home):
    """The same URL whenever it is asked for the same folder."""
    if not POSTGRES:
        return None
    home = Path(home).resolve()
    if home not in _schemas:
        _schemas[home] = f"test_{uuid.uuid4().hex}"
        execute(f"CREATE SCHEMA {_schemas[home]}")
    query = {"options": f"-csearch_path={_schemas[home]}", "application_name": _schemas[home]}
    return make_url(POSTGRES).update_query_dict(query).render_as_string(hide_password=False)


def drop_schemas():
    while _schemas:
        execute(f"DROP SCHEMA {_schemas.popitem()[1]} CASCADE")


def execute(statement):
    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        connection.execute(statement)
