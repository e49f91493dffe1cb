"""The demo: a server of its own, a simulated year, and the truth to judge it by."""

import shlex
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tuner.access import commands as site
from tuner.errors import Conflict
from tuner.terminal import output

if TYPE_CHECKING:
    from socket import socket

    from tuner.client import Client
    from tuner.demo.year import Month
    from tuner.returns.models import Returns

commands = typer.Typer()


@commands.command()
def demo(
    serve: Annotated[bool, typer.Option(help="Keep serving afterwards, with a review waiting.")] = True,
    home: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder to keep. Default: a temporary one.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Default: 8000, or a free one.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Draws the simulated users.")] = 0,
    months: Annotated[int, typer.Option(min=1, max=60, metavar="N", help="How long to tune.")] = 12,
) -> None:
    """Tune a simulated recommender for a year."""
    if home and home.exists() and (not home.is_dir() or any(home.iterdir())):
        raise Conflict(f"{home} is not empty, and simulated data must not mix with yours. Choose a new --home.")
    output.say("Tuning a simulated recommender through the real service. No real users or data.", "bold")
    from tuner.access import tokens
    from tuner.client import Client
    from tuner.demo.year import EVE, NAME
    from tuner.server import Server
    from tuner.settings import Settings

    with ExitStack() as stack:
        # Being terminated also removes the temporary home.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, lambda *_: sys.exit(143)))
        listener = stack.enter_context(_listen(port))
        folder = home or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tuner-demo-")))
        # Not Settings(...): the TUNER_* variables may point at a real database.
        server = Server(Settings.model_construct(home=folder, rehearse=EVE), listener)
        token = tokens.issue_admin(server.home, only_if_none=False)
        stack.enter_context(server.in_background())
        client = stack.enter_context(Client(server.url, token))
        last = _tune(client, months, seed)
        _print_truth(last, client.earned(NAME))
        if home:
            output.say(f"The simulated home is kept. Serve it with: tuner serve --home {shlex.quote(str(home))}")
            output.say(f"Its admin token is {token}")
        if serve:
            _invite(client, token, last.review.id)
            _wait_for_interrupt()


def _listen(port: int | None) -> "socket":
    from tuner.server import listen

    try:
        return listen("127.0.0.1", 8000 if port is None else port)
    except Conflict:
        if port is not None:
            raise
        return listen("127.0.0.1", 0)


def _tune(client: "Client", months: int, seed: int) -> "Month":
    from tuner.demo import product, year

    output.say(f"{year.USERS:,} simulated users, {len(product.START)} parameters, one review a month.")
    if months > 1:
        output.say(f"{year.LATE} joins only for the last month. A dot is a hold.")
    output.say()
    widths = {name: max(len(name), 6) for name in product.START}
    output.say("      " + " ".join(name.rjust(width) for name, width in widths.items()) + "  Truth", "bold")
    output.say("Start " + " ".join(output.number(product.START[name]).rjust(width) for name, width in widths.items()))
    before = product.START
    with output.progress() as bar:
        for month in bar.track(year.tune(client, months, seed), months, description="Simulating"):
            bar.stop()  # or the line would be printed onto the bar
            cells = [
                ("·" if month.values[name] == before[name] else output.number(month.values[name])).rjust(width)
                for name, width in widths.items()
            ]
            line = f"{' '.join(cells)} {product.true_gain(month.values):+6.1%}"
            if month.review.status == "pending":
                line = f"Review {month.review.id} is waiting for you."
            elif month.review.status == "rejected":
                line = f"Rejected. {month.review.blockers[0]}"
            output.say(f"{month.first_day:%b}   {line}")
            _print_events(month)
            before = month.values
            bar.start()
    return month


def _print_events(month: "Month") -> None:
    if sides := dict.fromkeys(f"{pull.parameter} {pull.bucket}" for pull in month.pulls):
        output.say(f"      Pulled in during burn-in: {', '.join(sides)}.", "dim")
    for review in month.early:
        output.say(f"      Clear evidence opened review {review.id} early, on {review.opened_on}.", "dim")
    if month.paused:
        output.say(f"      A guardrail's alarm paused {', '.join(month.paused)} until the approval.", "yellow")


def _print_truth(last: "Month", claim: "Returns") -> None:
    from tuner.demo import product

    gain, best = product.true_gain(last.values), product.true_gain(product.best_values())
    reports = product.true_changes(last.values)["reports"]
    assert claim.interval is not None
    lower, upper = claim.interval
    output.say()
    output.say(
        f"Claimed return {claim.estimate:+.1%} ({claim.basis}; 95% interval {lower:+.1%} to {upper:+.1%})", "bold"
    )
    output.say(
        f"True return    {gain:+.1%}, best possible {best:+.1%}: {gain / best:.0%} captured (simulated)", "bold green"
    )
    proposed = product.true_gain(last.values | {move.parameter: move.to for move in last.review.moves})
    output.say(
        f"Approving the waiting review would make it an expected {last.review.expected_return:+.1%}, "
        f"and truly {proposed:+.1%}."
    )
    output.say(f"The guardrail, reports, truly changed by {reports:+.1%}; its limit is {product.MOST_REPORTS:+.0%}.")
    output.say("The service saw only noisy rows. It was not told that tie_breaker does nothing.", "dim")


def _invite(client: "Client", token: str | None, review_id: int) -> None:
    from tuner.demo.year import NAME

    tuner = "tuner" if shutil.which("tuner") else f"{shlex.quote(sys.executable)} -m tuner"
    typer.echo(
        f"\nServing the simulated product at {client.url}. In another terminal, try:\n\n"
        f"  export TUNER_URL={client.url}\n"
        f"  export TUNER_TOKEN={token}\n"
        f"  {tuner} reviews show {NAME}\n"
        f"  {tuner} interactions {NAME}\n"
        f"  {tuner} reviews approve {NAME} {review_id}\n"
    )
    site.show(client, f"/programs/{NAME}")
    typer.echo("\nPress Ctrl+C to stop.")


def _wait_for_interrupt() -> None:
    try:
        while True:
            time.sleep(3600)
    except KeyboardInterrupt:
        typer.echo()
