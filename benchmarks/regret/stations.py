"""A year of monthly reviews of a simulated product, under one of the project's policies."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from analysis.arrays import Floats
from analysis.policy import Evidence, Guardrail, Pairs, Proposal, Situation, Station, first_steps
from analysis.space import Served, Space
from benchmarks.regret.products import GUARDRAIL_LIMIT, GUARDRAIL_NOISE, MONTHS, Product

PERIOD_DAYS, MEASURED_DAYS = 30, 23


@dataclass(frozen=True)
class Year:
    """Proposal tuner's results, in units of the start-to-best gap."""

    final: float
    """The regret of the production values after the last review."""
    months: Floats
    """Each month's regret over all users, exploration included."""

    @property
    def lived(self) -> float:
        return float(np.mean(self.months))

    @property
    def worst(self) -> float:
        return float(np.max(self.months))


@dataclass(frozen=True)
class TrueMove:
    month: int
    parameter: int
    probability: float | None
    """Of a gain, as the policy claimed."""
    gain: float
    """Its share of the review's joint gain. It is exactly 0 for a parameter that does nothing."""


@dataclass(frozen=True)
class StationYear(Year):
    moves: tuple[TrueMove, ...]
    guardrail: float | None
    """The true rise at the final values, to compare with GUARDRAIL_LIMIT."""
    served: Floats
    """[months + 1, P, 3]."""
    situation: Situation
    proposal: Proposal
    """The last review's, made from `situation`."""


def read(product: Product, served: Floats, month: int, rng: np.random.Generator, *, pairs: bool) -> Evidence:
    """One month's noisy readings. A share s of the traffic has a variance of noise² / s."""
    size = len(served)
    truth, errors = [-product.bucket_regret(served, month)], [product.noise]
    if product.costs is not None:
        truth.append(product.harm(served))
        errors.append(product.noise * GUARDRAIL_NOISE)
    error = product.gap * np.array(errors)
    means = product.gap * np.stack(truth, axis=1)
    means += np.sqrt(3) * error[:, None] * rng.standard_normal(means.shape)

    pooled = (served == served[:, [1]])[:, None, :]
    thirds = pooled.sum(axis=2, keepdims=True)
    current = (means * pooled).sum(axis=2, keepdims=True) / thirds
    effect = np.where(pooled, np.nan, means - current)[:, :, ::2]
    covariance = 3 * error[:, None, None] ** 2 * (np.eye(2) + 1 / thirds[..., None])
    covariance[np.isnan(effect[..., :, None] + effect[..., None, :])] = np.nan

    # Drawn even when withheld, so that the switch changes nothing else.
    draws = rng.standard_normal((size, size, len(error)))
    varied = served[:, 0] != served[:, 2]
    known = np.outer(varied, varied) & ~np.eye(size, dtype=bool)
    se = np.where(known[..., None], 1.5 * error, np.nan)  # four cells of a ninth: √(4 · 9) / 4
    joint = se * (draws + draws.swapaxes(0, 1)) / np.sqrt(2)
    joint[..., 0] -= product.gap * product.pair_regret(served, month)
    return Evidence(served, effect, covariance, MEASURED_DAYS, MEASURED_DAYS / 2, Pairs(joint, se) if pairs else None)


def true_gains(product: Product, before: Floats, after: Floats, month: int) -> Floats:
    """[P]: shares that add up to the joint gain. Two moves split their interaction evenly."""
    old, new = product.roots(before, month), product.roots(after, month)
    return (old - new) * (product.coupling @ (old + new))


def play(
    product: Product,
    policy: Callable[[Situation], Proposal],
    *,
    first_steps: Callable[[Space, float], Served] = first_steps,
    pairs: bool = True,
    months: int = MONTHS,
) -> StationYear:
    """Approves every review. `pairs=False` withholds interactions, as bucket summaries do."""
    rng = product.random()
    guarded = product.costs is not None
    situation = Situation(
        stations=tuple(
            Station(f"p{i}", curve.space, curve.start, first_steps(curve.space, curve.start))
            for i, curve in enumerate(product.curves)
        ),
        metrics=("objective", "guardrail") if guarded else ("objective",),
        history=(),
        guardrails=(Guardrail(1, +1, GUARDRAIL_LIMIT * product.gap),) if guarded else (),
        period_days=PERIOD_DAYS,
        measured_days=MEASURED_DAYS,
    )
    served, lived, moves = [np.array([station.served for station in situation.stations])], [], []
    for month in range(months):
        now = served[-1]
        lived.append(product.bucket_regret(now, month)[0].mean())
        older = [replace(past, age=past.age + PERIOD_DAYS) for past in situation.history]
        situation = replace(
            situation,
            stations=tuple(
                replace(station, served=Served(*row))
                for station, row in zip(situation.stations, now.tolist(), strict=True)
            ),
            history=(*older, read(product, now, month, rng, pairs=pairs)),
        )
        proposal = policy(situation)
        served.append(np.array([move.served for move in proposal.moves]))
        before, after = now[:, 1], served[-1][:, 1]
        gains = true_gains(product, before, after, month + 1)
        moves += [
            TrueMove(month, int(i), proposal.moves[i].probability_of_gain, float(gains[i]))
            for i in np.flatnonzero(before != after)
        ]
    return StationYear(
        final=float(product.regret(after, months)),
        months=np.array(lived),
        moves=tuple(moves),
        guardrail=float(product.harm(after).sum()) if guarded else None,
        served=np.array(served),
        situation=situation,
        proposal=proposal,
    )
