"""Tuning for the long run: conversion factors, the observational estimate and trends."""

import typer

commands = typer.Typer()
