"""Reducing unit rows where they lie, and sending only Moments."""

import typer

commands = typer.Typer()
