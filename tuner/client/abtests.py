"""A team's ordinary A/B tests."""

from tuner.client.connection import Connection


class ABTests(Connection):
    pass
