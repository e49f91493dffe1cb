"""Opening a review ahead of the schedule, while a program is young and its evidence is already clear."""

from sqlmodel import select

from analysis.policy.constants import DEFAULTS
from tuner.programs.cache import cached
from tuner.programs.records import SERVICE, load
from tuner.programs.state import Program
from tuner.reviews.propose import FEWEST_DAYS, open_unless_changed, outlook_now
from tuner.reviews.validity import data_blockers, measured_days
from tuner.store.home import Home
from tuner.store.tables import ReviewRow

FIRST_PERIODS = 2
FEWEST_DAYS_AHEAD = 7  # nearer to the scheduled review than this, little is lost by waiting for it


def open_early_if_clear(home: Home, name: str) -> None:
    program = load(home, name)
    if not program.settings.early_review or program.stale or not 1 <= len(program.periods) <= FIRST_PERIODS:
        return
    if reason := _why_early(home, program):
        open_unless_changed(home, program, SERVICE, early=reason)


@cached
def _why_early(home: Home, program: Program) -> str | None:
    period, due = program.periods[-1], program.next_review_on
    if program.today < period.starts_on or due is None or (due - program.today).days < FEWEST_DAYS_AHEAD:
        return None
    opened = select(ReviewRow.id).where(ReviewRow.program_id == program.id, ReviewRow.opened_on >= period.starts_on)
    with home.database.read() as session:
        if session.exec(opened).first() is not None:
            return None
    if (days := measured_days(home, program)) < FEWEST_DAYS or data_blockers(home, program):
        return None
    outlook = outlook_now(home, program)
    surest = max(outlook.moves, key=lambda move: move.probability_of_gain)
    if outlook.blockers or surest.probability_of_gain < DEFAULTS.clear_chance:
        return None
    return (
        f"It opened early because the evidence is already clear: after {days} measured days, the chance that moving "
        f"{surest.parameter} helps is {min(surest.probability_of_gain, 0.99):.0%}. The review due on {due} still opens."
    )
