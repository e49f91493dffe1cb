"""Descriptions of charts, in the form that static/charts.js draws."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from analysis.arrays import Z95
from tuner.evidence.models import Curve
from tuner.plots.models import ResponseCurve, SideReading
from tuner.programs.models import Parameter, Pull
from tuner.web.rendering import Chart


def response_chart(found: ResponseCurve, parameter: Parameter) -> Chart | None:
    marks = {"now": found.value, "start": parameter.start}
    return curve_chart(found.curve, parameter, found.readings, marks) if found.curve else None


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


def curve_chart(curve: Curve, parameter: Parameter, readings: Sequence[SideReading], marks: dict[str, float]) -> Chart:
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
