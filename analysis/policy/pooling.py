"""Empirical Bayes: each station's prior is learned from all the other stations."""

import numpy as np

from analysis.arrays import Floats, Ints

DRAWS = 400


def normalise(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def from_logs(logs: Floats) -> Floats:
    """Probabilities along the last axis, none of them exactly zero."""
    return normalise(np.exp(np.maximum(logs - logs.max(axis=-1, keepdims=True), -200.0)))


def learn_prior(likelihood: Floats, candidates: Floats, belief: Floats | float = 1.0) -> Floats:
    """[P, K]: the candidate priors, averaged by how well each explains the *other* stations.

    `likelihood` is [P, K], `candidates` [H, K] or [P, H, K], and `belief` [H] their weights before any data.

    >>> learn_prior(np.array([[1.0, 0.0], [1.0, 1.0]]), np.array([[0.9, 0.1], [0.1, 0.9]])).round(2).tolist()
    [[0.5, 0.5], [0.82, 0.18]]
    """
    fit = np.log((candidates @ likelihood[:, :, None])[..., 0] + 1e-300)
    weights = from_logs(np.log(belief) + fit.sum(axis=0) - fit)
    return np.asarray((weights[:, None, :] @ candidates)[:, 0])


def size_priors(sizes: Floats, faint: float = 0.0) -> tuple[Floats, Floats]:
    """Candidate priors over `sizes`, whose first is zero, and their weights.

    Each is a share that does nothing plus a fat-tailed bell in log size, of two widths and any centre.
    Centres under `faint` get little weight.
    """
    logs = np.log(sizes[1:])
    bells = np.vstack([normalise((1 + ((logs - logs[:, None]) / w) ** 2 / 8) ** -4.5) for w in (0.7, 1.3)])
    inert = {0.05: 0.25, 0.3: 0.4, 0.6: 0.25, 0.9: 0.1}
    candidates = [np.insert((1 - share) * bells, 0, share, axis=1) for share in inert]
    return np.vstack(candidates), np.outer(list(inert.values()), np.tile(1 / (1 + (faint / sizes[1:]) ** 2), 2)).ravel()


def pick(weights: Floats, rng: np.random.Generator) -> Ints:
    """`DRAWS` indices in proportion to `weights`, evenly spread and then shuffled."""
    cumulative = np.cumsum(weights)
    return rng.permutation(np.searchsorted(cumulative, (np.arange(DRAWS) + 0.5) / DRAWS * cumulative[-1]))
