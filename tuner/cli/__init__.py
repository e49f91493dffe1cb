"""The `tuner` command. Each feature brings its commands, and imports what is slow inside them."""

import sys
from collections.abc import Sequence

import typer

from tuner.cli import backup, serve
from tuner.cli.help import GroupedHelp
from tuner.errors import TunerError
from tuner.features import parts
from tuner.terminal import output

app = typer.Typer(
    cls=GroupedHelp,
    help="Tune a product's numeric parameters on live traffic. Start with `tuner demo`.",
    epilog="Commands call the server at TUNER_URL (default http://127.0.0.1:8000) with the token in TUNER_TOKEN.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in (serve, backup, *parts("commands")):
    app.add_typer(module.commands)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="tuner")
    except TunerError as error:
        typer.echo(f"Error: {output.printable(error)}", err=True)
        sys.exit(1)
