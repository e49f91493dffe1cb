"""Commands that open a home instead of calling a server."""

import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.errors import InvalidInput, explain

if TYPE_CHECKING:
    from tuner.settings import Settings

commands = typer.Typer()
HomeFolder = Annotated[
    Path | None, typer.Option("--home", metavar="DIR", help="Where data is kept. Default: TUNER_HOME or tuner-home.")
]


def settings_from(**options: Any) -> "Settings":
    """The options that were given, over the TUNER_* variables."""
    from pydantic import ValidationError

    from tuner.settings import Settings

    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        sources = {name: f"--{name}" if name in given else f"TUNER_{name.upper()}" for name in Settings.model_fields}
        problems = [{**problem, "loc": [sources[str(problem["loc"][0])]]} for problem in error.errors()]
        raise InvalidInput(explain(problems)) from None


@commands.command()
def serve(
    home: HomeFolder = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    rehearse: Annotated[
        str | None, typer.Option(metavar="DATE", help="Start a new home whose clock moves only when told to.")
    ] = None,
) -> None:
    """Run the service, creating or migrating its home."""
    from tuner.access import sessions, tokens
    from tuner.logs import log_as_json
    from tuner.server import Server, listen

    settings = settings_from(home=home, rehearse=rehearse)
    with listen(host, port) as listener:
        server = Server(settings, listener)
        typer.echo(f"Serving {settings.home}{' as a rehearsal' if server.home.rehearsal else ''} at {server.url}")
        if token := tokens.issue_admin(server.home, only_if_none=True):
            typer.echo("This admin token is shown only once. `tuner admin-token` resources a lost one.")
            typer.echo(f"  export TUNER_URL={server.url}\n  export TUNER_TOKEN={token}")
            typer.echo("Sign in with this link, which works once within an hour. `tuner open` makes another.")
            typer.echo(f"  {server.url}{sessions.link_path(server.home, tokens.digest(token))}")
        log_as_json(settings.log_level)
        # The server finishes its requests and then passes the signal on. That stop is a clean one.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        server.run()


@commands.command()
def admin_token(home: HomeFolder = None) -> None:
    """Print a new admin token, and revoke the one made before."""
    from tuner.access import tokens
    from tuner.server import opening
    from tuner.store.home import Home, require_home

    settings = settings_from(home=home)
    with opening(settings):
        require_home(settings)
        with closing(Home(settings)) as opened:
            typer.echo(tokens.issue_admin(opened, only_if_none=False))
