"""Erasing units and pruning old rows."""

import typer

commands = typer.Typer()
