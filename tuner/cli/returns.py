"""What tuning has earned."""

import typer

commands = typer.Typer()
