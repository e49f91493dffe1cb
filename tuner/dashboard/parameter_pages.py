"""A program's parameters, each one's curve and history, and the change freeze."""

from fastapi import APIRouter, Request, Response

from tuner.interpretation.notes import list_notes
from tuner.plots import charts
from tuner.plots.response import response
from tuner.programs import routes
from tuner.programs.models import Freeze, NewParameter, Pause, When
from tuner.schemas import OBJECTIVE
from tuner.web.calls import Administering, Approving, Named, Reading
from tuner.web.forms import Form, attempt, go
from tuner.web.rendering import render

router = APIRouter(prefix="/programs/{program}")


@router.get("/parameters")
def listing(request: Request, call: Reading) -> Response:
    stations = call.program.stations(call.program.today).stations if call.program.started else []
    return render(request, "parameters.html", today={one.parameter: one.state for one in stations})


@router.post("/parameters")
def register(request: Request, call: Administering, form: Form) -> Response:
    def act() -> Response:
        when = _when(form)
        added = routes.register_parameter(call, NewParameter.model_validate(form), when)
        served = "tomorrow" if when == "tomorrow" or not call.program.started else "the next approval"
        return go(request, f"/programs/{call.name}/parameters", f"Registered {added.name}. It is served from {served}.")

    return attempt(request, act, lambda: listing(request, call))


@router.get("/parameters/{name}")
def parameter(request: Request, call: Reading, name: Named, metric: str = OBJECTIVE) -> Response:
    found, one = response(call.home, call.program, name, metric), call.program.parameter(name)
    pulls = [pull for pull in call.program.pulls if pull.parameter == name]
    return render(
        request,
        "parameter.html",
        parameter=one,
        notes=list_notes(call.home, call.program, "parameter", name).notes,
        found=found,
        curve=charts.response_chart(found, one),
        pulls=pulls,
        history=charts.history_chart(found, one, pulls, call.program.today),
    )


@router.post("/parameters/{name}/pause")
def pause(request: Request, call: Approving, name: Named, form: Form) -> Response:
    def act() -> Response:
        paused = routes.pause_parameter(call, name, Pause.model_validate(form))
        said = f"Paused {name}. Everybody now gets {paused.value}. {paused.cancelled or ''}".strip()
        return go(request, _address(call, name), said)

    return attempt(request, act, lambda: parameter(request, call, name))


@router.post("/parameters/{name}/resume")
def resume(request: Request, call: Approving, name: Named, form: Form) -> Response:
    def act() -> Response:
        routes.resume_parameter(call, name, _when(form))
        return go(request, _address(call, name), f"{name} resumes with the next period.")

    return attempt(request, act, lambda: parameter(request, call, name))


@router.post("/freeze")
def freeze(request: Request, call: Approving, form: Form) -> Response:
    def act() -> Response:
        routes.set_freeze(call, Freeze.model_validate(form))
        return go(request, f"/programs/{call.name}/parameters")

    return attempt(request, act, lambda: listing(request, call))


@router.post("/freeze/lift")
def lift_freeze(request: Request, call: Administering) -> Response:
    routes.lift_freeze(call)
    return go(request, f"/programs/{call.name}/parameters", "The freeze is lifted.")


def _when(form: dict[str, str]) -> When:
    return "tomorrow" if form.pop("tomorrow", None) else "next_approval"


def _address(call: Reading, name: str) -> str:
    return f"/programs/{call.name}/parameters/{name}"
