"""The joint move: the values with the best expected gain that the guardrails allow."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from analysis.arrays import Z95, Floats
from analysis.policy.beliefs import Beliefs
from analysis.policy.guardrails import GuardrailTotal, check, forecast, unread_guardrail
from analysis.policy.pooling import DRAWS
from analysis.policy.situation import Guardrail
from analysis.space import Space

SLACK = 0.25
"""When a limit is out of reach, no gain is given up for the last cut in harm that is under this share of it."""


@dataclass(frozen=True)
class Options:
    """The values one station may move to, the current one first, and what each is worth alone."""

    values: Floats
    gains: Floats


@dataclass(frozen=True)
class Choice:
    values: list[float]
    wanted: list[float]
    """What would have been chosen without guardrails."""
    binding: GuardrailTotal | None = None
    """The guardrail that `wanted` would have passed."""


@lru_cache(maxsize=1024)
def ladder(space: Space) -> Floats:
    """Servable values a hundredth of the range apart."""
    return np.unique([space.value(position) for position in np.linspace(0, 1, 101)])


def tried_values(beliefs: Beliefs, index: int) -> Floats:
    """The current value, then values within both the bounds and the range that units have been served."""
    station = beliefs.situation.stations[index]
    served = np.ravel([period.values[index] for period in beliefs.situation.history])
    served = served[np.isfinite(served)]
    if not station.movable or not len(served):
        return np.array([station.served.current])
    space = station.space
    values = np.union1d(ladder(space), np.append(served, station.start))
    allowed = (values >= max(served.min(), space.minimum)) & (values <= min(served.max(), space.maximum))
    allowed &= (values != station.served.current) & ((values == values.round()) | (not space.integer))
    return np.append(station.served.current, values[allowed])


def choose(beliefs: Beliefs, options: list[Options]) -> Choice:
    """Climb one station at a time. While a guardrail is past its limit, raise the price of harming it."""
    today = forecast(beliefs, [float(o.values[0]) for o in options]).guardrails
    repairing = any(total.bound > total.guardrail.limit for total in today)
    options = [_open_to(beliefs, i, o, repairing) for i, o in enumerate(options)]
    search = _Search(beliefs, options)
    search.climb(sweeps=30)
    wanted = search.values()
    over = [total for total in forecast(beliefs, wanted).guardrails if total.bound > total.guardrail.limit]
    if not over:
        return Choice(wanted, wanted)

    budgets = [_Budget(beliefs, guardrail, search) for guardrail in beliefs.situation.guardrails]
    stake = sum(float(np.ptp(o.gains)) for o in options) + 1e-12
    for _ in range(60):
        spent = [budget for budget in budgets if budget.bound() > budget.limit]
        if not spent:
            break
        for budget in spent:
            budget.price = 1.3 * budget.price or 0.01 * stake / budget.bound()
        search.climb(budgets, sweeps=1)
    # Prices rise in jumps, so some of the allowance may be left. Spend it.
    for budget, now in zip(budgets, today, strict=True):
        budget.price, budget.ceiling = 0.0, budget.limit
        if (least := budget.bound()) > budget.limit:
            budget.ceiling = max(least, min(least + SLACK * now.guardrail.limit, now.bound - budget.set_aside))
    search.climb(budgets, sweeps=2)

    values = search.values()
    if any(check(beliefs, guardrail, values).breached for guardrail in beliefs.situation.guardrails):
        values = [float(o.values[0]) for o in options]
    return Choice(values, wanted, over[0])


def _open_to(beliefs: Beliefs, index: int, options: Options, repairing: bool) -> Options:
    """A move that gains nothing may free some allowance only by going back towards the start. Otherwise stations
    would be moved for what is mostly noise in a guardrail. Any move may repair a limit that is already passed."""
    if unread_guardrail(beliefs.situation, index):
        return Options(options.values[:1], options.gains[:1])
    start, current = beliefs.situation.stations[index].start, options.values[0]
    retreats = (options.values >= min(start, current)) & (options.values <= max(start, current))
    kept = retreats | (options.gains > 0) | repairing
    return Options(options.values[kept], options.gains[kept])


class _Search:
    def __init__(self, beliefs: Beliefs, options: list[Options]) -> None:
        grid = beliefs.grid
        self.options, self.pairs = options, beliefs.surface().damping
        self.offsets = [grid.places(o.values, i) - grid.current[i] for i, o in enumerate(options)]
        self.chosen = [0] * len(options)
        self.offset = np.zeros(len(options))

    def values(self) -> list[float]:
        return [float(o.values[k]) for o, k in zip(self.options, self.chosen, strict=True)]

    def overlap(self, i: int) -> Floats:
        """What each of station i's options loses to the other moves. No move counts on another's help."""
        pulls = self.pairs[i] * self.offset
        with_up, with_down = pulls[pulls < 0].sum(), pulls[pulls > 0].sum()
        return np.asarray(self.offsets[i] * np.where(self.offsets[i] > 0, with_up, with_down))

    def climb(self, budgets: "list[_Budget] | None" = None, *, sweeps: int) -> None:
        order = np.argsort([-o.gains.max() for o in self.options], kind="stable")
        for _ in range(sweeps):
            before = list(self.chosen)
            for i in order:
                worth = self.options[i].gains + self.overlap(i)
                for budget in budgets or ():
                    worth = worth - budget.charge(i)
                best = int(worth.argmax())
                if worth[best] > worth[self.chosen[i]]:
                    for budget in budgets or ():
                        budget.switch(i, best)
                    self.chosen[i], self.offset[i] = best, self.offsets[i][best]
            if self.chosen == before:
                break


class _Budget:
    """One guardrail's total harm, kept up to date as the search changes one station at a time."""

    def __init__(self, beliefs: Beliefs, guardrail: Guardrail, search: _Search) -> None:
        self.search, self.price, self.ceiling = search, 0.0, np.inf
        sign, metric, stations = guardrail.direction, guardrail.metric, beliefs.situation.stations
        self.pairs = sign * beliefs.surface(metric).pairs.mean
        self.means, self.errors = [], []
        for i, (station, options) in enumerate(zip(stations, search.options, strict=True)):
            harms = sign * (beliefs.effects(i, options.values, metric) - beliefs.effects(i, [station.start], metric))
            self.means.append(harms.mean(axis=1))
            # Scaled so that the length of a sum of errors is the half-width of its interval.
            self.errors.append((harms - self.means[i][:, None]) * Z95 / np.sqrt(DRAWS))
        self.squares = [(errors**2).sum(axis=1) for errors in self.errors]
        total = check(beliefs, guardrail, search.values())
        self.mean = sign * total.total.mean
        self.error = np.sum([errors[k] for errors, k in zip(self.errors, search.chosen, strict=True)], axis=0)
        # These errors leave out the doubt about interactions, so set that much of the limit aside.
        self.set_aside = max(total.bound - self.bound(), 0.0)
        self.limit = max(guardrail.limit - self.set_aside - 1e-12, 1e-12)

    def bound(self) -> float:
        return float(self.mean + np.linalg.norm(self.error))

    def charge(self, i: int) -> Floats:
        """What each of station i's options costs at today's price."""
        rest = self.error - self.errors[i][self.search.chosen[i]]
        squares = rest @ rest + 2 * self.errors[i] @ rest + self.squares[i]
        bounds = self._means(i) + np.sqrt(np.maximum(squares, 0.0))
        return np.where(bounds > self.ceiling, np.inf, self.price * bounds)

    def switch(self, i: int, option: int) -> None:
        self.mean = float(self._means(i)[option])
        self.error = self.error + self.errors[i][option] - self.errors[i][self.search.chosen[i]]

    def _means(self, i: int) -> Floats:
        search = self.search
        harms = self.means[i] + search.offsets[i] * (self.pairs[i] @ search.offset)
        return np.asarray(self.mean + harms - harms[search.chosen[i]])
