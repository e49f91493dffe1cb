"""What tuning has earned."""

from tuner.client.connection import Connection


class Returns(Connection):
    pass
