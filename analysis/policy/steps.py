"""The next steps: what a reading is worth to later moves, less what the side buckets lose now."""

import numpy as np

from analysis.arrays import Flags, Floats
from analysis.policy.beliefs import Beliefs
from analysis.policy.moves import tried_values
from analysis.policy.safe_sides import drawn_in, safe_range
from analysis.space import Served, Space

FIRST_STEP, LEAN = 0.2, 0.2
STEPS = np.array([0.015, 0.05, 0.1, 0.16, 0.24, 0.38, 0.7])
"""The candidates on each side, as shares of the range."""
TRIAL_DAYS, PAYBACK_DAYS = 90.0, 400.0
"""Steps are priced as if served for the first, and their lesson used for the second."""
SILENT_PAYBACK = 3.0
"""A lesson counts this many times over until some parameter shows an effect: the start may be flat."""
VENTURE = 0.3
"""The furthest that a side may go past the tried range."""
EARLY_VENTURE = 0.1
"""The same for each period measured, unless the program is silent. Bold probes cost less once the shapes are known."""
GROWTH = 1.25
"""The same, as a multiple of the tried range's width, so that a cautious first step widens gradually."""
OUTCOMES = 32
_HALF = np.random.default_rng(3).standard_normal((OUTCOMES // 2, 2))
_NOISE = (np.vstack([_HALF, -_HALF]) / np.sqrt((_HALF**2).mean(axis=0))).astype(np.float32)


def first_steps(space: Space, value: float) -> Served:
    """A fifth of the range each way, leaning to the side with more room, where the peak more likely is.

    >>> first_steps(Space(0, 1), 0.25)
    Served(low=0.1, current=0.25, high=0.5)
    """
    lean = LEAN * (float(space.position(space.clip(value))) - 0.5)
    return space.around(value, FIRST_STEP + lean, FIRST_STEP - lean)


def next_steps(beliefs: Beliefs, index: int, values: list[float]) -> Served:
    """The best steps for one station once production is at `values`."""
    situation, surface, grid = beliefs.situation, beliefs.surface(), beliefs.grid
    station, current, noise = situation.stations[index], values[index], surface.noise[index]
    if not station.movable or np.isnan(noise):
        return drawn_in(beliefs, index, station.served)
    tried = tried_values(beliefs, index)
    lows, highs = _candidates(beliefs, index, current, tried)
    targets = np.unique([*lows, *highs, current, *(lows + current) / 2, *(highs + current) / 2])
    tilt = surface.pairs.mean[index] @ (grid.places(values) - grid.current)
    curves = beliefs.effects(index, targets) + tilt * grid.places(targets, index)[:, None]
    repeats = max(TRIAL_DAYS / max(situation.period_days, 1.0), 1.0)
    curves = (curves - curves[np.searchsorted(targets, current)]) * np.sqrt(repeats) / noise

    low, high = (side.reshape(-1, 1) for side in np.meshgrid(lows, highs))
    at_low, at_high = (curves[np.searchsorted(targets, side[:, 0])] for side in (low, high))
    reachable = (targets >= np.minimum(low, tried.min())) & (targets <= np.maximum(high, tried.max()))
    cost = -(at_low + at_high).mean(axis=1) / 3
    payback = PAYBACK_DAYS * (SILENT_PAYBACK if surface.silent else 1.0)
    best = np.argmax(payback * _worth(curves, at_low, at_high, reachable) - TRIAL_DAYS * cost)
    return Served(float(low[best, 0]), current, float(high[best, 0]))


def _candidates(beliefs: Beliefs, index: int, current: float, tried: Floats) -> tuple[Floats, Floats]:
    """Lows and highs."""
    space = beliefs.situation.stations[index].space
    lowest, at, highest = space.position([tried.min(), current, tried.max()])
    earned = VENTURE if beliefs.surface().silent else EARLY_VENTURE * len(beliefs.situation.measured(index))
    venture = np.clip(min(GROWTH * (highest - lowest), earned), STEPS[0], VENTURE)
    downs, ups = np.minimum(STEPS, at - lowest + venture), np.minimum(STEPS, highest - at + venture)
    sides = np.array([space.around(current, *steps) for steps in zip(downs, ups, strict=True)])
    sides = np.clip(sides, *safe_range(beliefs, index, current))
    return np.unique(sides[:, 0]), np.unique(sides[:, 2])


def _worth(curves: Floats, at_low: Floats, at_high: Floats, reachable: Flags) -> Floats:
    """[designs]: the expected gain of the best move after a reading, all in a bucket's standard errors.

    Imagine readings, reweight the draws by each one's likelihood, and take the best reachable mean.
    A hint too weak to justify a move counts too, because it says where to probe next.
    `curves` is [targets, draws], the sides [designs, draws] and `reachable` [designs, targets].
    """
    # Slope and bend are the two independent readings that three equal buckets give.
    signal = np.stack([(at_high - at_low) / 2**0.5, (at_high + at_low) / 6**0.5], axis=1, dtype=np.float32)
    # Readings matter most in the draws with most to gain, so imagine those more often, and weight them less.
    stake = curves.max(axis=0)
    stake = stake + 0.1 * stake.mean() + 1e-9
    worlds = np.searchsorted(np.cumsum(stake), (np.arange(OUTCOMES) + 0.5) / OUTCOMES * stake.sum())
    logs = (signal[:, :, worlds].transpose(0, 2, 1) + _NOISE) @ signal
    logs -= 0.5 * (signal**2).sum(axis=1, keepdims=True)
    logs -= logs.max(axis=2, keepdims=True)
    weights = np.exp(np.maximum(logs, -30, out=logs), out=logs).reshape(-1, len(stake))
    sums = weights @ np.vstack([stake / stake.mean(), curves]).T.astype(np.float32)
    means = (sums[:, 1:] / sums[:, :1]).reshape(len(signal), OUTCOMES, -1)
    return np.asarray((means * reachable[:, None]).max(axis=2).mean(axis=1), float)
