"""How much each parameter matters: the size of its curve, by empirical Bayes over all the stations.

Shapes: P stations, S sizes of which the first is zero, H candidate priors.
"""

import numpy as np
from scipy.special import softmax

from analysis.arrays import Floats
from analysis.policy.constants import Constants
from analysis.policy.kernel import BEND, variances
from analysis.policy.readings import Observations


def importance(observed: Observations, concavity: float, constants: Constants) -> tuple[Floats, Floats]:
    """[P] each: the size of each curve if the parameter does anything, and the probability that it does nothing."""
    if not observed.read.any():
        return np.zeros(len(observed.read)), np.ones(len(observed.read))
    sizes, fit = _log_likelihood(observed, np.sqrt(variances(constants)), concavity)
    likelihood = np.exp(np.maximum(fit - fit.max(axis=1, keepdims=True), -200.0))
    priors, belief = _priors(sizes, float(np.nanmedian(np.append(observed.noise, sizes[1]))), constants)
    evidence = np.log(likelihood @ priors.T)
    # Each station's prior is the candidates, weighted by how well they explain the other stations.
    posterior = likelihood * (softmax(np.log(belief) + evidence.sum(axis=0) - evidence, axis=1) @ priors)
    posterior /= posterior.sum(axis=1, keepdims=True)
    return constants.size_factor * (posterior @ sizes) / posterior[:, 1:].sum(axis=1), posterior[:, 0]


def _log_likelihood(observed: Observations, scales: Floats, concavity: float) -> tuple[Floats, Floats]:
    """The sizes [S], and [P, S] of each station's own readings. One eigendecomposition serves every size."""
    sides = (observed.buckets[:, :, ::2] - observed.buckets[:, :, 1:2]) * observed.read[..., None]
    columns = np.concatenate([observed.effect[..., None], -concavity * sides[..., [BEND]], sides * scales], axis=3)
    columns = np.linalg.inv(np.linalg.cholesky(observed.covariance)) @ columns
    columns = columns.reshape(len(columns), -1, columns.shape[3])
    gram = columns.swapaxes(1, 2) @ columns
    strength, rotation = np.linalg.eigh(gram[:, 2:, 2:])

    seen = observed.read.any(axis=(1, 2))
    lever = np.sqrt(strength[seen, -1])
    smallest = 0.1 / np.median(lever)  # from well under the noise to well over the largest reading
    largest = max(2 * float((np.sqrt(gram[seen, 0, 0]) / lever).max()), 100 * smallest)
    sizes = np.append(0.0, np.geomspace(smallest, largest, 36))

    residual = np.column_stack([np.ones_like(sizes), -sizes])  # the readings less size × the concave trend
    signal = sizes[:, None] ** 2 * strength.clip(0)[:, None]
    explained = (sizes[:, None] * (residual @ gram[:, :2, 2:] @ rotation)) ** 2 / (1 + signal)
    squares = ((residual @ gram[:, :2, :2]) * residual).sum(axis=2)
    return sizes, -0.5 * (squares - explained.sum(axis=2) + np.log1p(signal).sum(axis=2))


def _priors(sizes: Floats, noise: float, constants: Constants) -> tuple[Floats, Floats]:
    """[H, S] and their weights [H]. Each is a share that does nothing, plus a Student-t bell in log size.

    A bell whose centre is under the noise gets little weight: people seldom tune only what cannot be seen.
    """
    apart = np.log(sizes[1:] / sizes[1:, None])
    bells = np.vstack([(1 + (apart / spread) ** 2 / 8) ** -4.5 for spread in constants.size_spreads])
    bells /= bells.sum(axis=1, keepdims=True)
    priors = np.vstack([np.insert((1 - share) * bells, 0, share, axis=1) for share in constants.inert_shares])
    return priors, np.resize(1 / (1 + (noise / sizes[1:]) ** 2), len(priors))
