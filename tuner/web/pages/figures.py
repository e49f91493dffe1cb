"""Descriptions of charts, in the form that static/charts.js draws."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from analysis.arrays import Z95
from tuner.programs.state import Post
from tuner.schemas.plots import Reading, ResponseCurve
from tuner.schemas.programs import OBJECTIVE, Parameter, Pull
from tuner.schemas.reviews import Curve, Move

Chart = dict[str, Any]


def response_chart(found: ResponseCurve, parameter: Parameter) -> Chart | None:
    marks = {"now": found.value, "start": parameter.start}
    return _curve(found.curve, parameter, found.readings, marks) if found.curve else None


def move_chart(move: Move, parameter: Parameter, period: int | None, post: Post | None) -> Chart | None:
    """`post` is the station as it ran when the review's evidence was gathered."""
    if move.curve is None:
        return None
    row = next((row for row in move.evidence if row.metric == OBJECTIVE), None)
    readings = []
    if row and post and period:
        offset = float(np.interp(post.current, move.curve.values, move.curve.mean))
        readings = [
            Reading.model_validate(
                dict(effect)
                | {"period": period, "bucket": side, "value": getattr(post, side), "against": post.current}
                | {"height": effect.estimate + offset}
            )
            for side in ("low", "high")
            if (effect := getattr(row, side))
        ]
    return _curve(move.curve, parameter, readings, {"from": move.from_, "to": move.to})


def history_chart(found: ResponseCurve, parameter: Parameter, pulls: Sequence[Pull], today: date) -> Chart | None:
    if not found.history:
        return None
    last = found.history[-1]
    days = [*(one.starts_on.toordinal() for one in found.history), max(today, last.starts_on).toordinal() + 1]
    dates = [date.fromordinal(day).isoformat() for day in days]
    lines = [
        {"type": "line", "step": True, "label": bucket, "colour": bucket, "dash": bucket == "low", "x": dates}
        | {"y": [getattr(one, bucket) for one in (*found.history, last)]}
        for bucket in ("low", "current", "high")
    ]
    if pulls:
        marks = {"x": [pull.since.isoformat() for pull in pulls], "y": [pull.after for pull in pulls]}
        lines.append({"type": "points", "label": "pulled in", "colour": "minus"} | marks)
    return {"x": {"format": "date"}, "y": {"log": parameter.scale == "log", "zero": False}, "layers": lines}


def _curve(curve: Curve, parameter: Parameter, readings: Sequence[Reading], marks: dict[str, float]) -> Chart:
    """Only the stretch near what was served: far from it the band is so wide that it would flatten the rest."""
    near = [*(one.value for one in readings), *marks.values()]
    first, last = np.searchsorted(curve.values, [min(near), max(near)])
    shown = slice(max(first - 2, 0), last + 3)
    band = {"lower": curve.lower[shown], "upper": curve.upper[shown]}
    layers: list[Chart] = [
        {"type": "line", "label": "curve", "colour": "current", "x": curve.values[shown], "y": curve.mean[shown]} | band
    ]
    for bucket in ("low", "high"):
        if own := [one for one in readings if one.bucket == bucket]:
            layers.append(
                {
                    "type": "points",
                    "label": f"{bucket} bucket",
                    "colour": bucket,
                    "hollow": bucket == "low",
                    "x": [one.value for one in own],
                    "y": [one.height for one in own],
                    "lower": [one.height - Z95 * one.se for one in own],
                    "upper": [one.height + Z95 * one.se for one in own],
                }
            )
    distinct = {at: label for label, at in reversed(marks.items())}
    layers += [{"type": "rule", "x": at, "label": label} for at, label in distinct.items()]
    log = parameter.scale == "log" and curve.values[0] > 0
    return {"x": {"log": log}, "y": {"format": "percent"}, "layers": layers}
