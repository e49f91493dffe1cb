"""Reducing unit rows where they lie, and sending only Moments."""

from tuner.client.connection import Connection


class Reducing(Connection):
    pass
