"""Real servers on loopback, each forked from a process that has imported everything, so that a start is cheap."""

import logging
import multiprocessing
import os
import resource

import httpx

from tests.live import seeded_salts, settings_for
from tests.service import TOKEN, Service
from tuner.programs import periods
from tuner.programs.records import load
from tuner.server import Server, listen

LONG = bool(os.environ.get("LONG_FAULTS"))
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([__name__, "psycopg", "statsmodels.stats.multitest", "statsmodels.stats.power"])


class Process(Service):
    """`salts.value` seeds the next salt. `was_stale` says whether it found a refresh unfinished."""

    def __init__(self, home, memory=None, **settings):
        self.salts = FORKS.RawValue("q", 0)
        ours, theirs = FORKS.Pipe()
        self.process = FORKS.Process(
            target=_serve, args=(settings_for(home, **settings), self.salts, memory, theirs), daemon=True
        )
        self.process.start()
        theirs.close()
        self.url, self.was_stale = ours.recv()
        headers = {"authorization": f"Bearer {TOKEN}"}
        super().__init__(httpx.Client(base_url=self.url, headers=headers, timeout=120, verify=False, trust_env=False))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.kill()
        self.process.join()
        self.http.close()


def _serve(settings, salts, memory, parent):
    def new_salt():
        salts.value += 1
        return seeded_salts(salts.value)()

    periods.new_salt = new_salt
    logging.basicConfig(level=logging.ERROR)
    if memory:
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    server = Server(settings, listen("127.0.0.1", 0))
    parent.send((server.url, any(load(server.home, name).stale for name in server.home.program_names())))
    server.run()
