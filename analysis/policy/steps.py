"""The next steps: what a reading is worth to later moves, less what the side buckets lose now."""

import numpy as np

from analysis.arrays import Floats
from analysis.policy.beliefs import Beliefs
from analysis.policy.moves import tried_values
from analysis.space import Served, Space

LEAN = 0.0
FIRST_STEP = 0.2
STEPS = np.array([0.015, 0.05, 0.1, 0.16, 0.24, 0.38, 0.7])
"""The candidates on each side, as shares of the range."""
HORIZON_DAYS = 400.0
VENTURE = 0.3
GROW, RISK = 0.4, 0.0
REPEATS = 4.0
OUTCOMES = 32
CURVES = 400
_NOISE = np.random.default_rng(3).standard_normal((OUTCOMES // 2, 2))
_NOISE = np.vstack([_NOISE, -_NOISE]) / _NOISE.std(axis=0)


def first_steps(space: Space, value: float) -> Served:
    lean = LEAN * (float(space.position(space.clip(value))) - 0.5)
    return space.around(value, FIRST_STEP + lean, FIRST_STEP - lean)


def next_steps(beliefs: Beliefs, index: int, values: list[float]) -> Served:
    """The best steps for one station once production is at `values`."""
    situation, surface, grid = beliefs.situation, beliefs.surface(), beliefs.grid
    station, current, noise = situation.stations[index], values[index], surface.noise[index]
    if not station.movable or np.isnan(noise):
        return station.served
    tried = tried_values(beliefs, index)
    lowest, at, highest = station.space.position([tried.min(), current, tried.max()])
    venture = (
        min(VENTURE, GROW * (highest - lowest))
        if np.ptp(beliefs.effects(index, tried).mean(axis=1)) > 2 * noise
        else VENTURE
    )
    venture = max(venture, 0.015)
    downs, ups = np.minimum(STEPS, at - lowest + venture), np.minimum(STEPS, highest - at + venture)
    sides = np.array([station.space.around(current, *steps) for steps in zip(downs, ups, strict=True)])
    lows, highs = np.unique(sides[:, 0]), np.unique(sides[:, 2])
    targets = np.unique([*lows, *highs, current, *(lows + current) / 2, *(highs + current) / 2])
    tilt = surface.pairs.mean[index] @ (grid.places(values) - grid.current)
    curves = beliefs.effects(index, targets) + tilt * grid.places(targets, index)[:, None]
    curves = (curves - curves[np.searchsorted(targets, current)]) / noise

    low, high = (side.ravel() for side in np.meshgrid(lows, highs))
    at_low, at_high = curves[np.searchsorted(targets, low)], curves[np.searchsorted(targets, high)]
    reachable = (targets >= np.minimum(low, tried.min())[:, None]) & (targets <= np.maximum(high, tried.max())[:, None])
    worth = _worth(curves[:, :CURVES], at_low[:, :CURVES], at_high[:, :CURVES], reachable)
    cost = -(at_low + at_high).mean(axis=1) / 3 + RISK * np.maximum(-at_low - at_high, 0).std(axis=1) / 3
    best = int(np.argmax(worth * HORIZON_DAYS / max(situation.period_days, 1.0) - cost))
    return station.space.serve(float(low[best]), current, float(high[best]))


def _worth(curves: Floats, at_low: Floats, at_high: Floats, reachable: Floats) -> Floats:
    """[designs]: the expected gain a period from the best move after reading each design."""
    # Slope and bend are the two independent readings that three equal buckets give.
    signal = np.stack([(at_high - at_low) / np.sqrt(2), (at_high + at_low) / np.sqrt(6)], axis=1)
    signal = (signal * np.sqrt(REPEATS)).astype(np.float32)
    # Readings matter in the worlds where there is most to gain, so imagine those more often.
    stake = curves.max(axis=0)
    stake = stake + 0.1 * stake.mean() + 1e-9
    worlds = np.searchsorted(np.cumsum(stake), (np.arange(OUTCOMES) + 0.5) / OUTCOMES * stake.sum())
    readings = signal[:, :, worlds].transpose(0, 2, 1) + _NOISE.astype(np.float32)
    logs = readings @ signal
    logs -= 0.5 * (signal**2).sum(axis=1, keepdims=True)
    logs -= logs.max(axis=2, keepdims=True)
    weights = np.exp(np.maximum(logs, -30, out=logs), out=logs).reshape(-1, len(stake))
    sums = weights @ np.vstack([curves, stake / stake.mean()]).T.astype(np.float32)
    means = (sums[:, :-1] / sums[:, -1:]).reshape(len(signal), OUTCOMES, -1)
    return np.asarray((means * reachable[:, None]).max(axis=2).mean(axis=1) / REPEATS, float)
