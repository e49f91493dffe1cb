"""Per-unit totals to Moments, for every station and every pair of stations.

Stations are taken a few at a time. A block of b stations puts each unit in one of 3^b cells, so one pass
over the units serves b stations, or b² pairs, and the small table of cells is then summed to each margin.

Shapes: n units, P stations, D columns, Q = P(P−1)/2 pairs in the order of `numpy.triu_indices(P, 1)`.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse import csc_array

from analysis.arrays import Codes, Floats, Ints, divide
from analysis.moments import Means, Moments

LARGEST_BLOCK = 4
CHUNK = 49_152  # units handled together, so that sorting them by cell happens in the processor's cache


class Tally:
    """`columns` are [n, ·] arrays that stand side by side, `buckets` is [P, n], and `rows` picks units."""

    def __init__(self, columns: Sequence[Floats], buckets: Codes, rows: Ints | None = None) -> None:
        self._stations = len(buckets)
        self._buckets = buckets if rows is None else buckets.take(rows, axis=1)
        units = self._buckets.shape[1]
        # A leading column of ones makes counts and sums fall out of the same products.
        self._values = np.ones((units, 1 + sum(block.shape[1] for block in columns)))
        for first in range(0, units, CHUNK // 8):
            part = slice(first, first + CHUNK // 8)
            picked = [block[part] if rows is None else block.take(rows[part], axis=0) for block in columns]
            np.concatenate(picked, axis=1, out=self._values[part, 1:])
        # Sums are taken around a typical value, so that a mean of 1e9 with a spread of 1 keeps its precision.
        sample = self._values[:: 1 + units // 64, 1:]
        self._centre = np.sort(sample, axis=0)[len(sample) // 2] if units else np.zeros(sample.shape[1])
        self._values -= np.concatenate([[0.0], self._centre])

    def by_bucket(self) -> Moments:
        """[P, 3]"""
        units, width = self._values.shape
        grams = np.zeros((self._stations, 3, width, width))
        for stations, cells, margins in self._blocks(_block_size(units / 200)):
            by_cell = np.zeros((margins.shape[1], width, width))
            for first in range(0, units, CHUNK):
                chunk = cells[first : first + CHUNK]
                ordered = self._values[first : first + CHUNK].take(chunk.argsort(kind="stable"), axis=0)
                ends = np.bincount(chunk, minlength=len(by_cell)).cumsum().tolist()
                for gram, start, end in zip(by_cell, [0, *ends], ends, strict=False):
                    gram += ordered[start:end].T @ ordered[start:end]
            grams[stations] = np.tensordot(margins, by_cell, 1).reshape(-1, 3, width, width)
        means, sums = self._means(grams[..., 0, :]), grams[..., 0, 1:]
        squares = divide(sums[..., :, None] * sums[..., None, :], means.count[..., None, None], otherwise=0.0)
        return Moments(means.count, means.mean, grams[..., 1:, 1:] - squares)

    def by_pair(self) -> Means:
        """[Q, 3, 3]"""
        units, width = self._values.shape
        place = np.zeros((self._stations, self._stations), int)
        pairs = np.triu_indices(self._stations, 1)
        place[pairs] = np.arange(len(pairs[0]))
        sums = np.zeros((len(pairs[0]), 3, 3, width))
        ones, steps = np.ones(units), np.arange(units + 1, dtype=np.int32)
        blocks = list(self._blocks(_block_size(np.sqrt(units / 4))))
        for (rows, row_cells, row_margins), (cols, col_cells, col_margins) in combinations_with_replacement(blocks, 2):
            shape = (row_margins.shape[1], col_margins.shape[1])
            cells = row_cells.astype(np.int32) * shape[1] + col_cells
            table = csc_array((ones, cells, steps), shape=(shape[0] * shape[1], units)) @ self._values
            folded = col_margins @ np.tensordot(row_margins, table.reshape(*shape, width), 1)
            folded = folded.reshape(len(rows), 3, len(cols), 3, width).transpose(0, 2, 1, 3, 4)
            wanted = rows[:, None] < cols
            sums[place[np.ix_(rows, cols)][wanted]] = folded[wanted]
        return self._means(sums)

    def _means(self, sums: Floats) -> Means:
        count = sums[..., :1]
        mean = np.where(count > 0, self._centre + divide(sums[..., 1:], count), 0.0)
        return Means(count[..., 0].copy(), mean)

    def _blocks(self, size: int) -> Iterator[tuple[Ints, Codes, Floats]]:
        """Each block's stations, its units' cells, and the [3b, 3^b] matrix that sums cells to buckets."""
        for first in range(0, self._stations, size):
            stations = np.arange(first, min(first + size, self._stations))
            cells = np.zeros(self._buckets.shape[1], np.uint8)
            for station in stations:
                cells *= 3
                cells += self._buckets[station]
            digits = np.indices((3,) * len(stations)).reshape(len(stations), 1, -1)
            margins = (digits == np.arange(3)[:, None]).reshape(3 * len(stations), -1)
            yield stations, cells, margins.astype(float)


def _block_size(most_cells: float) -> int:
    return int(np.clip(np.log(max(most_cells, 1)) / np.log(3), 1, LARGEST_BLOCK))
