"""Erasing units and pruning old rows."""

from tuner.client.connection import Connection


class Erasure(Connection):
    pass
