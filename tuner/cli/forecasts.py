"""What people expected, scored against what happened."""

import typer

commands = typer.Typer()
