"""Hashing the lines of a token stream."""

import numpy as np

from lmtrain.arrays import Ints, Keys
from lmtrain.kernels.jit import kernel

LONG_LINE = 256
"""Past this many tokens a line is cut into pieces, which are then compared as lines."""

_MIX = np.uint64(0x9E3779B97F4A7C15)


@kernel
def hash_lines(tokens: Ints, bos: int, lengths: Ints, hashes: Keys) -> int:
    """Write each line's length, with the `bos` that ends it, and its hash. Returns their number.

    The last eight tokens decide where a long line is cut, so that copies are cut alike.
    """
    lines = length = 0
    line = recent = np.uint64(0)
    for at in range(len(tokens)):
        word = np.uint64(tokens[at] + 1) * _MIX
        line = (line ^ word) * _MIX
        line ^= line >> np.uint64(32)
        recent = (recent << np.uint64(8)) + word
        length += 1
        cut = length > LONG_LINE and recent >> np.uint64(56) == 0
        if tokens[at] == bos or cut or at == len(tokens) - 1:
            lengths[lines], hashes[lines] = length, line
            lines += 1
            length, line = 0, np.uint64(0)
    return lines
