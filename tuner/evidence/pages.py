"""Pairs of stations as a heat map, and one pair's nine groups."""

from fastapi import APIRouter, Request, Response

from tuner.evidence import interactions
from tuner.schemas import OBJECTIVE
from tuner.web.calls import Reading
from tuner.web.rendering import render

router = APIRouter(prefix="/programs/{program}/interactions")

MOST_PARAMETERS = 30  # on the map: those of the clearest pairs
MOST_PAIRS = 5000


@router.get("")
def heat_map(request: Request, call: Reading, metric: str = OBJECTIVE, first: str = "", second: str = "") -> Response:
    found = interactions.interactions(call.home, call.program, None, metric, 0, MOST_PAIRS)
    paired = list(dict.fromkeys(name for one in found.interactions for name in one.parameters))
    pairs = {order: one for one in found.interactions for order in (one.parameters, one.parameters[::-1])}
    table = interactions.table(call.home, call.program, first, second, metric, None) if first else None
    return render(
        request,
        "interactions.html",
        metric=metric,
        found=found,
        names=[one.name for one in call.program.parameters if one.name in paired[:MOST_PARAMETERS]],
        left_out=len(paired[MOST_PARAMETERS:]),
        pairs=pairs,
        # Against the noise too, so that a map of nothing stays pale.
        hottest=max((max(abs(e.shrunk), 4 * e.se) for one in found.interactions if (e := one.effect)), default=1),
        table=table,
    )
