"""The joint model against a Gaussian process written out over every combination of buckets."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from analysis.estimation.contrasts import Estimates
from analysis.policy import Pairs, PeriodReadings, PolicyInput, StationState
from analysis.policy.constants import DEFAULTS
from analysis.policy.kernel import features, variances
from analysis.policy.response import Response
from analysis.space import Served, Space

START, SE, MIXING = np.array([0.5, 0.4, 0.6]), 0.002, 1.5
CELLS = np.array(list(itertools.product(range(3), repeat=3)))
SERVED = np.array([START[:, None] + [-0.2, 0, 0.2], [[0.6, 0.7, 0.9], [0.1, 0.3, 0.35], [0.45, 0.6, 0.8]]])
CONSTANTS = replace(DEFAULTS, mixings=(MIXING,), drift=0.0, misfit=0.0)
SIDES = [((CELLS[:, i] == side) * 1.0 - (CELLS[:, i] == 1)) / 9 for i in range(3) for side in (0, 2)]
PAIRS = [(CELLS[:, i] - 1) * (CELLS[:, j] - 1) / 12 for i, j in itertools.combinations(range(3), 2)]
CONTRASTS = np.array(SIDES + PAIRS)


def truth(x):
    return 0.05 * x[:, 0] - 0.2 * (x[:, 1] - 0.25) ** 2 + 0.1 * x[:, 0] * x[:, 2] * (1 - x[:, 1])


def test_the_posterior_matches_a_brute_force_gaussian_process():
    rng, between = np.random.default_rng(0), SE**2 * np.array([[1, 0.5], [0.5, 1]])
    cells = [served[np.arange(3), CELLS] for served in SERVED]
    readings = [CONTRASTS @ truth(one) + rng.normal(0, SE, 9) for one in cells]
    history = tuple(
        PeriodReadings(
            served,
            read[:6].reshape(3, 1, 2),
            np.broadcast_to(between, (3, 1, 2, 2)),
            23,
            0.0,
            Pairs(Estimates(read[6:, None], np.full((3, 1), SE)), np.arange(3), 3),
        )
        for served, read in zip(SERVED, readings, strict=True)
    )
    stations = tuple(StationState(f"p{i}", Space(0, 1), START[i], Served(*SERVED[-1, i])) for i in range(3))
    response = Response(PolicyInput(stations, ("objective",), history, compounding=(1e-9,), constants=CONSTANTS))
    response.inert[:] = 0
    asked = rng.random((5, 3))

    # The same prior, point by point: amplitude · Π (1 + r k), around a bend that all the curves share.
    points = np.vstack([*cells, asked, START])
    kernels, levels = [], []
    for i, size in enumerate(response.size):
        weights, own = size**2 * variances(CONSTANTS), features(points[:, i], START[i], 0.0, 0.0)
        kernels.append(own * weights @ own.T)
        levels.append(np.mean([kernels[-1][at : at + 27, at : at + 27].mean() for at in (0, 27)]))
    r = MIXING * np.array(levels) / sum(levels)
    prior = levels @ (1 + r) / MIXING / np.prod(1 + r) * np.prod(1 + MIXING * np.array(kernels) / sum(levels), axis=0)
    bowl = -((2 * (points - START)) ** 2) @ response.size
    mean, prior = CONSTANTS.concavity * bowl, prior + CONSTANTS.concavity_sd**2 * np.outer(bowl, bowl)

    seen = np.pad(np.kron(np.eye(2), CONTRASTS), ((0, 0), (0, 6)))
    noise = np.kron(np.eye(2), SE**2 * np.eye(9) + np.pad(np.kron(np.eye(3), between * (1 - np.eye(2))), (0, 3)))
    gain = prior @ seen.T @ np.linalg.inv(seen @ prior @ seen.T + noise)
    mean, covariance = mean + gain @ (np.concatenate(readings) - seen @ mean), prior - gain @ seen @ prior
    changes = np.eye(len(points))[-6:-1] - np.eye(len(points))[-1]

    found = response.since_start(asked)
    assert found.mean == pytest.approx(changes @ mean, rel=1e-5)
    assert found.covariance == pytest.approx(changes @ covariance @ changes.T, rel=1e-5)
    assert response.slice(1, asked[:1, 1], asked[0], START).mean == pytest.approx(found.mean[:1])


def test_the_sine_series_is_a_matern_kernel():
    constants = replace(DEFAULTS, length=0.3, rough=0.0, slope=0.0, bend=0.0)
    places = np.linspace(0, 1, 11)
    own, apart = features(places, np.array(0.5), 0.0, 0.0), np.abs(places - places[:, None]) * 5**0.5 / 0.3
    exact = (1 + apart + apart**2 / 3) * np.exp(-apart)
    assert own * variances(constants) @ own.T == pytest.approx(exact * 1.16, abs=0.03)
