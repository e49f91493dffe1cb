"""Evidence to judge a result by: reference classes, segments and notes."""

from tuner.client.connection import Connection


class Judging(Connection):
    pass
