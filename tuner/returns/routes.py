"""What tuning has earned."""

from fastapi import APIRouter

from tuner.returns import models as api
from tuner.returns import report
from tuner.schemas import OBJECTIVE
from tuner.web.calls import Reading

router = APIRouter(tags=["returns"])


@router.get("/programs/{program}/returns")
def get_returns(call: Reading, metric: str = OBJECTIVE) -> api.Returns:
    """The gain of today's values over the starting ones."""
    return report.returns(call.home, call.program, metric)
