"""One report over the conversion factors, the learned weights, the observational estimate and the trends."""

from tuner.errors import NotFound
from tuner.evidence.novelty import trends
from tuner.longrun.models import LongRun
from tuner.longrun.observe import observe_program
from tuner.longrun.stations import conversions
from tuner.longrun.weights import learn_weights
from tuner.programs.state import Program
from tuner.schemas import ACTIVE_DAYS
from tuner.store.home import Home


def long_run(home: Home, program: Program, final: str | None, engagement: str | None, activity: str) -> LongRun:
    names = [metric.name for metric in program.settings.measured]
    if final is not None and final not in names:
        raise NotFound(f"{program.name} has no metric {final!r} to convert to. Its metrics: {', '.join(names)}.")
    weights, note = learn_weights(home, program)
    return LongRun(
        stale=program.stale,
        conversions=conversions(home, program, (final,) if final else program.settings.final_metrics or (ACTIVE_DAYS,)),
        weights=weights,
        weights_note=note,
        observational=observe_program(home, program, engagement, activity),
        trends=trends(home, program).trends,
    )
