"""The inner loops of KenLM's binary layouts, for little-endian machines."""

import numpy as np

from lmtrain.arrays import Ints, Keys, Longs
from lmtrain.kernels.jit import kernel
from lmtrain.kernels.lookup import extend_key

_SIGN = -(1 << 31)


@kernel
def hash_records(
    offsets: Ints, context: Ints, suffix: Ints, lower_keys: Keys, prob_bits: Ints,
    backoff_bits: Ints, extensions: Ints, buckets: int, region_bits: int, keys: Keys,
    records: Ints, region: Ints,
) -> None:  # fmt: skip
    """Write each n-gram's key, its bucket's contents, and the region that holds its bucket."""
    for history in range(len(context)):
        for entry in range(offsets[history], offsets[history + 1]):
            e = np.uint64(entry)
            keys[e] = extend_key(lower_keys[np.uint32(suffix[e])], context[history])
    for i in range(len(keys)):
        e = np.uint64(i)
        records[e, 0], records[e, 1] = keys[e], keys[e] >> np.uint64(32)
        # KenLM clears the sign of a probability to say that a longer n-gram ends with this one.
        records[e, 2] = prob_bits[e] & ~_SIGN if extensions[e] else prob_bits[e] | _SIGN
        if records.shape[1] == 4:
            records[e, 3] = backoff_bits[e]
        region[e] = (keys[e] % np.uint64(buckets)) >> np.uint64(region_bits)


@kernel
def insert_records(
    records: Ints, buckets: int, start: int, table: Ints, taken: Keys, overflow: Longs
) -> int:
    """Probe linearly in the region of a table that begins at bucket `start`.

    With `buckets` 0, probing begins at the region's first bucket. `taken` has a bit for each
    bucket: it stays in cache, so that no branch waits for the table itself. Returns how many
    records ran off the end; `overflow` receives their indices.
    """
    lost, one = 0, np.uint64(1)
    for i in range(len(records)):
        key = np.uint64(np.uint32(records[i, 0])) | np.uint64(records[i, 1]) << np.uint64(32)
        at = key % np.uint64(buckets) - np.uint64(start) if buckets else np.uint64(0)
        cell = at >> np.uint64(6)
        free = ~taken[cell] & (~np.uint64(0) << (at & np.uint64(63)))
        while not free:
            cell += one
            free = ~taken[cell]
        bit = free & (~free + one)
        at = (cell << np.uint64(6)) + _DE_BRUIJN_INDEX[(bit * _DE_BRUIJN) >> np.uint64(58)]
        if at >= np.uint64(len(table)):
            overflow[lost] = i
            lost += 1
            continue
        taken[cell] |= bit
        table[at, 0], table[at, 1], table[at, 2] = records[i, 0], records[i, 1], records[i, 2]
        if records.shape[1] == 4:
            table[at, 3] = records[i, 3]
    return lost


# Multiplying a lone bit by a de Bruijn sequence puts a unique pattern in the top six bits.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)
_DE_BRUIJN_INDEX = np.argsort([(int(_DE_BRUIJN) << i) % 2**64 >> 58 for i in range(64)]).astype(
    np.uint64
)


@kernel
def pack_field(values: Keys, first_bit: int, stride: int, out: Keys) -> None:
    """OR each value into a stream of bits, `stride` bits after the last."""
    for i in range(len(values)):
        position = np.uint64(first_bit + i * stride)
        cell, shift = position >> np.uint64(6), position & np.uint64(63)
        out[cell] |= values[i] << shift
        out[cell + np.uint64(1)] |= (values[i] >> np.uint64(1)) >> (np.uint64(63) - shift)
