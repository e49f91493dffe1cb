"""Excluding units, such as bots and test accounts. Their rows are kept, and no longer measured."""

from collections.abc import Collection, Sequence

from tuner.errors import InvalidInput
from tuner.ingest.models import MOST_EXCLUDED, ExcludedUnits
from tuner.programs.records import Edit, editing
from tuner.store.home import Home


def set_excluded(home: Home, name: str, unit_ids: Sequence[str], excluded: bool, actor: str) -> ExcludedUnits:
    with editing(home, name, actor) as edit:
        held = set(edit.program.excluded_units)
        if not excluded and (unknown := set(unit_ids) - held):
            raise InvalidInput(f"{min(unknown)!r} is not excluded. List the excluded units to see how it is spelled.")
        wanted = held | set(unit_ids) if excluded else held - set(unit_ids)
        if len(wanted) > MOST_EXCLUDED:
            raise InvalidInput(f"At most {MOST_EXCLUDED:,} units can be excluded. Filter them out before sending.")
        if wanted != held:
            _store(edit, wanted)
            # No id is logged, or it would outlive an erasure.
            edit.log("exclude units" if excluded else "include units", f"{len(wanted ^ held):,} ids")
            edit.outdate_reviews("its evidence was restated, as the excluded units changed")
    return ExcludedUnits(unit_ids=sorted(wanted))


def forget(edit: Edit, erased: Collection[str]) -> None:
    if erased:
        _store(edit, set(edit.program.excluded_units).difference(erased))


def _store(edit: Edit, unit_ids: Collection[str]) -> None:
    edit.row.excluded_units = sorted(unit_ids)
    edit.row.stale = edit.row.stale or edit.program.data_through is not None
