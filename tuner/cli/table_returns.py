"""The returns of a table of A/B tests, with no server."""

import typer

commands = typer.Typer()
