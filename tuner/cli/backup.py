"""Backing up and restoring a home. Both open it directly, as `tuner serve` does."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuner.cli.serve import HomeFolder, settings_from
from tuner.formats import count

if TYPE_CHECKING:
    from tuner.store.backup import BackupManifest

commands = typer.Typer()
File = Annotated[Path, typer.Argument(metavar="FILE", help="The backup, a zip file.")]


@commands.command()
def backup(file: File, home: HomeFolder = None) -> None:
    """Save a home as one file, while its server runs or not."""
    from tuner.server import opening
    from tuner.store.backup import back_up

    settings = settings_from(home=home)
    with opening(settings):
        typer.echo(f"Saved {_contents(back_up(settings, file))} in {file}.")


@commands.command()
def restore(file: File, home: HomeFolder = None) -> None:
    """Make a new home from a backup, on SQLite or at TUNER_DATABASE_URL."""
    from tuner.server import opening
    from tuner.store import backup

    settings = settings_from(home=home)
    with opening(settings):
        typer.echo(f"Restored {_contents(backup.restore(settings, file))} in {settings.home}.")


def _contents(manifest: "BackupManifest") -> str:
    return f"{count(manifest.rows['program'], 'program')} as of {manifest.taken_at}"
