"""Two changes that need no approval: pausing a station that does harm, and resizing steps."""

from contextlib import suppress

from analysis import policy
from analysis.space import Served
from tuner.alerts.checks import alerts, harms
from tuner.clock import DAY
from tuner.evidence.history import measured_in
from tuner.evidence.policy_input import policy_input_of
from tuner.programs.cache import cached
from tuner.programs.parameters import pause
from tuner.programs.periods import has_waiting_edits, open_tomorrow
from tuner.programs.records import SERVICE, StaleWrite, editing, load
from tuner.programs.state import Program, space_of, with_served
from tuner.store.home import Home


def pause_harmful(home: Home, name: str) -> None:
    program = load(home, name)
    measured = program.settings.pause_on_harm and not program.stale and measured_in(home, program, None)
    # Data lags, so the harm may show just after a new period has begun to serve the same value or beyond it.
    if not measured or (today := program.serving(program.today)).number > measured.period.number + 1:
        return
    running = {station.parameter: station.on(program.today) for station in today.running if not station.pauses}
    guilty = [
        harm
        for harm in harms(program, measured)
        if (station := running.get(harm.station.parameter)) and not harm.station.pauses
        if (station.high >= harm.value if harm.value > harm.station.current else station.low <= harm.value)
    ]
    if guilty:
        with suppress(StaleWrite), editing(home, name, SERVICE, expecting=program) as edit:
            for parameter, last in {harm.station.parameter: harm for harm in guilty}.items():
                own = (harm.value for harm in guilty if harm.station.parameter == parameter)
                harmful = {"high" if value > last.station.current else "low": value for value in own}
                edit.set_parameters([program.parameter(parameter).model_copy(update={"harmful": harmful})])
                value = space_of(program.parameter(parameter)).clip(last.station.current)
                pause(edit, parameter, value, why=f" by the harm alarm. {last.message}")


def resize_if_due(home: Home, name: str) -> None:
    """New steps around the same production values, from tomorrow. It never ships an edit that waits for approval."""
    program = load(home, name)
    every = program.settings.resize_every_days
    if not every or not program.periods or program.stale or program.frozen_until or has_waiting_edits(program):
        return
    period, measured = program.periods[-1], measured_in(home, program, None)
    if program.today + DAY < period.starts_on + every * DAY or not measured or not measured.days.any():
        return
    if measured.period.number < period.number - 1 or any(alert.blocks for alert in alerts(home, program).alerts):
        return
    steps = _next_steps(home, program)
    resized = [
        with_served(one, served)
        for one, served in zip(program.parameters, steps, strict=True)
        if one.state == "running"
    ]
    if changed := [one for one in resized if one != program.parameter(one.name)]:
        with suppress(StaleWrite), editing(home, name, SERVICE, expecting=program) as edit:
            edit.set_parameters(changed)
            open_tomorrow(edit, "resize")
            edit.log("resize", ", ".join(f"{one.name} tests {one.low} and {one.high}" for one in changed))


@cached
def _next_steps(home: Home, program: Program) -> tuple[Served, ...]:
    return policy.resize(policy_input_of(home, program))
