"""Counting sorts and reductions by index."""

import numpy as np

from lmtrain.arrays import Ints, Keys, Longs, offsets_of
from lmtrain.kernels.jit import kernel


@kernel
def _tally(index: Ints, out: Ints) -> None:
    for i in index:
        out[np.uint32(i)] += 1


def tally(index: Ints, size: int) -> Ints:
    """`np.bincount` without the widening copy."""
    out = np.zeros(size, np.int32)
    _tally(index, out)
    return out


@kernel
def _scatter(rows: Ints, group: Ints, cursor: Longs, out: Ints) -> None:
    for i in range(len(group)):
        target = np.uint32(group[i])
        at = np.uint64(cursor[target])
        cursor[target] += 1
        for column in range(rows.shape[1]):
            out[at, column] = rows[i, column]


def group_rows(rows: Ints, group: Ints, groups: int) -> tuple[Ints, Longs]:
    """Sort the rows of a matrix stably by group. Returns them, and the offsets of the groups."""
    offsets = offsets_of(tally(group, groups))
    out = np.empty_like(rows)
    _scatter(rows, group, offsets.copy(), out)
    return out, offsets


@kernel
def route(word: Ints, before: Ints, first: Ints, spread: Longs, out: Ints) -> None:
    """The shard of each pair of words. See `Partition`."""
    for i in range(len(out)):
        key = np.uint32(word[i])
        out[i] = first[key] + ((max(before[i], 0) * spread[key]) >> 32)


@kernel
def unite(index: Ints, bits: Keys, out: Keys) -> None:
    """`np.bitwise_or.at`, skipping negative indices."""
    for i in range(len(index)):
        if index[i] >= 0:
            out[index[i]] |= bits[i]
