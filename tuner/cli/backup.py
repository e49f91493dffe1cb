"""Backing up and restoring a home."""

import typer

commands = typer.Typer()
