"""Every tuning constant of the policies. docs/controller.md says what the benchmark loses without each rule.

Distances are shares of a parameter's range. *Noise* is the standard error of one bucket's mean over a period.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    length: float = 0.62
    rough: float = 0.14
    bend: float = 0.42
    slope: float = 0.66
    concavity: float = 0.38
    concavity_sd: float = 0.3
    mixings: tuple[float, ...] = (0.45, 0.07, 1.8)
    drifts: tuple[float, ...] = (0.03, 0.12)
    steady: float = 0.6
    top: float = 2.0
    beyond: float = 1.0
    joint: int = 12
    pairs: int = 150
    misfit: float = 0.04
    inert_shares: tuple[float, ...] = (0.02, 0.15, 0.4, 0.85)
    size_spreads: tuple[float, ...] = (0.8, 1.5)
    power: float = 1.3
    inflate: float = 1.2
    gamma: float = 0.0

    discount: float = 0.5
    knee: float = 0.6
    factor_walk: float = 0.07
    factor_sd: float = 0.1
    doubt: float = 1.4
    guardrail_doubt: float = 1.4

    caution: float = 0.09
    minimum_gain: float = 0.005
    chance: float = 0.03
    chance_in_silence: float = 0.3
    shown: float = 0.05
    slack: float = 0.25

    first_step: float = 0.2
    lean: float = 0.15
    steps: tuple[float, ...] = (0.015, 0.06, 0.12, 0.19, 0.28, 0.42, 0.7)
    payback: float = 10.0
    decay: float = 0.4
    venture: float = 0.29
    growth: float = 1.25

    pull_alarm: float = 0.07
    pull_share: float = 0.5
    pull_deep: float = 0.4
    pull_memory: float = 120.0
    fence: float = 0.6
    fades_after: int = 2
    retire_after_days: int = 120


DEFAULTS = Constants()
