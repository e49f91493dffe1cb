"""Reducing unit rows where they lie, and sending only Moments."""

import tempfile
from importlib.util import find_spec
from pathlib import Path

from tuner.client.connection import Connection, path_of
from tuner.errors import Conflict
from tuner.ingest.models import Upload


def send_reduction(
    server: Connection, program: str, path: str, period: int | None, spark: str | None, mode: str
) -> Upload:
    _require_our_analysis()
    from tuner.compute import remote, sources, wire
    from tuner.compute.plan import ReductionRequest
    from tuner.compute.spark import reduce_on_spark

    request = server.read(ReductionRequest, program, "plan", period=period)
    wire.require_format(request.plan.format)
    files = sources.files_under(path, request)
    manifest, reduction, ids = reduce_on_spark(spark, request, files) if spark else remote.reduce_here(request, files)
    with tempfile.TemporaryFile() as body:
        wire.write(manifest, reduction, body)
        body.seek(0)
        headers = {"Content-Type": wire.MEDIA_TYPE}
        done = server.parse(Upload, server.request("POST", path_of(program, "reductions"), body, headers, mode=mode))
    named = [f"These extreme units were limited, and their ids were not sent: {', '.join(map(repr, ids))}."]
    return done.model_copy(update={"notes": done.notes + named}) if ids else done


def _require_our_analysis() -> None:
    """A script's own folder comes first on the path, so an `analysis.py` there would be run in place of our package."""
    found, ours = find_spec("analysis"), Path(__file__).resolve().parents[2] / "analysis"
    if found and found.origin and Path(found.origin).resolve().parent != ours:
        raise Conflict(
            f"{found.origin} hides the `analysis` package of weather-stations, which reduces the rows. "
            "Rename that file, or use the command `tuner reduce`."
        )
