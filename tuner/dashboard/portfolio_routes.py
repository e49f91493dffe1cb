"""Programs side by side: the return of each one's tuning, and of its imported A/B tests."""

from fastapi import APIRouter

from tuner.abtests.stored import returns_of
from tuner.programs.records import load
from tuner.returns.models import Portfolio, ProgramReturn, TestsReturn
from tuner.returns.report import account_of
from tuner.schemas import OBJECTIVE
from tuner.store.home import Home
from tuner.web.calls import SignedIn

router = APIRouter(tags=["returns"])


@router.get("/returns")
def list_returns(call: SignedIn) -> Portfolio:
    """The objective's return in every program that the token may read."""
    names = [name for name in call.home.program_names() if call.caller.may(name, "read")]
    return Portfolio(programs=[_of_program(call.home, name) for name in names])


def _of_program(home: Home, name: str) -> ProgramReturn:
    program = load(home, name)
    account, tests = account_of(home, program, OBJECTIVE), returns_of(home, program)
    return ProgramReturn(
        **dict(account.headline),
        program=name,
        series=account.series,
        tests=tests and TestsReturn.model_validate(tests, from_attributes=True),
    )
