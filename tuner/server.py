"""The service on a port."""

import errno
import gc
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from alembic.util import CommandError
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from analysis.estimation.tally import one_thread
from tuner.app import create_app
from tuner.errors import Conflict, InvalidInput, Unavailable
from tuner.settings import Settings
from tuner.store.home import Home


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes a free one. Raises Conflict if the port is busy."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Conflict(f"Port {port} on {host} is in use. Stop what holds it, or choose another --port.") from None
        cause = str(error.strerror).partition(" (while")[0]
        raise InvalidInput(f"Cannot listen on {host} port {port}: {cause}. Check --host and --port.") from None
    # Connections inherit this. Without it, each answer on a kept connection waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def opening(settings: Settings) -> Iterator[None]:
    """Turns the ways a home can fail to open into one sentence each."""
    try:
        yield
    except OSError as error:
        raise InvalidInput(f"Cannot use {settings.home} as a home: {error.strerror}. Choose another --home.") from None
    except CommandError as error:
        raise Conflict(f"Cannot migrate {settings.home}: {error}. If a newer version wrote it, upgrade.") from None
    except (SQLAlchemyError, ModuleNotFoundError) as error:
        cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
        source = "TUNER_DATABASE_URL" if settings.database_url else settings.home
        raise Unavailable(f"Cannot open the database: {cause}. Check {source}.") from None


class Server:
    """Opens the home at once. Requests wait on the socket until it is run."""

    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        with opening(settings):
            app = create_app(settings)
        self.home: Home = app.state.home
        host, port = listener.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        self._listener = listener
        # No access log: paths hold unit ids and serve tokens.
        # Idle connections outlast those of clients and proxies, or a request could race with their closing.
        self._uvicorn = uvicorn.Server(
            uvicorn.Config(app, access_log=False, log_config=None, timeout_graceful_shutdown=30, timeout_keep_alive=75)
        )

    def run(self) -> None:
        """Serves until interrupted."""
        # By default a busy thread keeps the interpreter for 5 ms at a time, and every request for values would feel it.
        sys.setswitchinterval(0.0002)
        # A full collection walks every imported module, and stops all threads while it does.
        gc.freeze()
        with one_thread():
            self._uvicorn.run([self._listener])

    @contextmanager
    def in_background(self) -> Iterator[None]:
        thread = threading.Thread(target=self.run, name="server", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._uvicorn.should_exit = True
            thread.join()
