"""Codebooks for a quantised trie: the means of bins of equal count, as `build_binary` makes them.

Sorting every value would not fit in a budget. So values are tallied in narrow cells, and only
the cells that a bin's edge cuts are looked at again, value by value.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmtrain.arrays import Array, Floats, Keys, Mask, Singles
from lmtrain.models.sharded import ModelShard, ShardedModel

_DROPPED_BITS = 14
"""A cell holds the floats that agree in all but these low bits."""
_CELLS = 1 << (32 - _DROPPED_BITS)
_MAX_EXACT_BITS = 10
"""With more bins than this allows, most cells are cut, and each counts as its mean instead."""


@dataclass
class Codebook:
    """Sorted centres. Back-off codebooks start with -0.0 and +0.0, whose sign is a flag."""

    centres: Singles
    reserved: int

    def encode(self, values: Singles) -> Keys:
        centres = self.centres[self.reserved :]
        above = np.searchsorted(centres, values).clip(1, len(centres) - 1)
        nearer_below = values - centres.take(above - 1) < centres.take(above) - values
        codes = above - nearer_below + self.reserved
        if self.reserved:
            codes = np.where(values == 0, ~np.signbit(values), codes)
        return codes.astype(np.uint64)


def train_codebooks(model: ShardedModel, bits: int) -> list[list[Codebook]]:
    """For orders 2 and up, a codebook for probabilities and, below the top, one for back-offs."""
    reserved = [[-0.0, 0.0] * (row % 2) for row in range(2 * model.order - 3)]
    counts, sums = np.zeros((2, len(reserved), _CELLS))
    for histograms in model.map(_histograms, "quantising", 64):
        for row, cells, own_counts, own_sums in histograms:
            counts[row, cells] += own_counts
            sums[row, cells] += own_sums
    edges = [
        _edges(int(n.sum()), (1 << bits) - len(zeros))
        for n, zeros in zip(counts, reserved, strict=True)
    ]

    cut = np.zeros(counts.shape, bool)
    for row in range(len(reserved) if bits <= _MAX_EXACT_BITS else 0):
        cut[row, np.searchsorted(counts[row].cumsum(), edges[row])] = True
    whole = (counts > 0) & ~cut
    items = [[(s[w] / n[w], n[w])] for s, n, w in zip(sums, counts, whole, strict=True)]
    for listed in model.map(partial(_cut_values, cut), "quantising", 64):
        for row, values, times in listed:
            items[row].append((values, times))

    codebooks = []
    for pieces, bounds, zeros in zip(items, edges, reserved, strict=True):
        centres = _bin_means(
            *(np.concatenate(part) for part in zip(*pieces, strict=True)), edges=bounds
        )
        codebooks.append(Codebook(np.array([*zeros, *centres], np.float32), len(zeros)))
    return [codebooks[row : row + 2] for row in range(0, len(codebooks), 2)]


def _edges(values: int, bins: int) -> Array:
    return values * np.arange(bins + 1) // bins


def _columns(shard: ModelShard) -> Iterator[tuple[int, Singles, Array]]:
    """For each codebook, its row, the shard's values, and their cells in rising order of value."""
    for order in shard.orders():
        level, top = shard.level(order), order == shard.orders()[-1]
        columns = [level.log10_prob] + ([] if top else [level.backoff[level.backoff != 0]])
        for row, values in enumerate(columns, 2 * order - 4):
            bits = values.view(np.int32)
            yield row, values, ((bits ^ (bits >> 31 & 0x7FFFFFFF)) >> _DROPPED_BITS) + _CELLS // 2


def _histograms(shard: ModelShard) -> list[tuple[int, Array, Array, Array]]:
    histograms = []
    for row, values, cell in _columns(shard):
        counts, sums = np.bincount(cell), np.bincount(cell, values)
        used = np.flatnonzero(counts)
        histograms.append((row, used, counts[used], sums[used]))
    return histograms


def _cut_values(cut: Mask, shard: ModelShard) -> list[tuple[int, Array, Array]]:
    return [
        (row, *np.unique(values[cut[row].take(cell)], return_counts=True))
        for row, values, cell in _columns(shard)
    ]


def _bin_means(values: Floats, times: Floats, *, edges: Array) -> Floats:
    order = np.argsort(values)
    ranks, totals = (np.append(0, column[order].cumsum()) for column in (times, times * values))
    sizes = np.diff(edges)
    means = np.diff(np.interp(edges, ranks, totals)) / np.maximum(sizes, 1)
    # An empty bin repeats the centre before it.
    return np.maximum.accumulate(np.where(sizes > 0, means, -np.inf))
