"""What the peers share: each month they split all traffic evenly over a few whole configurations."""

import numpy as np

from analysis.arrays import Floats
from benchmarks.regret.world import BURN_IN_DAYS, LAG_DAYS, MONTHS, PERIOD_DAYS, World, Year

DROP_AT = 2.5
"""An arm is dropped when it trails the leader by this many standard errors."""


class Arms:
    """One year of a world, seen through positions: 0 to 1 on each parameter's own scale."""

    def __init__(self, world: World, *, drops: bool = False) -> None:
        self.world, self.drops = world, drops
        self.start = world.positions(world.start)
        self.rng = world.random()
        self.months: list[float] = []

    def box(self, reach: float, centre: Floats | None = None) -> Floats:
        """[P, 2]: the positions within `reach` of a centre, which is by default the start."""
        return np.clip((self.start if centre is None else centre)[:, None] + [-reach, reach], 0, 1)

    def serve(self, arms: Floats) -> tuple[Floats, Floats, Floats]:
        """Runs a month. Returns the positions really served, their readings and the standard errors.

        Readings are changes from the start as fractions, with no seasons to confuse months. They leave out burn-in,
        except for an arm that was dropped in it.
        """
        world, values = self.world, self.world.values(arms)
        regret = world.regret(values, len(self.months))
        gain = world.regret(world.start) - regret
        live, traffic, total, looks = np.ones(len(arms), bool), np.zeros(len(arms)), np.zeros(len(arms)), []
        for _ in range(BURN_IN_DAYS):
            share = live / live.sum()
            traffic, total = traffic + share, total + share * self.rng.normal(gain, world.error(1 / live.sum()))
            looks.append((total / traffic, world.error(traffic)))
            if self.drops and len(looks) > LAG_DAYS:
                live &= ~_trailing(*looks[-1 - LAG_DAYS], live)
        measured = live / live.sum() * (PERIOD_DAYS - BURN_IN_DAYS)
        self.months.append(float((traffic + measured) @ regret / PERIOD_DAYS))
        errors = world.error(np.where(live, measured, traffic))
        readings = np.where(live, self.rng.normal(gain, errors), total / traffic)
        return world.positions(values).T, world.gap * readings, world.gap * errors

    def finish(self, answer: Floats) -> Year:
        assert len(self.months) == MONTHS
        return Year(float(self.world.regret(self.world.values([answer]), MONTHS)[0]), np.array(self.months))


def _trailing(means: Floats, errors: Floats, live: np.ndarray) -> np.ndarray:
    leader = np.where(live, means, -np.inf).argmax()
    return means[leader] - means > DROP_AT * np.hypot(errors, errors[leader])
