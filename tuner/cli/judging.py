"""Evidence to judge a result by: reference classes, segments and notes."""

import typer

commands = typer.Typer()
