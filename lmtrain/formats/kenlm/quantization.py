"""Codebooks for a quantised trie: the means of bins of equal count, as `build_binary` makes them.

With S(r) the sum of the r lowest values, the bin between the ranks a and b has the centre
(S(b) - S(a)) / (b - a). Sorting every value would not fit in a budget. So values are tallied in
narrow cells, and only the cells that a bin's edge cuts are looked at again, value by value.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmtrain.arrays import Array, Floats, Ints, Keys, Longs, Singles, offsets_of
from lmtrain.models.sharded import ModelShard, ShardedModel
from lmtrain.runtime.storage import Inbox, Parcel, Store, discard_parcels, inbox

_CELL_BITS = 14
"""A cell holds the floats that agree in all but these low bits."""
_CELLS = 1 << (32 - _CELL_BITS)
_MAX_EXACT_BITS = 10
"""With more bins than this allows, most cells are cut, and each counts as its mean instead."""
_BATCH_CELLS = 32
"""The cut cells whose values are tallied at once, each float in a counter of its own."""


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


@dataclass
class _Histogram:
    """The cells in use, in rising order, with the number and the sum of their values."""

    cells: Longs
    counts: Longs
    sums: Array

    def __add__(self, other: "_Histogram") -> "_Histogram":
        cells, place = np.unique(np.append(self.cells, other.cells), return_inverse=True)
        counts = np.bincount(place, np.append(self.counts, other.counts)).astype(np.int64)
        return _Histogram(cells, counts, np.bincount(place, np.append(self.sums, other.sums)))

    def sums_below(self, ranks: Longs) -> Floats:
        """S(r), as if every value of a cell were the cell's mean."""
        return np.asarray(np.interp(ranks, offsets_of(self.counts), offsets_of(self.sums, float)))

    def places(self, ranks: Longs) -> Longs:
        """The index of the cell in which each rank falls."""
        return np.searchsorted(self.counts.cumsum(), ranks)


def train_codebooks(model: ShardedModel, bits: int) -> list[list[Codebook]]:
    """For orders 2 and up, a codebook for probabilities and, below the top, one for back-offs."""
    reserved = [[-0.0, 0.0] * (row % 2) for row in range(2 * model.order - 3)]
    nothing = np.zeros(0, np.int64)
    histograms = [_Histogram(nothing, nothing, np.zeros(0))] * len(reserved)
    for of_shard in model.map(_histograms, "quantising", 64):
        for row, histogram in of_shard.items():
            histograms[row] += histogram
    edges = [
        _edges(int(histogram.counts.sum()), (1 << bits) - len(zeros))
        for histogram, zeros in zip(histograms, reserved, strict=True)
    ]
    if bits <= _MAX_EXACT_BITS:
        sums = _exact_sums_below(model, histograms, edges)
    else:
        sums = list(map(_Histogram.sums_below, histograms, edges))
    codebooks = [
        Codebook(np.array([*zeros, *_bin_means(below, ranks)], np.float32), len(zeros))
        for below, ranks, zeros in zip(sums, edges, reserved, strict=True)
    ]
    return [codebooks[row : row + 2] for row in range(0, len(codebooks), 2)]


def _edges(values: int, bins: int) -> Longs:
    return values * np.arange(bins + 1) // bins


def _bin_means(sums_below: Floats, edges: Longs) -> Floats:
    sizes = np.diff(edges)
    means = np.diff(sums_below) / np.maximum(sizes, 1)
    # An empty bin repeats the centre before it.
    return np.maximum.accumulate(np.where(sizes > 0, means, -np.inf))


def _in_order(bits: Ints) -> Ints:
    """Turn the bits of floats into integers that sort as the floats do, or back again."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


def _columns(shard: ModelShard) -> Iterator[tuple[int, Singles, Array]]:
    """For each codebook, its row, the shard's values, and their cells in rising order of value."""
    for order in shard.orders():
        level, top = shard.level(order), order == shard.orders()[-1]
        columns = [level.log10_prob] + ([] if top else [level.backoff[level.backoff != 0]])
        for row, values in enumerate(columns, 2 * order - 4):
            yield row, values, (_in_order(values.view(np.int32)) >> _CELL_BITS) + _CELLS // 2


def _histograms(shard: ModelShard) -> dict[int, _Histogram]:
    histograms = {}
    for row, values, cell in _columns(shard):
        counts, sums = np.bincount(cell), np.bincount(cell, values)
        used = np.flatnonzero(counts)
        histograms[row] = _Histogram(used, counts[used], sums[used])
    return histograms


def _exact_sums_below(
    model: ShardedModel, histograms: list[_Histogram], edges: list[Longs]
) -> list[Floats]:
    """S(r) at each edge: the sum of the cells below, plus the lowest values of the cell cut."""
    places = list(map(_Histogram.places, histograms, edges))
    cut = [
        np.unique(histogram.cells[place]) if len(histogram.cells) else place[:0]
        for histogram, place in zip(histograms, places, strict=True)
    ]
    sent = list(model.map(partial(_cut_values, cut, model.space.store), "quantising", 64))
    sums = []
    for row, (histogram, place, ranks) in enumerate(zip(histograms, places, edges, strict=True)):
        parcels = [by_row[row] for by_row in sent if row in by_row]
        below = offsets_of(histogram.sums, float)[place]
        within = ranks - offsets_of(histogram.counts)[place]
        for batch, first in enumerate(range(0, len(cut[row]), _BATCH_CELLS)):
            cells = cut[row][first : first + _BATCH_CELLS]
            tallies = _tally_floats(inbox(parcels, batch))
            for cell, times in zip(cells.tolist(), tallies, strict=False):
                cutting = histogram.cells[place] == cell
                below[cutting] += _floats_of(cell, times).sums_below(within[cutting])
        discard_parcels(parcels)
        sums.append(below)
    return sums


def _cut_values(cut: list[Longs], store: Store, shard: ModelShard) -> dict[int, Parcel]:
    """For each row and batch: the number of each float within the batch, and its count."""
    parcels, batch_size = {}, _BATCH_CELLS << _CELL_BITS
    for row, values, cell in _columns(shard):
        slot = np.full(_CELLS, -1, np.int32)
        slot[cut[row]] = np.arange(len(cut[row]))
        slot = slot.take(cell)
        low_bits = _in_order(values[slot >= 0].view(np.int32)) & (1 << _CELL_BITS) - 1
        keys, times = np.unique(slot[slot >= 0] << _CELL_BITS | low_bits, return_counts=True)
        batches = -(-len(cut[row]) // _BATCH_CELLS)
        offsets = np.searchsorted(keys, batch_size * np.arange(batches + 1))
        rows = np.column_stack([keys % batch_size, times]).astype(np.int32)
        parcels[row] = store.send(rows, offsets)
    return parcels


def _tally_floats(received: Inbox) -> Longs:
    """A row for each cell of a batch, and a column for each float."""
    tallies = np.zeros(_BATCH_CELLS << _CELL_BITS, np.int64)
    for rows in received:
        tallies[rows[:, 0]] += rows[:, 1]
    return tallies.reshape(_BATCH_CELLS, -1)


def _floats_of(cell: int, times: Longs) -> _Histogram:
    """One cell as a histogram whose cells are single floats."""
    used = np.flatnonzero(times)
    values = _in_order(((cell - _CELLS // 2 << _CELL_BITS) + used).astype(np.int32))
    return _Histogram(used, times[used], times[used] * values.view(np.float32).astype(float))
