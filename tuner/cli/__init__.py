"""The `tuner` command. Each module brings a group of commands, and imports what is slow inside them."""

import sys
from collections.abc import Sequence

import typer

from tuner.cli import serve
from tuner.errors import TunerError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in (serve,):
    app.add_typer(module.commands)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="tuner")
    except TunerError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
