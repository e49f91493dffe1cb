"""What tuning has earned."""

from fastapi import APIRouter

from tuner.returns import models as api
from tuner.returns import report
from tuner.schemas import OBJECTIVE
from tuner.web.calls import Reading, SignedIn

router = APIRouter(tags=["returns"])


@router.get("/programs/{program}/returns")
def get_returns(call: Reading, metric: str = OBJECTIVE) -> api.Returns:
    """The gain of today's values over the starting ones."""
    return report.returns(call.home, call.program, metric)


@router.get("/returns")
def list_returns(call: SignedIn) -> api.Portfolio:
    """The objective's return in every program that the token may read."""
    return report.portfolio(call.home, [name for name in call.home.program_names() if call.caller.may(name, "read")])
