"""The arguments that commands share, and their way to the server."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tuner.client import Client

Program = Annotated[str, typer.Argument(metavar="PROGRAM", help="The program's name.")]
Json = Annotated[bool, typer.Option("--json", help="Print the API's JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Note = Annotated[str, typer.Option(help="Why, for the audit log.")]
Period = Annotated[int | None, typer.Option(metavar="N", help="Default: the latest with data.")]
Tomorrow = Annotated[
    bool, typer.Option("--tomorrow", help="Start a new period tomorrow, instead of waiting for the next approval.")
]


def connect() -> "Client":
    from tuner.client import Client

    return Client()


def group(parent: typer.Typer, name: str, help: str) -> typer.Typer:
    child = typer.Typer(help=help, no_args_is_help=True)
    parent.add_typer(child, name=name)
    return child
