"""Reducing unit rows where they lie, and sending only Moments."""

import os
import tempfile
from typing import Literal

from tuner.client.connection import Connection, path_of
from tuner.ingest.models import Upload


class Reducing(Connection):
    def reduce(
        self,
        program: str,
        path: str | os.PathLike[str],
        *,
        period: int | None = None,
        spark: str | None = None,
        mode: Literal["new", "replace"] = "new",
    ) -> Upload:
        """Reduce a period's rows in a file or a folder, here or on the Spark at that URL. By default, yesterday's."""
        from tuner.compute import remote, sources, wire
        from tuner.compute.plan import ReductionRequest
        from tuner.compute.spark import reduce_on_spark

        order = self.read(ReductionRequest, program, "plan", period=period)
        wire.require_format(order.plan.format)
        files = sources.files_under(os.fspath(path), order)
        manifest, reduction, ids = reduce_on_spark(spark, order, files) if spark else remote.reduce_here(order, files)
        with tempfile.TemporaryFile() as body:
            wire.write(manifest, reduction, body)
            body.seek(0)
            headers = {"Content-Type": wire.MEDIA_TYPE}
            done = self.parse(Upload, self.request("POST", path_of(program, "reductions"), body, headers, mode=mode))
        named = [f"These extreme units were limited, and their ids were not sent: {', '.join(map(repr, ids))}."]
        return done.model_copy(update={"notes": done.notes + named}) if ids else done
