"""The array types, the one constant and the one division that the statistics share."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.uint8]

Z95 = 1.959964
"""The standard errors on each side of a 95% interval."""


def divide(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """top / bottom, and `otherwise` where bottom is zero.

    >>> divide([1.0, 1.0], [2.0, 0.0], otherwise=0.0).tolist()
    [0.5, 0.0]
    """
    top, bottom = np.asarray(top, float), np.asarray(bottom, float)
    out = np.full(np.broadcast_shapes(top.shape, bottom.shape), otherwise)
    np.divide(top, bottom, out=out, where=bottom != 0)
    return out
