"""Evidence laid out for plotting, and a link to the pages that plot it."""

from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from tuner.plots import matrix, response
from tuner.plots import models as api
from tuner.schemas import OBJECTIVE
from tuner.web.calls import Named, Reading

router = APIRouter(tags=["pages"])


@router.get("/programs/{program}/matrix", response_model=api.Matrix)
def get_matrix(call: Reading, view: Annotated[api.MatrixView, Query()]) -> Response:
    """The trajectories as one array a line, over a shared calendar."""
    frame, rows = matrix.matrix(call.home, call.program, view)
    cells = ((b"," if index else b"") + to_json(row)[1:-1] for index, row in enumerate(rows))
    return StreamingResponse(
        chain([to_json(frame)[:-1] + b',"cells":['], cells, [b"]}"]), media_type="application/json"
    )


@router.get("/programs/{program}/parameters/{name}/curve")
def get_curve(call: Reading, name: Named, metric: str = OBJECTIVE) -> api.ResponseCurve:
    return response.response(call.home, call.program, name, metric)
