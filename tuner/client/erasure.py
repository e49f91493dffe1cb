"""Erasing units and pruning old rows."""

from collections.abc import Iterable

from tuner.client.connection import Connection, Day, as_day, as_ids, path_of
from tuner.client.uploads import Rows, post_file, wait_for_results
from tuner.errors import Unavailable
from tuner.ingest import models as data


class Erasure(Connection):
    def erase(self, program: str, unit_ids: Iterable[str | int], *, wait: bool = True) -> data.Erasure:
        """Remove units' rows for good, and leave them out of whatever is sent later."""
        listed = as_ids(unit_ids, " For a file or a DataFrame, call erase_file.")
        answer = self.call(data.Erasure, "POST", path_of(program, "erasures"), {"unit_ids": listed})
        return self._awaited(program, answer) if wait else answer

    def erase_file(self, program: str, rows: Rows, *, wait: bool = True) -> data.Erasure:
        """The same for the `unit_id` column of a file or a DataFrame."""
        answer = post_file(self, data.Erasure, path_of(program, "erasures", "file"), rows)
        return self._awaited(program, answer) if wait else answer

    def prune(self, program: str, before: Day, *, dry_run: bool = False) -> data.Pruned:
        """Delete the unit rows before a date for good. Results stay as they are."""
        return self.call(data.Pruned, "POST", path_of(program, "prune"), {"before": as_day(before), "dry_run": dry_run})

    def _awaited(self, program: str, answer: data.Erasure) -> data.Erasure:
        if not answer.stale:
            return answer
        try:
            wait_for_results(self, program)
        except Unavailable:
            raise Unavailable(
                f"Erasure {answer.id} is recorded and the server will keep at it, but it has not finished. "
                f"Check the alerts of {program}."
            ) from None
        return self.read(data.Erasure, program, "erasures", answer.id)
