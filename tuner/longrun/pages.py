"""Tuning for the long run: conversion factors, the observational estimate and trends."""

from collections import Counter

from fastapi import APIRouter, Request, Response

from tuner.longrun import routes
from tuner.longrun.models import Conversion
from tuner.web.calls import Reading
from tuner.web.rendering import Chart, render

router = APIRouter()
COLOURS = ("low", "high", "plus", "minus")
MOST_CHARTS = 6


@router.get("/programs/{program}/long-run")
def long_run(request: Request, call: Reading, final: str | None = None) -> Response:
    found = routes.get_long_run(call, final)
    return render(request, "long_run.html", found=found, charts={one.final: _charts(one) for one in found.conversions})


def _charts(found: Conversion) -> dict[str, Chart]:
    plotted = [name for name in found.factors if found.points and name in found.points[0].effects]
    plotted.sort(key=lambda name: -found.factors[name].significant)
    return {name: _scatter(found, name) for name in plotted[:MOST_CHARTS]}


def _scatter(found: Conversion, metric: str) -> Chart:
    """The final effect, less what the other metrics' factors account for, against this metric's."""
    factors = {name: one.estimate for name, one in found.factors.items() if one.estimate is not None}
    own = factors.pop(metric, None)
    commonest = [group for group, _ in Counter(point.group for point in found.points).most_common(len(COLOURS))]
    colours = dict(zip(commonest, COLOURS, strict=False))
    layers: dict[str, Chart] = {}
    for point in sorted(found.points, key=lambda point: point.effects[metric]):
        label = point.group if point.group in colours else "other classes"
        blank = {"type": "points", "label": label, "colour": colours.get(label, "muted"), "x": [], "y": []}
        layer = layers.setdefault(label, blank)
        layer["x"].append(point.effects[metric])
        layer["y"].append(point.effects[found.final] - sum(by * point.effects[name] for name, by in factors.items()))
    ends = [pick(point.effects[metric] for point in found.points) for pick in (min, max)]
    lines = [
        {"type": "line", "label": label, "colour": colour, "dash": label == "naive", "x": ends}
        | {"y": [slope * end for end in ends]}
        for label, colour, slope in (("factor", "current", own), ("naive", "muted", found.factors[metric].naive))
        if slope is not None
    ]
    return {"x": {"format": "percent"}, "y": {"format": "percent"}, "layers": [*layers.values(), *lines]}
