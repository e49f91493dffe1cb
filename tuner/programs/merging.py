"""A program's file against the one applied before it, so that only what was edited in it takes effect.

Whatever else differs from the program was changed since by a review or by hand, and stays.
"""

from typing import Any

from pydantic import BaseModel

from tuner.programs.models import ProgramFile, ProgramSettings, implied_defaults

Fields = dict[str, Any]


def as_written(file: BaseModel) -> Fields:
    return file.model_dump(mode="json", exclude_unset=True)


def entries(file: Fields, section: str) -> dict[str, Fields]:
    return {entry["name"]: entry for entry in file.get(section, ())}


def edits(last: Fields, now: BaseModel) -> Fields:
    """The fields that have another value, or are newly spelled out: adding `weight = 0` is an edit too."""
    return {
        field: value
        for field, value in now.model_dump(mode="json").items()
        if (last[field] != value if field in last else field in now.model_fields_set)
    }


def with_edits(live: Fields, edited: Fields, given: set[str]) -> Fields:
    """An edit brings the defaults that it implies, for the settings that are not `given` with it."""
    implied = implied_defaults({field: value for field, value in edited.items() if live[field] != value})
    return live | {field: implied[field] for field in implied.keys() - given} | edited


def merged_settings(last: Fields, file: ProgramFile, settings: ProgramSettings) -> Fields:
    """The program's settings with the file's edits. Together they may not be valid."""
    live = settings.model_dump(mode="json")
    metrics, listed = entries(live, "metrics"), entries(last, "metrics")
    merged = []
    for metric in file.metrics:
        edited, kept = edits(listed.pop(metric.name, {}), metric), metrics.pop(metric.name, None)
        if kept or edited:
            merged.append((kept or as_written(metric)) | edited)
    merged += [metric for name, metric in metrics.items() if name not in listed]  # no file has had these
    edited = {field: value for field, value in edits(last, file).items() if field in live}
    return with_edits(live, edited, file.model_fields_set) | {"metrics": merged}
