"""What the peers share: each month they split all traffic evenly over a few whole configurations."""

import numpy as np

from analysis.arrays import Floats
from benchmarks.regret.products import MONTHS, Product
from benchmarks.regret.stations import Year


class Arms:
    """One year of a product, seen through positions: 0 to 1 on each parameter's own scale."""

    def __init__(self, product: Product) -> None:
        self.product = product
        self.start = product.positions(product.start)
        self.rng = product.random()
        self.months: list[float] = []

    def box(self, reach: float) -> Floats:
        """[P, 2]: the positions within `reach` of the start."""
        return np.clip(self.start[:, None] + [-reach, reach], 0, 1)

    def values(self, arms: Floats) -> Floats:
        """[P, k]: the nearest servable values to [k, P] positions."""
        rows = zip(self.product.spaces, np.transpose(arms), strict=True)
        return np.array([[space.value(position) for position in row] for space, row in rows])

    def serve(self, arms: Floats) -> tuple[Floats, Floats, float]:
        """Runs a month. Returns the positions really served, their readings and the standard error.

        Readings are changes from the start as fractions, with no seasons to confuse months.
        """
        values = self.values(arms)
        regret = self.product.regret(values, len(self.months))
        self.months.append(float(regret.mean()))
        error = self.product.noise * np.sqrt(len(arms))
        readings = self.product.regret(self.product.start) - regret + self.rng.normal(0, error, len(arms))
        return self.product.positions(values).T, self.product.gap * readings, self.product.gap * error

    def finish(self, answer: Floats) -> Year:
        assert len(self.months) == MONTHS
        return Year(float(self.product.regret(self.values([answer]), MONTHS)[0]), np.array(self.months))
