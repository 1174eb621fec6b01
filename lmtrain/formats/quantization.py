"""Codebooks for the probabilities and back-off weights of a quantised trie."""

from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Array, Floats, Keys, Singles
from lmtrain.sharded import ModelShard, ShardedModel

_DROPPED_BITS = 13
"""Values are tallied in cells of their leading bits: ten bits of mantissa are kept."""
_CELLS = 1 << (32 - _DROPPED_BITS)
_ITERATIONS = 50


@dataclass
class Codebook:
    """Sorted centres. Back-off codebooks start with -0.0 and +0.0, whose sign is a flag."""

    centres: Singles
    reserved: int

    def encode(self, values: Singles) -> Keys:
        centres = self.centres[self.reserved :]
        edges = (centres[1:] + centres[:-1]) / 2
        codes = np.searchsorted(edges, values) + self.reserved
        if self.reserved:
            codes = np.where(values == 0, ~np.signbit(values), codes)
        return codes.astype(np.uint64)


def train_codebooks(model: ShardedModel, bits: int) -> list[list[Codebook]]:
    """For orders 2 and up, a codebook for probabilities and, below the top, one for back-offs."""
    counts, sums = np.zeros((2, 2 * model.order - 3, _CELLS))
    for histograms in model.map(_histograms, "quantising", 64):
        for row, (cells, own_counts, own_sums) in histograms.items():
            counts[row, cells] += own_counts
            sums[row, cells] += own_sums
    codebooks = []
    for row, (weight, total) in enumerate(zip(counts, sums, strict=True)):
        reserved = [-0.0, 0.0] * (row % 2)
        used = weight > 0
        centres = _lloyd(total[used] / weight[used], weight[used], (1 << bits) - len(reserved))
        codebooks.append(Codebook(np.array([*reserved, *centres], np.float32), len(reserved)))
    return [codebooks[row : row + 2] for row in range(0, len(codebooks), 2)]


def _histograms(shard: ModelShard) -> dict[int, tuple[Array, Array, Array]]:
    histograms = {}
    for order in shard.orders():
        level = shard.level(order)
        columns = [level.log10_prob, level.backoff[level.backoff != 0]]
        for row, values in enumerate(
            columns[: 1 if order == shard.orders()[-1] else 2], 2 * order - 4
        ):
            cell = values.view(np.uint32) >> _DROPPED_BITS
            counts, sums = np.bincount(cell), np.bincount(cell, values)
            used = np.flatnonzero(counts)
            histograms[row] = (used, counts[used], sums[used])
    return histograms


def _lloyd(values: Floats, weights: Floats, size: int) -> Floats:
    """Centres of least squared error, from a start with density ∝ (data density)^(1/3)."""
    order = np.argsort(values)
    values, weights = values[order], weights[order]
    if len(values) <= size:
        return np.pad(values, (0, size - len(values)), "edge") if len(values) else np.zeros(size)
    # A gap is counted up to a limit, so that a stray -99 takes one centre and no more.
    mass = np.cumsum(np.cbrt(weights * np.minimum(np.gradient(values), 0.5) ** 2))
    centres = np.interp((np.arange(size) + 0.5) / size * mass[-1], mass, values)
    for _ in range(_ITERATIONS):
        nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, values)
        weight = np.bincount(nearest, weights, size)
        total = np.bincount(nearest, weights * values, size)
        centres = np.where(weight > 0, total / np.maximum(weight, 1e-300), centres)
    return centres
