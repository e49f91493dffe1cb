"""Opening the pages, signed in."""

import os
import sys
import webbrowser
from typing import TYPE_CHECKING

import typer

from tuner.cli.options import connect

if TYPE_CHECKING:
    from tuner.client import Client

commands = typer.Typer()


@commands.command("open")
def open_() -> None:
    """Open the pages in a browser, signed in as your token."""
    show(connect())


def show(client: "Client", page: str = "") -> None:
    """A link works once, so the browser gets one of its own and the printed one stays good."""
    suffix = f"?next={page}" if page else ""
    typer.echo(f"Sign in with this link, which works once within an hour:\n  {client.sign_in_link()}{suffix}")
    if _at_a_desktop():
        webbrowser.open(client.sign_in_link() + suffix)


def _at_a_desktop() -> bool:
    """Elsewhere, `webbrowser` would start a text browser in the terminal and wait for it."""
    has_screen = sys.platform in ("darwin", "win32") or not {"DISPLAY", "WAYLAND_DISPLAY"}.isdisjoint(os.environ)
    return has_screen and sys.stdout.isatty()
