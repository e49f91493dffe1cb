"""Evidence laid out for plotting, and a link to the pages that plot it."""

from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from tuner.evidence import matrix, response
from tuner.programs import passes
from tuner.schemas import plots as api
from tuner.schemas.access import SignInLink
from tuner.schemas.programs import OBJECTIVE
from tuner.web.access import Named, Reading, SignedIn, bearer

router = APIRouter(tags=["pages"])


@router.get("/programs/{program}/matrix", response_model=api.Matrix)
def get_matrix(call: Reading, view: Annotated[api.MatrixView, Query()]) -> Response:
    """The trajectories as one array a line, over a shared calendar."""
    frame, rows = matrix.matrix(call.home, call.program, view)
    cells = ((b"," if place else b"") + to_json(row)[1:-1] for place, row in enumerate(rows))
    return StreamingResponse(
        chain([to_json(frame)[:-1] + b',"cells":['], cells, [b"]}"]), media_type="application/json"
    )


@router.get("/programs/{program}/parameters/{name}/curve")
def get_curve(call: Reading, name: Named, metric: str = OBJECTIVE) -> api.ResponseCurve:
    return response.response(call.home, call.program, name, metric)


@router.post("/sign-in-links", status_code=201)
def issue_sign_in_link(call: SignedIn, token_digest: Annotated[str, Depends(bearer)], request: Request) -> SignInLink:
    """It signs one browser in as the caller, within an hour."""
    path = passes.link_path(call.home, token_digest)
    return SignInLink(path=path, url=str(request.base_url).rstrip("/") + path)
