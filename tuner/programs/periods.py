"""Opening a period at midnight, and pausing a station at once."""

import secrets
from datetime import date

from tuner.clock import DAY
from tuner.programs.models import Holdback, Parameter
from tuner.programs.records import Edit
from tuner.programs.state import Cause, PauseRecord, Period, Program, StationRecord, served_of, space_of, typed
from tuner.schemas import Number


def new_salt() -> str:
    return secrets.token_hex(8)


def next_opening(program: Program) -> date:
    return (program.frozen_until or program.today) + DAY


def open_tomorrow(edit: Edit, cause: Cause) -> date | None:
    """Serve the parameters as they now stand from tomorrow. If that changes nothing, the period runs on."""
    program = edit.program
    tomorrow = next_opening(program)
    last = program.periods[-1] if program.periods else None
    scheduled = last if last and last.starts_on > program.today else None
    running = program.period_on(program.today)
    keeps_salts = running is not None and program.settings.reshuffle == "never"
    # Salts that were already announced for tomorrow stay, since teams copy them into their own systems.
    announced = scheduled.stations if scheduled and scheduled.keeps_salts == keeps_salts else ()
    salts = {
        station.parameter: station.salt
        for station in (*announced, *(running.stations if running and keeps_salts else ()))
    }
    stations = tuple(_post(parameter, salts.get(parameter.name) or new_salt()) for parameter in program.parameters)
    edit.set_parameters([_once_served(parameter) for parameter in program.parameters])
    if not stations or not (scheduled or has_waiting_edits(program)):
        return None
    edit.set_period(
        Period(
            number=scheduled.number if scheduled else len(program.periods) + 1,
            starts_on=tomorrow,
            measured_from=tomorrow + program.settings.burn_in_days * DAY,
            keeps_salts=keeps_salts,
            cause=cause if program.started else "start",
            holdback=_holdback(program, running, scheduled),
            holdback_redraw=program.settings.holdback_redraw,
            stations=stations,
        )
    )
    if not program.started:
        edit.schedule_review(after=tomorrow)
    return tomorrow


def waiting_edits(program: Program) -> list[str]:
    """The parameters that the latest period does not serve as they now stand."""
    served = {station.parameter: station for station in program.periods[-1].stations} if program.periods else {}
    return [one.name for one in program.parameters if _differ(served.get(one.name), _post(one, salt=""))]


def holdback_waits(program: Program) -> bool:
    """Whether the latest period's holdback differs from the settings."""
    settings = program.settings
    return any(
        last.holdback.share != settings.holdback
        or (settings.holdback > 0 and last.holdback_redraw != settings.holdback_redraw)
        for last in program.periods[-1:]
    )


def has_waiting_edits(program: Program) -> bool:
    return bool(waiting_edits(program)) or holdback_waits(program)


def pause_station(edit: Edit, name: str, value: Number) -> None:
    """Serve one value to everybody from now on, in today's period and in any that is scheduled."""
    today = edit.program.today
    for period in edit.program.periods:
        if (edit.program.ends_on(period) or today) >= today and (station := period.station(name)):
            pauses = (*station.pauses, PauseRecord(since=today, value=value))
            edit.set_station(period.number, station.model_copy(update={"pauses": pauses}))
    edit.row.stale = edit.row.stale or edit.program.data_through == today


def _once_served(parameter: Parameter) -> Parameter:
    """No edit waits, and a station that runs again is judged by its new evidence."""
    harmful = {} if parameter.state == "running" else parameter.harmful
    return parameter.model_copy(update={"edited": False, "harmful": harmful})


def _holdback(program: Program, running: Period | None, scheduled: Period | None) -> Holdback:
    """For the next period. A new salt that was already announced for it stays."""
    settings, salt = program.settings, running.holdback.salt if running else program.salt
    if running and settings.holdback and settings.holdback_redraw:
        salt = scheduled.holdback.salt if scheduled and scheduled.holdback.salt != salt else new_salt()
    return Holdback(share=settings.holdback, salt=salt)


def _post(parameter: Parameter, salt: str) -> StationRecord:
    low, current, high = served_of(parameter)
    return StationRecord(
        parameter=parameter.name,
        low=low,
        current=current,
        high=high,
        salt=salt,
        state=parameter.state,
        start=typed(parameter, space_of(parameter).clip(parameter.start)),
        scale=parameter.scale,
    )


def _differ(served: StationRecord | None, wanted: StationRecord) -> bool:
    ignored = {"salt", "pulls", "pauses"}
    return served is None or served.on(date.max).model_dump(exclude=ignored) != wanted.model_dump(exclude=ignored)
