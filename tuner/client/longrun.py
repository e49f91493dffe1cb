"""Tuning for the long run: conversion factors, the observational estimate and trends."""

from tuner.client.connection import Connection
from tuner.longrun import models as api


class LongRun(Connection):
    def long_run(
        self, program: str, *, final: str | None = None, engagement: str | None = None, activity: str | None = None
    ) -> api.LongRun:
        """Conversion factors, the weights they imply, the observational estimate and the trends."""
        return self.read(api.LongRun, program, "long-run", final=final, engagement=engagement, activity=activity)
