"""A team's ordinary A/B tests."""

import typer

commands = typer.Typer()
