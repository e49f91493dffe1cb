"""Registering, editing, pausing, resuming and retiring parameters, each within an `Edit`."""

import math

from analysis.policy import first_steps
from analysis.space import Served
from tuner.errors import Conflict, InvalidInput
from tuner.programs.models import (
    MOST_PARAMETERS,
    Change,
    NewParameter,
    Parameter,
    ParameterChange,
    State,
    When,
    require_distinct,
)
from tuner.programs.periods import open_tomorrow, pause_station
from tuner.programs.records import Edit
from tuner.programs.state import Program, can_serve, space_of, typed, with_served

RANGE = ("min", "max", "scale", "integer")
SHAPE = (*RANGE, "group")
"""What a program's file decides even once tuning has begun."""


def register(edit: Edit, new: NewParameter) -> list[Change]:
    names = [parameter.name for parameter in edit.program.parameters]
    try:
        require_distinct([*names, new.name], "The parameter")
    except ValueError as clash:
        exists = f"{edit.program.name} already has {new.name}. Edit it instead."
        raise Conflict(exists if new.name in names else str(clash)) from None
    if len(names) >= MOST_PARAMETERS:
        raise InvalidInput(f"A program can have {MOST_PARAMETERS} parameters. Put {new.name} in another.")
    numbers = dict.fromkeys(("low", "high", "start"), new.value)
    parameter = _checked(Parameter(**new.model_dump(exclude={"step"}), **numbers, state="running", edited=True))
    require_servable(parameter, new.value)
    served = _stepped(parameter, new.value, new.step) if new.step else first_steps(space_of(parameter), new.value)
    parameter = with_served(parameter, served).model_copy(update={"start": typed(parameter, new.value)})
    edit.set_parameters([parameter])
    described = f"{parameter.value} in [{parameter.min}, {parameter.max}], testing {parameter.low} and {parameter.high}"
    edit.edited("register", f"{new.name}: {described}")
    return [Change(subject=new.name, field="parameter", before=None, after=described)]


def change(edit: Edit, name: str, wanted: ParameterChange) -> list[Change]:
    """A value that new bounds leave outside moves to the nearest one. History stays as it was served."""
    regrouped = _regroup(edit, name, wanted.group) if "group" in wanted.model_fields_set else []
    if wanted.model_fields_set == {"group"}:
        return regrouped
    before = edit.program.parameter(name)
    after = _checked(before.model_copy(update=wanted.model_dump(include=set(RANGE), exclude_none=True)))
    if after.scale == "log" and (lowest := _lowest_served(edit.program, before)) <= 0:
        raise InvalidInput(f"{name} has had the value {lowest}, which has no log. Register a new parameter.")
    if wanted.value is not None:
        require_servable(after, wanted.value)
    value = space_of(after).clip(typed(after, before.value)) if wanted.value is None else wanted.value
    after = with_served(after, _stepped(after, value, wanted.step) if wanted.step else recentred(before, after, value))
    if wanted.step:  # a person's own step overrules the harm alarm
        after = after.model_copy(update={"harmful": {}})
    if not edit.program.started:
        after = after.model_copy(update={"start": after.value})
    changes = [
        Change(subject=name, field=field, before=str(getattr(before, field)), after=str(getattr(after, field)))
        for field in (*RANGE, "value", "low", "high")
        if getattr(before, field) != getattr(after, field)
    ]
    if changes:
        hand_set = before.edited or wanted.value is not None or wanted.step is not None
        edit.set_parameters([after.model_copy(update={"edited": hand_set})])
        edit.edited("edit", f"{name}: " + ", ".join(f"{c.field} {c.before} to {c.after}" for c in changes))
    return regrouped + changes


def pause(edit: Edit, name: str, value: float | None, why: str = "") -> str | None:
    """Says which scheduled move it cancels, if any."""
    parameter = edit.program.parameter(name)
    running = edit.program.period_on(edit.program.today)
    station = running.station(name) if running else None
    if value is None:
        value = space_of(parameter).clip(station.on(edit.program.today).current) if station else parameter.value
    else:
        require_servable(parameter, value)
    state = "retired" if parameter.state == "retired" else "paused"
    paused = with_served(parameter, recentred(parameter, parameter, typed(parameter, value)))
    edit.set_parameters([paused.model_copy(update={"state": state, "edited": False})])
    pause_station(edit, name, paused.value)
    cancelled = _cancel_move(edit, paused)
    edit.edited("pause", f"{name} at {paused.value}{why}" + (f" ({cancelled})" if cancelled else ""))
    return cancelled


def set_state(edit: Edit, name: str, state: State) -> None:
    """Resume or retire, from the next period."""
    parameter = edit.program.parameter(name)
    if parameter.state != state:
        edit.set_parameters([parameter.model_copy(update={"state": state, "edited": True})])
        edit.edited("resume" if state == "running" else "retire", f"{name} at {parameter.value}")


def take_effect(edit: Edit, when: When) -> None:
    """Edits wait for an approval unless asked otherwise, as each new period restarts everyone's burn-in."""
    if not edit.program.started:
        open_tomorrow(edit, "start")
    elif when == "tomorrow" and (starts_on := open_tomorrow(edit, "edit")):
        edit.edited("open period", f"period {len(edit.program.periods)} starts on {starts_on}")


def require_servable(parameter: Parameter, value: float) -> None:
    if not parameter.min <= value <= parameter.max:
        raise InvalidInput(
            f"{value:g} is outside the bounds of {parameter.name}, {parameter.min} to {parameter.max}. "
            "Choose a value within them, or widen them."
        )
    if parameter.integer and value != round(value):
        raise InvalidInput(f"{parameter.name} is an integer, so {value} cannot be served. Use a whole number.")


def recentred(before: Parameter, after: Parameter, value: float) -> Served:
    """The same steps around another value, but for a side that the harm alarm stopped."""
    return without_harm(after, _same_steps(before, after, value))


def without_harm(parameter: Parameter, served: Served) -> Served:
    """A side that reaches a value which the harm alarm stopped gets `current`."""
    low, current, high = served
    return Served(
        current if low <= parameter.harmful.get("low", -math.inf) else low,
        current,
        current if high >= parameter.harmful.get("high", math.inf) else high,
    )


def _same_steps(before: Parameter, after: Parameter, value: float) -> Served:
    """A side that had no room gets the other side's step."""
    space, unchanged = space_of(after), Served(before.low, value, before.high)
    if value == before.value and can_serve(after, unchanged):  # a side that was pulled in to `current` stays there
        return unchanged
    kept = space.serve(*unchanged)
    if value == before.value and kept.low < kept.high:
        return kept
    low, middle, high = space.position([before.low, before.value, before.high])
    down, up = middle - low or high - middle, high - middle or middle - low
    served = space.around(value, down, up)
    return served if served.low < served.high else first_steps(space, value)


def _cancel_move(edit: Edit, paused: Parameter) -> str | None:
    """A pause also holds in a period that is scheduled, so a move that was to start with it is never served."""
    program, name = edit.program, paused.name
    running = program.period_on(program.today)
    if running is None or running.number == len(program.periods):
        return None
    scheduled = program.periods[-1]
    old, new = running.station(name), scheduled.station(name)
    if old is None or new is None or old.current == new.current:
        return None
    cancelled = None
    if paused.value != new.current:
        cancelled = (
            f"The pause at {paused.value} cancelled the move of {name} to {new.current}, due on {scheduled.starts_on}. "
            "To make it after all, set that value and resume."
        )
    for review in edit.approvals_of(scheduled):
        moves = [
            move | {"cancelled": cancelled} if (move["parameter"], move["to"]) == (name, new.current) else move
            for move in review.outlook["moves"]
        ]
        review.outlook = review.outlook | {"moves": moves}
    return cancelled


def _regroup(edit: Edit, name: str, group: str | None) -> list[Change]:
    """No value and no proposal rests on a group, so a freeze allows this and a pending review stays good."""
    before = edit.program.parameter(name)
    if before.group == group:
        return []
    edit.set_parameters([before.model_copy(update={"group": group})])
    edit.log("edit", f"{name}: group {before.group or 'none'} to {group or 'none'}")
    return [Change(subject=name, field="group", before=before.group, after=group)]


def _stepped(parameter: Parameter, value: float, step: float) -> Served:
    low = value * value / (value + step) if parameter.scale == "log" else value - step
    served = space_of(parameter).serve(float(f"{low:.12g}"), value, float(f"{value + step:.12g}"))
    if served.low == served.high:
        raise InvalidInput(f"A step of {step:g} is too small to change {parameter.name} at {value:g}. Widen it.")
    return served


def _checked(parameter: Parameter) -> Parameter:
    name, low, high = parameter.name, parameter.min, parameter.max
    if not high - low > max(1e-9 * max(abs(low), abs(high)), 1e-100):
        raise InvalidInput(f"{name} has min {low:g} and max {high:g}, which leaves no room. Put max above min.")
    if parameter.scale == "log" and low < 1e-100:
        raise InvalidInput(f"{name} has a log scale, so min must be above 0, not {low:g}. Raise min or use linear.")
    if parameter.integer and (low != round(low) or high != round(high)):
        raise InvalidInput(f"{name} is an integer, so its bounds must be whole, not {low:g} and {high:g}.")
    return parameter.model_copy(update={"min": typed(parameter, low), "max": typed(parameter, high)})


def _lowest_served(program: Program, parameter: Parameter) -> float:
    stations = [
        station for period in program.periods for station in period.stations if station.parameter == parameter.name
    ]
    pauses = [pause.value for station in stations for pause in station.pauses]
    return min(parameter.start, parameter.low, *(station.low for station in stations), *pauses)
