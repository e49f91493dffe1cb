"""Tuning for the long run: conversion factors, the observational estimate and trends."""

from tuner.client.connection import Connection


class LongRun(Connection):
    pass
